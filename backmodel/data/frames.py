"""Tables in memory, such as pandas' and Arrow's, read by the rules that files are read by."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from backmodel.data.io.cells import label_of, labels_of, text_of
from backmodel.data.io.columns import (
    ColumnError,
    ReadOptions,
    find_columns,
    recognised,
    usual_columns,
)
from backmodel.data.io.exports import plain_table
from backmodel.data.io.formats.parquet import class_names
from backmodel.data.io.table import Place, Row, Table, distinct
from backmodel.errors import BackmodelWarning, DataError, InputError
from backmodel.phrases import counted, folded, listed
from backmodel.records import NO_LABEL, Example, Label, Text

_OPTIONS = ReadOptions()


def texts_in(frame: Any) -> list[Text]:
    """One text a row, even if it is blank, so that answers line up with rows."""
    with _reading("texts", "Give that column alone, as in table['message']."):
        table = _table(frame, unnamed=["text"])
        if len(table.columns) == 1:
            table = replace(table, text=table.columns[0])
        columns = find_columns(table, _OPTIONS, labelled=False)
        texts = table.mapped(lambda cells: [{"text": text_of(cells, columns)}])
        return [cells["text"] for _, cells in texts.rows()]


def examples_in(frame: Any, field: str = "examples") -> list[Example]:
    """Rows with no text or no label are left out, with a warning. But a test may lack a label."""
    with _reading(field, "Rename the two columns to text and label."):
        table = plain_table(_table(frame, unnamed=["text", "label"]), _OPTIONS, labelled=True)
        columns = find_columns(table, _OPTIONS)
        label = columns.label or ""
        read = table.mapped(lambda it: [{"pair": (text_of(it, columns), labels_of(it.get(label)))}])
        examples: list[Example] = []
        skipped: list[Place] = []
        for place, cells in read.rows():
            text, labels = cells["pair"]
            if text.text and (labels or field == "tests"):
                examples += [Example(text, each) for each in labels or [NO_LABEL]]
            else:
                skipped.append(place)
    notes = list(table.notes)
    if skipped:
        rows = counted(len(skipped), "row")
        notes.append(f"Skipped {rows} with no text or no label (row {listed(skipped)}).")
    for note in notes:
        warnings.warn(note, BackmodelWarning, stacklevel=5)
    return examples


def labels_in(frame: Any) -> list[dict[str, Any]]:
    """Names are in `name`, in a column that a file's labels could be in, or in the only one."""
    with _reading("labels", "Keep one of them, and call it name."):
        table = _table(frame, unnamed=["name"])
        known = {folded(field): field for field in Label._fields}
        fields = {known[folded(it)]: it for it in table.columns if folded(it) in known}
        names = [it for it in table.columns if it == fields.get("name")]
        names = names + usual_columns(table.columns)[1] if table.columns[1:] else [*table.columns]
        if len(names) != 1:
            columns = listed(table.columns, 30)
            raise ColumnError(f"It is not clear which of the columns {columns} has the names.")
        labels = table.mapped(
            lambda cells: [
                {**{k: cells[it] for k, it in fields.items()}, "name": label_of(cells[names[0]])}
            ]
        )
        return [dict(cells) for _, cells in labels.rows()]


def is_of_columns(mapping: Mapping[Any, Any]) -> bool:
    """Whether examples are `{"text": [...], "label": [...]}`, and not texts by their label."""
    keys = list(map(str, mapping))
    if {"text", "label"} <= set(map(folded, keys)):
        return True
    if len(keys) == 2 and recognised(keys, _OPTIONS) == 2:
        raise InputError(
            "examples",
            f"{listed(keys)} could be two columns or two labels. Give (text, label) pairs.",
        )
    return False


@contextmanager
def _reading(field: str, remedy: str) -> Iterator[None]:
    """A file's errors advise flags, which Python has none of."""
    try:
        yield
    except ColumnError as error:
        raise InputError(field, f"{error.problem} {remedy}") from None
    except DataError as error:
        raise InputError(field, str(error).partition(" Choose other columns with --")[0]) from None


def _table(frame: Any, unnamed: Sequence[str]) -> Table:
    """Columns that are only numbered are taken for the `unnamed`, if there are as many."""
    classes: dict[str, list[str]] = {}
    if isinstance(frame, Mapping):
        names, columns = list(frame), list(frame.values())
    elif isinstance(frame, np.ndarray):
        names, columns = list(range(frame.shape[1])), list(frame.T)
    elif hasattr(frame, "iloc"):
        names, columns = list(frame.columns), [it for _, it in frame.items()]
    else:
        arrow = pa.table(frame)
        names, columns, classes = arrow.column_names, arrow.columns, class_names(arrow.schema)
    if names == list(range(len(unnamed))):
        names = list(unnamed)
    titles, values = distinct(map(str, names)), list(map(_cells_of, columns))
    if len(set(map(len, values))) > 1:
        raise DataError("The columns differ in length. Give each one value a row.")

    def rows() -> Iterator[Row]:
        return enumerate(dict(zip(titles, row, strict=True)) for row in zip(*values, strict=True))

    return Table("The table", titles, rows, "row", class_names=classes)


def _cells_of(column: Any) -> list[Any]:
    """A column's values as Python's own, with None for what is missing."""
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return list(column.to_pylist())
    if isinstance(column, str | Mapping) or not hasattr(column, "__iter__"):
        raise DataError(f"expected a list of values, and got {type(column).__name__}.")
    if hasattr(column, "iloc"):
        column = column.astype(object).where(column.notna(), None)
    return [it.tolist() if isinstance(it, np.ndarray | np.generic) else it for it in column]
