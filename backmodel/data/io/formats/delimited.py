"""CSV and TSV. The separator is the one that makes the best header, whatever the extension."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice

from backmodel.data.io.columns import ReadOptions
from backmodel.data.io.files import KEEP_BYTES, File
from backmodel.data.io.formats.grid import TOP_ROWS, GridRow, Header, find_header, table_under
from backmodel.data.io.table import Table
from backmodel.errors import DataError
from backmodel.limits import MAX_LINE

SetAside = Callable[[str], None]

_MAX_FIELD = 2**31 - 1
_NO_SEPARATOR = "\uffff"  # not a character: in a table of one column, a comma is part of the text
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


def read_delimited(file: File, options: ReadOptions, set_aside: SetAside | None = None) -> Table:
    """With `set_aside`, a fault that spoils only its own row does not stop the rows.

    It gets each row that cannot be cut into cells, as written. Bytes that cannot be decoded stay
    in their cells, as `KEEP_BYTES` leaves them.
    """
    grid = _layout(file, options, KEEP_BYTES if set_aside else "strict")
    header = find_header(replace(grid, strict=not set_aside).rows(), options)

    def rows() -> Iterator[GridRow]:
        found = grid.rows(header, set_aside)
        return enumerate((cells for _, cells in found), 1) if options.sheet_rows else found

    return table_under(header, rows, file.name, "row" if options.sheet_rows else "line")


def inert(field: str) -> str:
    """A spreadsheet runs a field that starts like a formula, unless an apostrophe comes first.

    One that has apostrophes there already gets one more, so that `_as_given` can tell them apart.
    """
    return f"'{field}" if _FORMULA.match(field) and not _NUMBER.fullmatch(field) else field


def _as_given(field: str) -> str:
    return field[1:] if inert(field[1:]) == field else field


def _layout(file: File, options: ReadOptions, errors: str) -> "_Grid":
    csv.field_size_limit(min(MAX_LINE.value, _MAX_FIELD))
    loose = _Grid(file, options.encoding, ",", errors, strict=False)
    grid = _by_header(loose, options) if options.header else _by_shape(loose)
    header = find_header(grid.rows(), options)
    first = header.top[max(header.index, 0)]
    grid = replace(grid, strict=True, spaced=any(cell[:1] == " " for cell in first[1:]))
    if len(header.cells) == 1:
        grid = replace(grid, separator=_NO_SEPARATOR)
    if grid.separator in ("\t", _NO_SEPARATOR) and not grid.is_well_quoted():
        grid = replace(grid, quoted=False)
    return grid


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

    def rows(
        self, header: Header | None = None, set_aside: SetAside | None = None
    ) -> Iterator[GridRow]:
        """Each row, with the number of the line that it starts on. One set aside is left blank."""
        written: list[str] = []  # the lines of the row that is being read

        def lines() -> Iterator[str]:
            for each in self.file.lines(self.encoding, self.errors):
                written.append(each)
                yield each

        reader = csv.reader(
            lines(),
            delimiter=self.separator,
            skipinitialspace=self.spaced,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            strict=self.strict,
        )
        for index in count():
            line, is_body = reader.line_num + 1, header is not None and index > header.index
            written.clear()
            try:
                cells = next(reader)
                fault = self._too_wide(line, cells, header) if header and is_body else None
            except StopIteration:
                return
            except csv.Error as error:
                if not self.strict:  # A wrong guess can take all that follows a quote for a field.
                    return
                fault = self._misquoted(line, error)
                if len(written) > 1:  # There is no telling how many rows the quote has taken in.
                    raise fault from None
            if fault:
                if not (set_aside and is_body):
                    raise fault
                set_aside("".join(written))
                cells = []
            yield line, [_as_given(cell) if cell[:1] == "'" else cell for cell in cells]

    def _too_wide(self, line: int, cells: Sequence[str], header: Header) -> DataError | None:
        """An extra field means a separator inside a text, which would pass for the row's label."""
        width = len(header.cells)
        if len(cells) <= width or not "".join(cells[width:]).strip():
            return None
        usual = "under a header of" if header.index >= 0 else "where other rows have"
        return DataError(
            f"{self.file.name}, line {line}: {len(cells)} fields {usual} {width}. "
            f"Put double quotes round any text that contains {self.separator!r}."
        )

    def _misquoted(self, line: int, error: csv.Error) -> "_QuotingError":
        problem = (
            f"{self.file.name}, line {line}: a quoted field does not end where it should. "
            'Close it with ", and write a quote inside it as "".'
        )
        if "field limit" in str(error):
            problem = str(MAX_LINE.error(f"{problem} If it is closed, it has"))
        return _QuotingError(problem)

    def starts_well(self) -> bool:
        """Whether the quotes in the first rows end where its cells do."""
        try:
            list(islice(replace(self, strict=True).rows(), TOP_ROWS))
        except _QuotingError:
            return False
        return True

    def is_well_quoted(self) -> bool:
        """Where commas need no quotes, spreadsheets still quote, and most programs do not."""
        try:
            return not any(self._is_several_rows(cells) for _, cells in self.rows())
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
