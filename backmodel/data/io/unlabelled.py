"""A file of texts to classify, which may be larger than memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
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
        kinds = Kinds(table.name, table.columns)
        size = without_text = 0
        for cells, text in _with_texts(table, columns):
            size += 1
            without_text += not text.text
            kinds.add(cells)
        return cls(table, columns, pa.schema({**kinds.types(), **table.types}), size, without_text)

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


def texts_in(file: File, options: ReadOptions) -> tuple[list[Text], Sequence[str]]:
    """Those that are not blank, and what was in the file and is not among them."""
    table = open_table(file, options, labelled=False)
    columns = find_columns(table, options, labelled=False)
    return [text for _, text in _with_texts(table, columns) if text.text], table.notes


def _with_texts(table: Table, columns: Columns) -> Iterator[tuple[Cells, Text]]:
    for place, cells in table.rows():
        try:
            yield cells, text_of(cells, columns)
        except ValueError as error:
            raise table.error(place, str(error)) from None


class Kinds:
    """The kinds of cell that each column of the table `name` has held, which give its type."""

    def __init__(self, name: str, columns: Iterable[str] = ()) -> None:
        self._name, self._max_columns = name, MAX_COLUMNS.value
        self._kinds = defaultdict[str, set[str]](set, {column: set() for column in columns})

    def add(self, cells: Cells) -> None:
        for column, cell in cells.items():
            self._kinds[column].add(_kind_of(cell))
        if len(self._kinds) > self._max_columns:  # Each record of JSON can bring new ones.
            raise MAX_COLUMNS.error(f"{self._name} has")

    def update(self, other: Self) -> None:
        for column, kinds in other._kinds.items():
            self._kinds[column] |= kinds

    def types(self) -> dict[str, pa.DataType]:
        return {column: _type_of(kinds) for column, kinds in self._kinds.items()}


def _kind_of(cell: Any) -> str:
    if type(cell) is int and abs(cell) > _EXACT_IN_A_FLOAT:
        return "long"
    return "float" if isinstance(cell, float) else type(cell).__name__


def _type_of(kinds: set[str]) -> pa.DataType:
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
