"""A task's examples and labels as files that can be read again."""

import json
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from backmodel.data.io.columns import NO_LABEL_MARK, SPAN_COLUMNS
from backmodel.data.io.descriptions import label_files
from backmodel.data.io.files import File
from backmodel.data.io.table import Cells
from backmodel.data.io.writing import check_destination, whole_file, write_file
from backmodel.records import Example, Label


def as_table(
    examples: Sequence[Example], *, labelled: bool = True
) -> tuple[pa.Schema, list[Cells]]:
    """An example with several labels is a row for each."""
    spans = SPAN_COLUMNS if any(text.head for text, _ in examples) else ()
    types = {"text": pa.string(), "label": pa.string()} | dict.fromkeys(spans, pa.int64())
    rows = (
        (text.text, label or NO_LABEL_MARK, *(text.head or ()), *(text.tail or ()))
        for text, label in examples
    )
    kept = {name: type_ for name, type_ in types.items() if labelled or name != "label"}
    cells: list[Cells] = [
        {k: v for k, v in zip(types, row, strict=False) if k in kept} for row in rows
    ]
    return pa.schema(kept), cells


def beyond_rows(examples: Sequence[Example], labels: Sequence[Label]) -> dict[str, object]:
    """A labels file, of what the rows do not say."""
    in_rows = {Label(name) for _, name in examples}
    return {it.name: fields_of(it, but="name") for it in labels if it not in in_rows}


def fields_of(label: Label, but: str = "") -> dict[str, object]:
    """The fields that a label sets."""
    return {k: v for k, v in label._asdict().items() if v not in (None, ()) and k != but}


def export(
    out: str, examples: Sequence[Example], labels: Sequence[Label], *, labelled: bool = True
) -> list[Path]:
    """Write the rows, and a labels file beside them if they need one or have one from before."""
    check_destination(out, len(examples))
    path = Path(out).expanduser()
    write_file(path, *as_table(examples, labelled=labelled))
    beside = path.with_name(label_files(File.at(path))[0].location.name)
    if not ((described := beyond_rows(examples, labels)) or beside.exists()):
        return [path]
    with whole_file(beside) as file:
        file.write(json.dumps(described, ensure_ascii=False, indent=2).encode() + b"\n")
    return [path, beside]
