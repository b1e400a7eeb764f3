"""`backmodel review`."""

import json
import shlex
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from backmodel.cli import options
from backmodel.cli.classify import STANDARD_INPUT, check_out
from backmodel.errors import SettingsError
from backmodel.phrases import counted
from backmodel.records import Text

if TYPE_CHECKING:
    from backmodel.data import ReadOptions

GROUP_ROWS = 20  # of a group's texts go into the spreadsheet

# Only `text` and `label` are names that a reader of labelled files looks for.
_COLUMNS = {
    "text": "string",
    "label": "string",
    "suggested": "string",
    "score": "float64",
    "alternatives": "string",
    "group": "int64",
    "group_words": "string",
    "group_nearest": "string",
}


@options.reading_flags
def review(
    file: Annotated[
        str | None,
        typer.Argument(
            metavar="[FILE]",
            help="Unlabelled texts. '-' is standard input. By default, the task's own.",
        ),
    ] = None,
    model: options.TaskModelOption = None,
    examples: Annotated[
        str | None, typer.Option(metavar="DATA", help="The task's labelled examples.")
    ] = None,
    label: options.LabelOption = None,
    label_file: options.LabelFileOption = None,
    tests: options.TestsOption = None,
    none_label: options.NoneLabelOption = None,
    unlabelled: options.UnlabelledOption = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="The spreadsheet to fill in: .csv, .tsv, .xlsx, .jsonl, .json or .parquet.",
        ),
    ] = None,
    count: Annotated[int, typer.Option(min=1, help="How many texts to choose for labelling.")] = 50,
    names: options.TaskNamesOption = None,
    clean: options.TaskCleanOption = None,
    exact: options.ExactOption = False,
    device: options.DeviceOption = "auto",
    input_format: Annotated[
        Literal["txt", "csv", "tsv", "jsonl", "json", "parquet", "xlsx"],
        typer.Option("--format", help="The format of standard input."),
    ] = "txt",
    *,
    reading: "ReadOptions",
    examples_encoding: options.ExamplesEncodingOption = None,
    home: options.HomeOption = None,
    tracking_uri: options.TrackingUriOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Choose the texts most worth labelling, and find groups of texts that fit no label."""
    from backmodel.cli.classes import read_classes

    if out is not None:
        check_out(out, inputs=(file, examples, label_file, tests, unlabelled))
    for_examples = replace(
        reading, encoding=examples_encoding or reading.encoding, none_label=none_label
    )
    classes = read_classes(examples, label, label_file, for_examples, home, tests, unlabelled)
    if file is not None:
        texts = _read(file, input_format, reading)
    elif not (texts := list(classes.unlabelled)) and not (classes.stored and classes.stored.taught):
        raise SettingsError(
            "There are no texts to review. Name a FILE, or give the task some with "
            "`backmodel task import NAME DATA --as unlabelled`."
        )

    from backmodel.cli.figures import print_groups
    from backmodel.opening import Opener

    opener = Opener(home, reading.tasks_uri, tracking_uri, exact=exact, device=device)
    with options.naming_flags():
        classifier, task = opener.open(classes, model, {"use_names": names, "clean": clean})
        found = task.review(texts, count)
    rows = list(_rows(found))
    if out is not None:
        _write(Path(out).expanduser(), rows)
    if as_json:
        used = {"name": classifier.name, "version": classifier.version}
        typer.echo(json.dumps({"model": used, **found}))
        return
    print_groups(found["groups"])
    summary = f"Chose {len(rows):,} of {counted(len(texts), 'text')} to label."
    if out is None:
        typer.echo(f"{summary} Add --out FILE for a spreadsheet of them.")
    else:
        typer.echo(f"{summary} Fill in the label column of {out}, then run:")
        name = classes.stored.head.name if classes.stored else "NAME"
        typer.echo(f"    backmodel task import {name} {shlex.quote(out)}")


def _read(file: str, input_format: str, reading: "ReadOptions") -> list[Text]:
    from backmodel.data.io.files import File, standard_input
    from backmodel.data.io.unlabelled import texts_in

    opened = standard_input(input_format) if file == STANDARD_INPUT else nullcontext(File.at(file))
    with opened as source:
        texts, notes = texts_in(source, reading)
    for note in notes:
        typer.echo(f"Warning: {note}", err=True)
    return texts


def _rows(found: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """A sample of each group, and then the other texts to label. No text has two rows."""
    suggestions = {
        each["text"]: {
            "suggested": each["label"],
            "score": round(each["score"], 3),
            "alternatives": ", ".join(each["alternatives"]),
        }
        for each in found["label_next"]
    }
    for number, group in enumerate(found["groups"], 1):
        about = {
            "group": number,
            "group_words": ", ".join(group["words"]),
            "group_nearest": group["nearest"],
        }
        for rank, text in enumerate(group["texts"]):
            if rank < GROUP_ROWS or text in suggestions:
                yield {"text": text, **suggestions.pop(text, {}), **about}
    yield from ({"text": text, **suggestion} for text, suggestion in suggestions.items())


def _write(path: Path, rows: list[dict[str, Any]]) -> None:
    import pyarrow as pa

    from backmodel.data.io.writing import write_file

    blank = dict.fromkeys(_COLUMNS)  # so that a record of JSON has its `label` to fill in
    write_file(path, pa.schema(_COLUMNS.items()), (blank | row for row in rows))
