"""JSON Lines and JSON, told apart by content: files named `.json` are often JSON Lines."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from backmodel.data.io.columns import ReadOptions
from backmodel.data.io.files import File
from backmodel.data.io.formats.json_shapes import as_record, records_in
from backmodel.data.io.table import TOP_ROWS, Cells, Numeral, Row, Table
from backmodel.errors import DataError
from backmodel.limits import MAX_JSON_DEPTH, LimitError

_DECODER = json.JSONDecoder(parse_float=Numeral, strict=False)
# An escaped backslash, a surrogate pair, or (captured) half of one, as in a cut-off emoji.
_SURROGATES = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


def read_json(file: File, options: ReadOptions) -> Table:
    """JSON Lines are streamed. A single JSON value is held in memory."""
    if _is_one_value_a_line(file, options.encoding):
        return _table(file, lambda: _lines(file, options.encoding), "line")
    records, notes = records_in(load_json(file, options.encoding), options)
    notes = [f"{file.name}: {note}." for note in notes]
    return _table(file, lambda: enumerate(records, 1), "record", notes)


def load_json(file: File, encoding: str | None = None) -> Any:
    file.check_size()
    with file.text(encoding) as stream:
        return _parse(stream.read(), file.name)


def record_in(line: str) -> Cells:
    """One line of JSON Lines, from anywhere. Raises ValueError with what is wrong."""
    try:
        return as_record(_parse(line, "The row"))
    except DataError as error:
        raise ValueError(str(error)) from None


def _table(
    file: File, rows: Callable[[], Iterator[Row]], unit: str, notes: Iterable[str] = ()
) -> Table:
    columns = dict.fromkeys(key for _, cells in islice(rows(), TOP_ROWS) for key in cells)
    return Table(file.name, list(columns), rows, unit, tuple(notes))


def _is_one_value_a_line(file: File, encoding: str | None) -> bool:
    try:
        top = list(islice(filter(str.strip, file.lines(encoding)), 2))
    except LimitError:
        if file.format != "json":
            raise
        return False  # Programs write a whole document on one line.
    if len(top) < 2:
        return not top
    try:
        _DECODER.decode(top[0])
    except json.JSONDecodeError:
        return False
    except (ValueError, RecursionError):  # It is past a limit, as reading the line will say.
        pass
    return True


def _lines(file: File, encoding: str | None) -> Iterator[Row]:
    for number, line in enumerate(file.lines(encoding), 1):
        if line.strip():
            yield number, as_record(_parse(line.rstrip(), file.name, number))


def _parse(text: str, name: str, line: int | None = None) -> Any:
    """`text` is that `line` of the file, or else all of it."""
    place = f"{name}, line {line}" if line else name
    if "\\u" in text:
        text = _SURROGATES.sub(lambda match: r"\ufffd" if match[1] else match[0], text)
    try:
        value = _DECODER.decode(text)
        too_deep = text.count("[") + text.count("{") > MAX_JSON_DEPTH and _is_too_deep(value)
    except json.JSONDecodeError as error:
        raise DataError(
            f"{name}, line {line or error.lineno}, column {error.colno}: not JSON "
            f"({error.msg}). Correct it there; JSON allows no comments and no trailing commas."
        ) from None
    except ValueError:
        raise LimitError(
            f"{place} has a number of more than {sys.get_int_max_str_digits():,} digits. "
            "Put it in quotes."
        ) from None
    except RecursionError:
        too_deep = True
    if too_deep:
        raise LimitError(f"{place} is nested more than {MAX_JSON_DEPTH} deep. Flatten it.")
    return value


def _is_too_deep(value: Any) -> bool:
    """Python can decode what is too deep for it to print or write."""
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        nested = [each for each in level if isinstance(each, list | dict)]
        level = [i for each in nested for i in (each.values() if isinstance(each, dict) else each)]
    return bool(nested)
