"""Excel workbooks: the first visible sheet that has the columns needed."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from zipfile import ZipFile

from backmodel.data.io.columns import ReadOptions
from backmodel.data.io.files import File
from backmodel.data.io.formats.grid import GridRow, find_header, table_under
from backmodel.data.io.table import Numeral, Table
from backmodel.errors import BackmodelError, DataError
from backmodel.limits import MAX_FILE
from backmodel.phrases import listed

SHEET_ROWS = 1_048_576

_FIXED_DIGITS = re.compile(r"(0+)(?:\.(0+))?")
# What XML cannot hold is written as a code, like `_x000D_`. So is the underscore that starts one.
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_ESCAPE = re.compile(r"_x((?i:00[01][0-9A-F]|005F|FFF[EF]))_")


def escaped(string: str) -> str:
    return _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", string)


def read_workbook(file: File, options: ReadOptions) -> Table:
    with _workbook(file) as book:
        headers = {
            sheet.title: find_header(_grid(sheet), options)
            for sheet in book.worksheets
            if sheet.sheet_state == "visible"
        }
    if not headers:
        raise DataError(f"{file.name} has no visible sheet. Unhide one, or save it again.")
    # Of equally good sheets, the first that is not empty.
    title = max(headers, key=lambda t: (headers[t].fit.recognised, headers[t].fit.width > 0))

    def grid() -> Iterator[GridRow]:
        with _workbook(file) as book:
            yield from _grid(book[title])

    unread = [other for other, header in headers.items() if other != title and header.fit.width]
    notes = [f"{file.name}: read the sheet {title!r}, and not {listed(unread)}."] if unread else []
    return table_under(headers[title], grid, file.name, "row", notes)


@contextmanager
def _workbook(file: File) -> Iterator[Any]:
    with file.seekable() as stream:
        try:
            # `zipfile` unpacks no more of a part than the size that is recorded for it.
            if sum(part.file_size for part in ZipFile(stream).infolist()) > MAX_FILE.value:
                raise MAX_FILE.error(f"{file.name} unpacks to")
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                book = _load(stream)
            with closing(book):
                yield book
        except (BackmodelError, OSError, MemoryError):
            raise
        except Exception:  # openpyxl meets damage with errors of every kind.
            raise DataError(
                f"{file.name} is not a readable workbook. Save it again as .xlsx, with no password."
            ) from None


def _load(stream: Any) -> Any:
    """`load_workbook`, which would half undo the escapes in strings that a spreadsheet saved."""
    # These are as slow to import as all the other readers together.
    from openpyxl.cell.text import Text
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
    from openpyxl.xml.functions import iterparse

    class Reader(ExcelReader):  # type: ignore[misc]
        def read_strings(self) -> None:
            if (part := self.package.find(SHARED_STRINGS)) is None:
                return
            with self.archive.open(part.PartName[1:]) as strings:
                for _, node in iterparse(strings):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()

    reader = Reader(stream, read_only=True, data_only=True)
    reader.read()
    return reader.wb


def _grid(sheet: Any) -> Iterator[GridRow]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the sheet short
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if number > SHEET_ROWS:  # One false row number would bring billions of blank rows.
            raise ValueError(number)
        yield number, [_value(cell) for cell in cells]


def _value(cell: Any) -> Any:
    """The cell's value. A number that is shown as `007` or `1.10` keeps its zeros."""
    value = cell.value
    if value is None or cell.data_type == "e":
        return None
    if isinstance(value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value).replace("\r\n", "\n")
    if cell.data_type == "n" and (digits := _FIXED_DIGITS.fullmatch(cell.number_format)):
        shown = f"{value:0{len(cell.number_format)}.{len(digits[2] or '')}f}"
        if shown != str(value) and float(shown) == value:
            return shown if len(digits[1]) > 1 else Numeral(shown)
    return value
