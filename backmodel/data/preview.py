"""What a paste or an upload holds, for a person to look over before it is used."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from backmodel.data.io.cells import labels_of, text_of
from backmodel.data.io.columns import Columns, ReadOptions, find_columns, usual_columns
from backmodel.data.io.files import File
from backmodel.data.io.guessing import open_guessing, with_columns
from backmodel.data.io.table import Place, Table
from backmodel.errors import DataError
from backmodel.limits import LimitError
from backmodel.phrases import counted, listed
from backmodel.records import Text

MAX_ROWS = 100_000
MAX_COLUMNS = 500
MAX_CHARACTERS = 2**24
ROWS_NAMED = 5  # in a warning


class Row(NamedTuple):
    place: Place
    text: Text
    labels: list[str]


@dataclass(frozen=True)
class Preview:
    """`rows` are the usable ones, and `labels` also has the names that came with no text."""

    table: Table
    columns: Columns
    rows: Sequence[Row]
    labels: Sequence[str]
    warnings: Sequence[str]


def preview(file: File, options: ReadOptions, *, labelled: bool) -> Preview:
    """Columns that are not named are guessed. Labelled data of one column is a list of labels."""
    table = open_guessing(file, options, labelled=labelled)
    columns = _columns(table, options, labelled)
    read = list(_rows(table, columns))
    rows = [row for row in read if row.text.text and (row.labels or not labelled)]
    labels = list(dict.fromkeys(label for row in read for label in row.labels))
    warnings = [*table.notes, *_gaps(table, columns, read), *_doubts(table, rows)]
    return Preview(table, columns, rows, labels, warnings)


def _columns(table: Table, options: ReadOptions, labelled: bool) -> Columns:
    if not table.columns:
        raise DataError(f"{table.name} is empty.")
    if len(table.columns) > MAX_COLUMNS:
        raise LimitError(f"{table.name} has more than {MAX_COLUMNS} columns. Remove some.")
    if labelled and len(table.columns) == 1:
        if usual_columns(table.columns)[0]:
            raise DataError(f"{table.name} has only texts. Add a column of their labels.")
        return Columns((), table.columns[0], None, None, ())
    return find_columns(table, with_columns(table, options, labelled=labelled), labelled=labelled)


def _rows(table: Table, columns: Columns) -> Iterator[Row]:
    room = MAX_CHARACTERS
    for count, (place, cells) in enumerate(table.rows(), 1):
        try:
            text = text_of(cells, columns) if columns.texts else Text("")
            labels = labels_of(cells.get(columns.label)) if columns.label else []
        except ValueError as error:
            raise table.error(place, str(error)) from None
        room -= len(text.text) + sum(map(len, labels))
        if count > MAX_ROWS or room < 0:
            most = f"{MAX_CHARACTERS:,} characters" if room < 0 else f"{MAX_ROWS:,} rows"
            raise LimitError(f"{table.name} has more than {most}. Split it into parts.")
        yield Row(place, text, labels)


def _gaps(table: Table, columns: Columns, rows: Sequence[Row]) -> Iterator[str]:
    def some(found: Sequence[Row], what: str) -> str:
        shown = [
            f"{table.unit} {place} {listed([text.text] if text.text else labels)}".strip()
            for place, text, labels in found[:ROWS_NAMED]
        ]
        more = f" and {len(found) - ROWS_NAMED:,} more" * (len(found) > ROWS_NAMED)
        return f"{counted(len(found), 'row')} with no {what} ({', '.join(shown)}{more})"

    if columns.label and (found := [it for it in rows if it.text.text and not it.labels]):
        yield f"Skipped {some(found, 'label')}."
    if found := [it for it in rows if not (it.text.text or it.labels)]:
        yield f"Skipped {some(found, 'text')}."
    if columns.texts and (found := [it for it in rows if it.labels and not it.text.text]):
        yield f"Took only the label from {some(found, 'text')}."


def _doubts(table: Table, rows: Sequence[Row]) -> Iterator[str]:
    """Signs that labelled rows were not read as they were meant."""
    sizes = Counter(label for row in rows for label in row.labels)
    if not sizes:
        return
    if sum(len(row.labels[0]) - len(row.text.text) for row in rows) > 0:
        yield "The labels are longer than the texts. Are the columns the right way round?"
    rare = [label for label, size in sizes.items() if size == 1]
    if table.header is False and len(sizes) > 1 and rare == rows[0].labels:
        yield f"Only the first row has the label {listed(rows[0].labels)}. Is that row a header?"
    pairs = {(row.text, label) for row in rows for label in row.labels}
    if several := sum(count > 1 for count in Counter(text for text, _ in pairs).values()):
        yield f"Found {counted(several, 'text')} with more than one label, and kept them all."
