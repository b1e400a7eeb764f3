"""`backmodel classify`."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from backmodel.cli.options import (
    DeviceOption,
    ExactOption,
    ExamplesEncodingOption,
    ExamplesOption,
    HomeOption,
    JsonOption,
    LabelFileOption,
    LabelOption,
    NoneLabelOption,
    TaskModelOption,
    TestsOption,
    TrackingUriOption,
    UnlabelledOption,
    classification_flags,
    naming_flags,
    reading_flags,
)
from backmodel.errors import DataError, SettingsError
from backmodel.options import Options
from backmodel.records import Prediction, Text

if TYPE_CHECKING:
    from backmodel.data import ReadOptions
    from backmodel.data.io.labelling import Labelling

STANDARD_INPUT = "-"


@reading_flags
@classification_flags
def classify(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="The texts to label. '-' is standard input.")
    ],
    model: TaskModelOption = None,
    examples: ExamplesOption = None,
    label: LabelOption = None,
    label_file: LabelFileOption = None,
    tests: TestsOption = None,
    none_label: NoneLabelOption = None,
    unlabelled: UnlabelledOption = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A .csv, .tsv, .jsonl, .json, .parquet or .xlsx file. Without it, CSV is printed.",
        ),
    ] = None,
    exact: ExactOption = False,
    device: DeviceOption = "auto",
    input_format: Annotated[
        Literal["txt", "csv", "tsv", "jsonl", "json", "parquet", "xlsx"],
        typer.Option("--format", help="The format of standard input."),
    ] = "txt",
    *,
    reading: "ReadOptions",
    examples_encoding: ExamplesEncodingOption = None,
    home: HomeOption = None,
    tracking_uri: TrackingUriOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Label a file of any length, from examples, from the classes' names, or from both."""
    from backmodel.cli.classes import read_classes
    from backmodel.data.io.files import File, format_of, standard_input
    from backmodel.data.io.labelling import Labelling, PredictionColumns
    from backmodel.data.io.unlabelled import Unlabelled
    from backmodel.data.io.writing import check_destination

    with naming_flags():
        Options.of(options)
    if out is not None:
        if as_json:
            raise SettingsError("--json prints the rows, and --out saves them. Choose one.")
        check_out(out, inputs=(file, examples, label_file, tests, unlabelled))
    for_examples = replace(
        reading, encoding=examples_encoding or reading.encoding, none_label=none_label
    )
    classes = read_classes(examples, label, label_file, for_examples, home, tests, unlabelled)

    format = format_of(out) if out else "json" if as_json else "csv"
    opened = standard_input(input_format) if file == STANDARD_INPUT else nullcontext(File.at(file))
    with opened as source, naming_flags():
        texts = Unlabelled.open(source, reading)
        if out:
            check_destination(out, texts.size)
        # The model comes last: a mistake in a file is found in less time than it takes to load.
        from backmodel.opening import Opener

        opener = Opener(home, reading.tasks_uri, tracking_uri, exact=exact, device=device)
        _, task = opener.open(classes, model, options)
        asked = Options.of(task.defaults)

        def predict(batch: Sequence[Text]) -> list[Prediction]:
            return [each.prediction for each in task.predict(batch, asked)]

        predict([])  # so that options which do not suit the classes fail before any output
        labelling = Labelling(texts, predict, PredictionColumns.of(texts.schema, asked, format))
        _write(labelling, out, format)
    typer.echo("\n".join(labelling.summary()), err=True)


def check_out(out: str, inputs: Sequence[str | None]) -> None:
    """Raise if `out` cannot be written, or is one of the inputs or inside one."""
    from backmodel.data.io.writing import check_destination

    check_destination(out)
    path = Path(out).expanduser()
    for name in filter(None, inputs):
        source = Path("/dev/stdin" if name == STANDARD_INPUT else name).expanduser()
        if not (path.exists() and source.exists()):
            continue
        if path.samefile(source) or source.resolve() in path.resolve().parents:
            raise DataError(f"--out {out} would overwrite the input {name}. Choose another file.")


def _write(labelling: "Labelling", out: str | None, format: str) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from backmodel.data.io.writing import WRITERS, write_file

    # A bar would be drawn through rows that go to the same terminal, and is no use in a log.
    shown = sys.stderr.isatty() and (out is not None or not sys.stdout.isatty())
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, disable=not shown, redirect_stdout=False) as bar:
        rows = bar.track(labelling.rows(), labelling.texts.size, description="Classifying")
        if out is None:
            WRITERS[format](sys.stdout.buffer, labelling.schema, rows)
            sys.stdout.buffer.flush()
        else:
            write_file(Path(out).expanduser(), labelling.schema, rows)
