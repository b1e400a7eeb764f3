"""A file of texts to classify, which may be larger than memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa

from backmodel.data.io.cells import text_of
from backmodel.data.io.columns import Columns, ReadOptions, find_columns
from backmodel.data.io.files import File
from backmodel.data.io.formats import open_table
from backmodel.data.io.table import Cells, Table, characters_in
from backmodel.limits import MAX_COLUMNS
from backmodel.records import Text

_EXACT_IN_A_FLOAT = 2**53
_BATCH_CHARACTERS = 2**25


@dataclass(frozen=True)
class Unlabelled:
    """A table that has been read through once and found sound.

    `schema` has every column of every row. `without_text` counts the rows whose text is blank.
    """

    table: Table
    columns: Columns
    schema: pa.Schema
    size: int
    without_text: int

    @classmethod
    def open(cls, file: File, options: ReadOptions) -> Self:
        """Reading is far quicker than classifying, so a fault in the last row is found first."""
        table = open_table(file, options, labelled=False)
        columns = find_columns(table, options, labelled=False)
        kinds: dict[str, set[str]] = {column: set() for column in table.columns}
        size = without_text = 0
        max_columns = MAX_COLUMNS.value
        for cells, text in _with_texts(table, columns):
            size += 1
            without_text += not text.text
            for column, cell in cells.items():
                kinds.setdefault(column, set()).add(kind_of(cell))
            if len(kinds) > max_columns:  # Each record of JSON can bring new ones.
                raise MAX_COLUMNS.error(f"{table.name} has")
        types = {column: table.types.get(column) or type_of(kinds[column]) for column in kinds}
        return cls(table, columns, pa.schema(types), size, without_text)

    def batches(self, size: int) -> Iterator[list[tuple[Cells, Text]]]:
        """Every row in order, with its text. Very long rows make for smaller batches."""
        batch: list[tuple[Cells, Text]] = []
        characters = 0
        for cells, text in _with_texts(self.table, self.columns):
            batch.append((cells, text))
            characters += characters_in(cells)
            if len(batch) == size or characters > _BATCH_CHARACTERS:
                yield batch
                batch, characters = [], 0
        if batch:
            yield batch


def _with_texts(table: Table, columns: Columns) -> Iterator[tuple[Cells, Text]]:
    for place, cells in table.rows():
        try:
            yield cells, text_of(cells, columns)
        except ValueError as error:
            raise table.error(place, str(error)) from None


def kind_of(cell: Any) -> str:
    if type(cell) is int and abs(cell) > _EXACT_IN_A_FLOAT:
        return "long"
    return "float" if isinstance(cell, float) else type(cell).__name__


def type_of(kinds: set[str]) -> pa.DataType:
    """The narrowest type that holds every cell of a column. A string holds anything."""
    for allowed, type_ in (
        (set(), pa.string()),
        ({"bool"}, pa.bool_()),
        ({"int"}, pa.int64()),
        ({"int", "float"}, pa.float64()),
        ({"datetime"}, pa.timestamp("us")),
    ):
        if kinds - {"NoneType"} <= allowed:
            return type_
    return pa.string()
