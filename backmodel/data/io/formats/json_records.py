"""JSON Lines and JSON, told apart by content: files named `.json` are often JSON Lines."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from backmodel.data.io.cells import split_named
from backmodel.data.io.columns import ReadOptions, recognised
from backmodel.data.io.files import File
from backmodel.data.io.table import TOP_ROWS, Cells, Numeral, Row, Table
from backmodel.errors import DataError
from backmodel.limits import MAX_JSON_DEPTH, LimitError
from backmodel.phrases import counted

_OUT_OF_SCOPE = "oos_"  # CLINC150's prefix for the rows that belong to no class
_DECODER = json.JSONDecoder(parse_float=Numeral, strict=False)
# An escaped backslash, a surrogate pair, or (captured) half of one, as in a cut-off emoji.
_SURROGATES = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


def read_json(file: File, options: ReadOptions) -> Table:
    """JSON Lines are streamed. A single JSON value is held in memory."""
    if _is_one_value_a_line(file, options.encoding):
        return _table(file, lambda: _lines(file, options.encoding), "line")
    document = load_json(file, options.encoding)
    match document:
        case {"rasa_nlu_data": {"common_examples": examples}}:  # before Rasa used YAML
            document = examples
    records = list(_records(document, options))
    notes = []
    if isinstance(document, dict) and (outside := sum(map(len, _out_of_scope(document)))):
        notes.append(f"{file.name}: read {counted(outside, 'out-of-scope row')} as unlabelled.")
    return _table(file, lambda: enumerate(records, 1), "record", notes)


def load_json(file: File, encoding: str | None = None) -> Any:
    file.check_size()
    with file.text(encoding) as stream:
        return _parse(stream.read(), file.name)


def record_in(line: str) -> Cells:
    """One line of JSON Lines, from anywhere. Raises ValueError with what is wrong."""
    try:
        return _record(_parse(line, "The row"))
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
            yield number, _record(_parse(line.rstrip(), file.name, number))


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


def _records(document: Any, options: ReadOptions) -> Iterator[Cells]:
    """The rows of a list, of an object of columns, of an object of groups, or of one record."""
    if not isinstance(document, dict):
        yield from map(_record, document if isinstance(document, list) else [document])
    elif columns := _as_columns(document, options):
        yield from (dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True))
    elif _is_one_record(document, options):
        yield document
    else:
        groups = {key: items for key, items in document.items() if isinstance(items, list)}
        match document:
            case {"intents": [{"examples": list()} | {"patterns": list()}, *_] as intents}:
                groups = {"intents": intents}  # A chatbot's other lists are not examples.
        for key, items in groups.items():
            yield from (_in_group(key, _record(item), options, len(groups)) for item in items)


def _as_columns(document: dict[str, Any], options: ReadOptions) -> list[list[Any]] | None:
    """The columns of `{"text": [...], "label": [...]}`, or of pandas' `{"text": {"0": ...}}`."""
    if recognised(list(document), options) < min(2, len(document)):
        return None
    columns = [list(v.values()) if isinstance(v, dict) else v for v in document.values()]
    if all(isinstance(column, list) for column in columns) and len(set(map(len, columns))) == 1:
        return columns
    return None


def _is_one_record(document: dict[str, Any], options: ReadOptions) -> bool:
    lists = [value for value in document.values() if isinstance(value, list)]
    if len(lists) == len(document) or any(isinstance(i, dict) for items in lists for i in items):
        return False
    return not lists or recognised(list(document), options) > 0


def _in_group(key: str, record: Cells, options: ReadOptions, groups: int) -> Cells:
    """A group's key is a part of the rows (`train`), a label, or a mere wrapper (`data`)."""
    part = split_named(key.removeprefix(_OUT_OF_SCOPE))
    if part and key.startswith(_OUT_OF_SCOPE):
        return {**record, "label": None, "split": part}
    if recognised(list(record), options) == 2:
        return {**record, "split": part} if part else record
    return {**record, "label": key} if groups > 1 or "head" in record else record


def _out_of_scope(document: dict[str, Any]) -> list[list[Any]]:
    return [v for k, v in document.items() if k.startswith(_OUT_OF_SCOPE) and isinstance(v, list)]


def _record(item: Any) -> Cells:
    """An object, a `[text, label]` pair or a bare text, as cells."""
    if isinstance(item, dict):
        return _fewrel(item) or item
    if isinstance(item, list) and len(item) == 2:
        return {"text": item[0], "label": item[1]}
    return {"text": item}


def _fewrel(item: dict[str, Any]) -> Cells | None:
    """FewRel's entities are `[name, id, mentions]`, and a mention is its tokens' positions."""
    match item:
        case {"tokens": tokens, "h": [_, _, [[*head], *_]], "t": [_, _, [[*tail], *_]]}:
            return {"text": tokens, "head": head[:1] + head[-1:], "tail": tail[:1] + tail[-1:]}
    return None
