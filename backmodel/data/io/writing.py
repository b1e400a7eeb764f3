"""Writing rows in a stream, to a file that appears whole or not at all."""

import csv
import datetime
import gzip
import io
import json
import math
from codecs import getwriter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from backmodel.atomic import replacing
from backmodel.data.io.files import format_of
from backmodel.data.io.formats.delimited import inert
from backmodel.data.io.formats.workbook import SHEET_ROWS, escaped
from backmodel.data.io.location import is_address
from backmodel.data.io.table import Cells
from backmodel.errors import DataError
from backmodel.urls import without_secrets

Writer = Callable[[IO[bytes], pa.Schema, Iterable[Cells]], None]

_CELL_CHARACTERS = 32_767
_CELL_DIGITS = 15
_ROW_GROUP = 16_384


def check_destination(destination: str, rows: int = 0) -> None:
    """Raise now what would otherwise be found only when the rows had been worked out."""
    if is_address(destination) or Path(destination).is_dir():
        name = without_secrets(destination)
        raise DataError(f"--out {name} is not a file on this machine. Name one.")
    if format_of(destination) not in WRITERS:
        extensions = ", ".join(f".{format}" for format in WRITERS)
        raise DataError(f"--out {destination} names no format. End it with one of {extensions}.")
    if destination.lower().endswith(".xlsx.gz"):
        raise DataError(f"--out {destination}: a workbook is compressed already. Leave off .gz.")
    if format_of(destination) == "xlsx" and rows >= SHEET_ROWS:
        raise DataError(f"--out {destination}: a sheet cannot hold {rows:,} rows. Write .csv.")


def write_file(path: Path, schema: pa.Schema, rows: Iterable[Cells]) -> None:
    """Write the columns of `schema`, in the format that `path` names."""
    write = WRITERS[format_of(path)]
    with whole_file(path) as file:
        if path.suffix.lower() == ".gz":
            with gzip.GzipFile(path.stem, "wb", fileobj=file) as packed:
                write(packed, schema, rows)  # type: ignore[arg-type]
        else:
            write(file, schema, rows)


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once the block has ended without an error."""
    try:
        with replacing(path) as draft, draft.open("wb") as file:
            yield file
    except OSError as error:
        raise DataError(
            f"Cannot write {path}: {error.strerror or error}. Make room, or choose another place."
        ) from None


def _write_delimited(
    separator: str, file: IO[bytes], schema: pa.Schema, rows: Iterable[Cells]
) -> None:
    names = schema.names
    writer = csv.writer(getwriter("utf-8")(file), delimiter=separator)
    writer.writerow(map(inert, names))
    writer.writerows([inert(_string(row.get(name))) for name in names] for row in rows)


def _write_json_lines(file: IO[bytes], schema: pa.Schema, rows: Iterable[Cells]) -> None:
    file.writelines(f"{_json(row)}\n".encode() for row in rows)


def _write_json(file: IO[bytes], schema: pa.Schema, rows: Iterable[Cells]) -> None:
    file.write(b"[")
    file.writelines(f"{',' if n else ''}\n{_json(row)}".encode() for n, row in enumerate(rows))
    file.write(b"\n]\n")


def arrow_table(schema: pa.Schema, rows: Sequence[Cells]) -> pa.Table:
    """A column of strings takes any value, as its JSON if need be."""

    def column(field: pa.Field) -> list[Any]:
        cells = [row.get(field.name) for row in rows]
        if field.type == pa.string():
            return [None if cell is None else _string(cell) for cell in cells]
        return cells

    return pa.table(list(map(column, schema)), schema=schema)


def _write_parquet(file: IO[bytes], schema: pa.Schema, rows: Iterable[Cells]) -> None:
    remaining = iter(rows)
    with pq.ParquetWriter(file, schema) as writer:
        while group := list(islice(remaining, _ROW_GROUP)):
            writer.write_table(arrow_table(schema, group))


def _write_workbook(file: IO[bytes], schema: pa.Schema, rows: Iterable[Cells]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def cell(value: Any) -> Any:
        if _suits_a_cell(value):
            return value
        string = escaped(_string(value))
        if len(string) > _CELL_CHARACTERS:
            raise DataError(
                f"A cell of a sheet cannot hold the {len(string):,} characters that start "
                f"{string[:30]!r}. Give --out a .csv or .jsonl file."
            )
        text = WriteOnlyCell(sheet, string)
        text.data_type = "s"  # never a formula, whatever it starts with
        return text

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    names = schema.names
    with _in_temporary_folder(), closing(sheet):
        sheet.append([cell(name) for name in names])
        for row in rows:
            sheet.append([cell(row.get(name)) for name in names])
    # An archive that fails half-way tries to finish itself later, and prints a traceback.
    book.save(packed := io.BytesIO())
    file.write(packed.getbuffer())


@contextmanager
def _in_temporary_folder() -> Iterator[None]:
    """openpyxl keeps a sheet there. It writes with lxml, whose errors are no OSErrors."""
    try:
        yield
    except Exception as error:
        if str(error) not in ("IO_ENOSPC", "IO_WRITE"):
            raise
        raise DataError(
            "The temporary folder has no room for the sheet. Make room, or set TMPDIR to another."
        ) from None


def _suits_a_cell(value: Any) -> bool:
    """Whether a sheet holds `value` as it is. It has no time zones, and rounds long integers."""
    if isinstance(value, datetime.date | datetime.time):
        return getattr(value, "tzinfo", None) is None
    if isinstance(value, int):
        return bool(abs(value) < 10**_CELL_DIGITS)
    return value is None or (isinstance(value, float) and math.isfinite(value))


def _string(cell: Any) -> str:
    if cell is None:
        return ""
    return _json(cell) if isinstance(cell, list | dict | bool) else str(cell)


def _json(value: Any) -> str:
    return json.dumps(_finite(value), ensure_ascii=False, default=str)


def _finite(value: Any) -> Any:
    """JSON has no NaN, though Python would write one."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


WRITERS: dict[str, Writer] = {
    "csv": partial(_write_delimited, ","),
    "tsv": partial(_write_delimited, "\t"),
    "jsonl": _write_json_lines,
    "json": _write_json,
    "parquet": _write_parquet,
    "xlsx": _write_workbook,
}
