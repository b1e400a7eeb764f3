"""`backmodel classify`."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from backmodel.cli.options import (
    CHAMPION,
    EncodingOption,
    HomeOption,
    JsonOption,
    LabelColumnOption,
    ModelOption,
    TextColumnOption,
    TrackingUriOption,
    read_options,
)
from backmodel.errors import DataError, SettingsError
from backmodel.records import Example, Label

if TYPE_CHECKING:
    from backmodel.data import ReadOptions
    from backmodel.data.labelling import Labelling

_STANDARD_INPUT = "-"


def classify(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="The texts to label. '-' is standard input.")
    ],
    model: ModelOption = CHAMPION,
    examples: Annotated[
        str | None, typer.Option(metavar="DATA", help="Labelled texts: one a class is enough.")
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="NAME", help="A class, by name. Repeat it for each."),
    ] = None,
    label_file: Annotated[
        str | None, typer.Option(metavar="FILE", help='Classes, as JSON: {"name": "description"}.')
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A .csv, .tsv, .jsonl, .json, .parquet or .xlsx file. Without it, CSV is printed.",
        ),
    ] = None,
    names: Annotated[bool, typer.Option(help="Let the classes' names count as evidence.")] = True,
    multi_label: Annotated[
        bool, typer.Option("--multi-label", help="Score each label on its own.")
    ] = False,
    threshold: Annotated[
        float, typer.Option(min=0, max=1, help="With --multi-label, the score that a label needs.")
    ] = 0.5,
    abstain: Annotated[
        bool, typer.Option("--abstain", help="Give no label where none fits.")
    ] = False,
    abstain_threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="With --abstain; by default the model's own.")
    ] = None,
    top_k: Annotated[
        int | None, typer.Option(min=1, help="Write the scores of this many labels.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Write the examples that weighed most.")
    ] = False,
    exact: Annotated[bool, typer.Option("--exact", help="Use full precision.")] = False,
    input_format: Annotated[
        Literal["txt", "csv", "tsv", "jsonl", "json", "parquet", "xlsx"],
        typer.Option("--format", help="The format of standard input."),
    ] = "txt",
    text_column: TextColumnOption = None,
    label_column: LabelColumnOption = None,
    encoding: EncodingOption = None,
    examples_encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Where it differs from --encoding.")
    ] = None,
    home: HomeOption = None,
    tracking_uri: TrackingUriOption = None,
    as_json: JsonOption = False,
) -> None:
    """Label a file of any length, from examples, from the classes' names, or from both."""
    from backmodel.data.files import File, format_of, standard_input
    from backmodel.data.labelling import Labelling
    from backmodel.data.unlabelled import Unlabelled
    from backmodel.data.writing import check_destination

    options = read_options(text_column, label_column, encoding)
    _check_out(out, as_json, inputs=(file, examples, label_file))
    supports, labels = _classes(
        examples,
        label or [],
        label_file,
        replace(options, encoding=examples_encoding or encoding),
        home,
    )
    piped = file == _STANDARD_INPUT
    with standard_input(input_format) if piped else nullcontext(File.at(file)) as source:
        texts = Unlabelled.open(source, options)
        if out:
            check_destination(out, texts.size)

        # Only now, since mistakes in the files are found in less time than torch takes to import.
        from backmodel import Classifier

        classifier = Classifier.load(model, home=home, tracking_uri=tracking_uri, exact=exact)
        task = classifier.prepare(examples=supports, labels=labels, use_names=names)
        predict = partial(
            task.classify,
            multi_label=multi_label,
            threshold=threshold,
            abstain=abstain,
            abstain_threshold=abstain_threshold,
            top_k=top_k,
            explain=explain,
        )
        format = format_of(out) if out else "json" if as_json else "csv"
        wanted = {
            "labels": multi_label,
            "scores": top_k is not None or format in ("json", "jsonl"),
            "evidence": explain,
        }
        labelling = Labelling(texts, predict, [extra for extra in wanted if wanted[extra]])
        _write(labelling, out, format)
    for line in labelling.summary():
        typer.echo(line, err=True)


def _check_out(out: str | None, as_json: bool, inputs: Sequence[str | None]) -> None:
    from backmodel.data.writing import check_destination

    if out is None:
        return
    if as_json:
        raise SettingsError("--json prints the rows, and --out saves them. Choose one.")
    check_destination(out)
    path = Path(out).expanduser()
    for name in filter(None, inputs):
        source = Path("/dev/stdin" if name == _STANDARD_INPUT else name).expanduser()
        if path.exists() and source.exists() and _is_within(path, source):
            raise DataError(f"--out {out} would overwrite the input {name}. Choose another file.")


def _is_within(path: Path, source: Path) -> bool:
    return path.samefile(source) or source.resolve() in path.resolve().parents


def _classes(
    examples: str | None,
    names: Sequence[str],
    label_file: str | None,
    options: "ReadOptions",
    home: Path | None,
) -> tuple[list[Example], list[Label]]:
    """The examples, and the labels that were named or described."""
    from backmodel.data.cells import tidy
    from backmodel.data.columns import ColumnError
    from backmodel.data.descriptions import read_labels
    from backmodel.data.files import File
    from backmodel.data.sources import read_source

    if not (examples or names or label_file):
        raise SettingsError("Name the classes with --examples FILE, or --label NAME for each.")
    supports: list[Example] = []
    labels = {name: Label(name) for name in map(tidy, names)}
    if examples:
        try:
            corpus = read_source(examples, options, home).corpus
        except ColumnError as error:
            # --text-column may be meant for the texts alone.
            try:
                corpus = read_source(examples, replace(options, text_columns=()), home).corpus
            except ColumnError:
                raise error from None
        for warning in corpus.warnings:
            typer.echo(f"Warning: {warning}", err=True)
        supports = corpus.examples()
        labels |= {name: Label(name, text) for name, text in corpus.descriptions.items()}
    if label_file:
        labels |= {label.name: label for label in read_labels(File.at(label_file)).values()}
    return supports, list(labels.values())


def _write(labelling: "Labelling", out: str | None, format: str) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from backmodel.data.writing import WRITERS, write_file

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
