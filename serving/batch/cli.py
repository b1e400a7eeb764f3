"""`backmodel batch`."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from backmodel.cli import options
from backmodel.options import Options
from backmodel.phrases import counted

if TYPE_CHECKING:
    from backmodel.data import ReadOptions


@options.reading_flags
@options.classification_flags
def batch(
    data: Annotated[
        str,
        typer.Argument(metavar="DATA", help="A file or a folder of Parquet, CSV or JSON Lines."),
    ],
    out: Annotated[str, typer.Option(metavar="FOLDER", help="A new folder, or one on s3://.")],
    model: options.TaskModelOption = None,
    examples: options.ExamplesOption = None,
    label: options.LabelOption = None,
    label_file: options.LabelFileOption = None,
    tests: options.TestsOption = None,
    none_label: options.NoneLabelOption = None,
    unlabelled: options.UnlabelledOption = None,
    out_format: Annotated[
        Literal["parquet", "csv", "jsonl"], typer.Option(help="The format of the files in --out.")
    ] = "parquet",
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="By default, as many as fit now.")
    ] = None,
    cpus_per_worker: Annotated[int, typer.Option(min=1, metavar="N", help="Its threads.")] = 1,
    gpus_per_worker: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="N", help="By default, 0.5 if the cluster has GPUs."),
    ] = None,
    device: options.DeviceOption = "auto",
    exact: options.ExactOption = False,
    address: options.AddressOption = None,
    *,
    reading: "ReadOptions",
    examples_encoding: options.ExamplesEncodingOption = None,
    home: options.HomeOption = None,
    tracking_uri: options.TrackingUriOption = None,
    as_json: options.JsonOption = False,
    **given: Any,
) -> None:
    """Label more rows than one process can, on Ray Data."""
    from backmodel.cli.classes import read_classes
    from infra.launch import connect
    from serving.batch.output import UNREAD, Output
    from serving.batch.reading import Input

    with options.naming_flags():
        Options.of(given)
    for_examples = replace(
        reading, encoding=examples_encoding or reading.encoding, none_label=none_label
    )
    classes = read_classes(examples, label, label_file, for_examples, home, tests, unlabelled)
    source = Input.find(data, replace(reading, label_column=None))
    for warning in source.notes:
        typer.echo(f"Warning: {warning}", err=True)
    output = Output.at(out, out_format, source.location)

    from backmodel.opening import Opener
    from serving.batch.job import WorkerPool, label_all

    # Ray prints its news, such as a worker's death, to standard output.
    with (
        redirect_stdout(sys.stderr),
        connect(address, home=home) as cluster,
        options.naming_flags(),
    ):
        pool = WorkerPool.choose(workers, cpus_per_worker, gpus_per_worker, device, cluster.private)
        # Workers with a GPU need torch's model. The driver has reserved none.
        on_torch = pool.device == "cuda"
        opener = Opener(
            home, reading.tasks_uri, tracking_uri, exact=exact, device="cpu", on_torch=on_torch
        )
        loaded, task = opener.open(classes, model, given)
        asked = Options.of(task.defaults)
        task.predict([], asked)  # so that options which do not suit the classes fail here
        typer.echo(f"Classifying {source.name} on {pool}.", err=True)
        origin = {
            "model": f"{loaded.name}/{loaded.version}",
            "task": classes.stored.address if classes.stored else None,
        }
        record = label_all(source, output, task, asked, origin, pool)

    for count, noun, what in (
        (record["without_text"], "row", "had no text, and got no label"),
        (record["errors"], "row", "could not be read: see the column `error`"),
        (record["unread"], "line", f"could not be cut into columns: see {UNREAD}"),
        (record["truncated"], "text", "too long to be read to the end"),
    ):
        if count:
            typer.echo(f"Warning: {counted(count, noun)} {what}.", err=True)
    done = f"Wrote {counted(record['rows'], 'row')} to {output.folder}."
    typer.echo(json.dumps(record) if as_json else done)
