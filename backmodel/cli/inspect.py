"""`backmodel inspect`."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backmodel.cli.options import (
    DATA_HELP,
    HomeOption,
    JsonOption,
    reading_flags,
)
from backmodel.errors import DataError
from backmodel.phrases import counted, listed, printable

if TYPE_CHECKING:
    from backmodel.data import Corpus, ReadOptions

_CLASSES_SHOWN = 20


@reading_flags
def inspect(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help=DATA_HELP)],
    *,
    reading: "ReadOptions",
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what is read from labelled data, and what is wrong with it."""
    facts = _facts(data, reading, home)
    typer.echo(json.dumps(facts, indent=2) if as_json else "\n".join(_lines(facts)))


def _facts(data: Sequence[str], options: "ReadOptions", home: Path | None) -> dict[str, Any]:
    from backmodel.data.loading import merge
    from backmodel.data.sources import read_source
    from backmodel.data.splits import SPLITS, split_classes

    sources = [read_source(source, options, home) for source in data]
    corpus = merge([source.corpus for source in sources])
    try:
        split = split_classes(corpus)
        splits, notes = {name: getattr(split, name) for name in SPLITS}, split.notes
    except DataError as too_few_classes:
        splits, notes = None, (str(too_few_classes),)
    return {
        "rows": len(corpus),
        "classes": {label: len(rows) for label, rows in corpus.rows_by_label.items()},
        "columns": [
            {"file": table.name, "text": found.texts, "label": found.label, "all": table.columns}
            for source in sources
            for table, found in source.tables
        ],
        "splits": splits,
        "partitions": dict(Counter(filter(None, corpus.partitions or ()))),
        "entities": corpus.has_entities,
        "descriptions": len(corpus.descriptions),
        "fingerprint": corpus.fingerprint,
        "warnings": [*corpus.warnings, *notes, *_about_mail(corpus)],
    }


def _about_mail(corpus: "Corpus") -> Iterator[str]:
    from backmodel.cleaning import needing_cleaning

    if found := needing_cleaning(corpus.examples()):
        yield f"The texts hold {' and '.join(found)}. Add --clean to leave that out."


def _lines(facts: dict[str, Any]) -> Iterator[str]:
    for file in facts["columns"]:
        yield f"{file['file']}: text from {listed(file['text'])}, label from {file['label']!r}"
    size = f"{counted(facts['rows'], 'row')} in {counted(len(facts['classes']), 'class')}"
    entities = ", with entities" if facts["entities"] else ""
    described = f", {facts['descriptions']} described" if facts["descriptions"] else ""
    yield f"{size}{described}{entities} (fingerprint {facts['fingerprint']})"
    splits = facts["splits"] or {}
    if splits:
        yield "Class split: " + ", ".join(f"{len(v):,} {k}" for k, v in splits.items())
    if facts["partitions"]:
        yield "Row split: " + ", ".join(
            f"{v:,} {printable(k)}" for k, v in facts["partitions"].items()
        )
    yield ""
    yield from _class_table(facts["classes"], {c: k for k, v in splits.items() for c in v})
    if facts["warnings"]:
        yield ""
        yield from (f"Warning: {warning}" for warning in facts["warnings"])


def _class_table(sizes: dict[str, int], split_of: dict[str, str]) -> Iterator[str]:
    """The largest classes and the smallest."""
    lines = [
        f"{size:>9,}  {split_of.get(label, '-'):<5}  {printable(label)}"
        for label, size in Counter(sizes).most_common()
    ]
    half, hidden = _CLASSES_SHOWN // 2, len(lines) - _CLASSES_SHOWN
    if hidden > 1:
        lines[half:-half] = [f"{'':>9}  ... and {hidden:,} more; --json lists them all"]
    yield f"{'rows':>9}  split  label"
    yield from lines
