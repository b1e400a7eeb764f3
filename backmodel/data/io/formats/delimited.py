"""CSV and TSV. The separator is the one that makes the best header, whatever the extension."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from backmodel.data.io.columns import ReadOptions
from backmodel.data.io.files import File
from backmodel.data.io.formats.grid import TOP_ROWS, GridRow, Header, find_header, table_under
from backmodel.data.io.table import Table
from backmodel.errors import DataError
from backmodel.limits import MAX_LINE

_MAX_FIELD = 2**31 - 1
_NO_SEPARATOR = "\uffff"  # not a character: in a table of one column, a comma is part of the text


class Dialect(NamedTuple):
    """How a file is read, for another parser to do the same. `kept` are the table's `names`."""

    separator: str
    quoted: bool
    skipped_lines: int  # down to the header's end
    names: tuple[str, ...]
    kept: tuple[str, ...]


def read_delimited(file: File, options: ReadOptions) -> Table:
    grid, header = _layout(file, options)
    return table_under(header, lambda: _no_wider_than(header, grid), file.name, "line")


def dialect_of(file: File, options: ReadOptions) -> tuple[Dialect, Table]:
    """It goes by the first rows alone, and lets a fault in them pass."""
    grid, header = _layout(file, options, errors="replace", rows=TOP_ROWS)
    starts = [line for line, _ in islice(grid.rows(), header.index + 2)]
    skipped = starts[-1] - (len(starts) > header.index + 1) if starts else 0
    table = table_under(header, grid.rows, file.name, "line")
    return Dialect(grid.separator, grid.quoted, skipped, header.names, tuple(table.columns)), table


def _layout(
    file: File, options: ReadOptions, errors: str = "strict", rows: int | None = None
) -> tuple["_Grid", Header]:
    """`rows` is how many are looked at to see if quotes are used. By default, all."""
    csv.field_size_limit(min(MAX_LINE.value, _MAX_FIELD))
    loose = _Grid(file, options.encoding, ",", errors, strict=False)
    grid = _by_header(loose, options) if options.header else _by_shape(loose)
    header = find_header(grid.rows(), options)
    first = header.top[max(header.index, 0)]
    grid = replace(grid, strict=True, spaced=any(cell[:1] == " " for cell in first[1:]))
    if len(header.cells) == 1:
        grid = replace(grid, separator=_NO_SEPARATOR)
    if grid.separator in ("\t", _NO_SEPARATOR) and not grid.is_well_quoted(rows):
        grid = replace(grid, quoted=False)
    grid = replace(grid, strict=rows is None)
    return grid, find_header(grid.rows(), options)


@dataclass(frozen=True)
class _Grid:
    """One way to cut a file into cells. `spaced` is for a space after each separator."""

    file: File
    encoding: str | None
    separator: str
    errors: str
    strict: bool = True
    spaced: bool = False
    quoted: bool = True

    def rows(self) -> Iterator[GridRow]:
        """Each row, with the number of the line that it starts on."""
        reader = csv.reader(
            self.file.lines(self.encoding, self.errors),
            delimiter=self.separator,
            skipinitialspace=self.spaced,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            strict=self.strict,
        )
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            if not self.strict:  # A wrong guess can take all that follows a quote for one field.
                return
            problem = (
                f"{self.file.name}, line {line}: a quoted field does not end where it should. "
                'Close it with ", and write a quote inside it as "".'
            )
            if "field limit" in str(error):
                problem = str(MAX_LINE.error(f"{problem} If it is closed, it has"))
            raise _QuotingError(problem) from None

    def starts_well(self) -> bool:
        """Whether the quotes in the first rows end where its cells do."""
        try:
            list(islice(replace(self, strict=True).rows(), TOP_ROWS))
        except _QuotingError:
            return False
        return True

    def is_well_quoted(self, rows: int | None) -> bool:
        """Where commas need no quotes, spreadsheets still quote, and most programs do not."""
        try:
            return not any(self._is_several_rows(cells) for _, cells in islice(self.rows(), rows))
        except _QuotingError:
            return False

    def _is_several_rows(self, cells: Sequence[str]) -> bool:
        """Whether each of a row's lines is a whole row, as those between two stray quotes are."""
        lines = self.separator.join(cells).split("\n")
        separators = {line.count(self.separator) for line in lines}
        return len(lines) > 1 and len(cells) > 1 and separators == {len(cells) - 1}


class _QuotingError(DataError):
    pass


def _by_header(loose: _Grid, options: ReadOptions) -> _Grid:
    def merit(grid: _Grid) -> tuple[int, ...]:
        recognised, earliness, width = find_header(grid.rows(), options).fit
        return recognised, earliness, recognised or grid.starts_well(), width

    separators = ",;\t|" if loose.file.format == "csv" else "\t,;|"
    return max((replace(loose, separator=it) for it in separators), key=merit)


def _by_shape(loose: _Grid) -> _Grid:
    """The separator that cuts most rows, and most evenly. In a .tsv, only a tab can be one."""

    def evenness(grid: _Grid) -> int:
        widths = [len(cells) for _, cells in islice(grid.rows(), TOP_ROWS) if cells]
        cut = Counter(width for width in widths if width > 1)
        return max(cut.values()) if 2 * cut.total() > len(widths) else 0

    separators = "\t" if loose.file.format == "tsv" else "\t,;|"
    return max((replace(loose, separator=it) for it in separators), key=evenness)


def _no_wider_than(header: Header, grid: _Grid) -> Iterator[GridRow]:
    """An extra field means a separator inside a text, which would pass for the row's label."""
    width = len(header.cells)
    for index, (line, cells) in enumerate(grid.rows()):
        if len(cells) > width and index > header.index and "".join(cells[width:]).strip():
            usual = "under a header of" if header.index >= 0 else "where other rows have"
            raise DataError(
                f"{grid.file.name}, line {line}: {len(cells)} fields {usual} {width}. "
                f"Put double quotes round any text that contains {grid.separator!r}."
            )
        yield line, cells
