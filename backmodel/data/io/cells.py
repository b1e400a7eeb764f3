"""From a row's cells to a text, a label or the name of a split.

Each function raises `ValueError` with a problem and a remedy; its caller knows the row's place.
"""

import math
from collections.abc import Sequence
from typing import Any

from backmodel.data.io.columns import Columns
from backmodel.data.io.table import Cells
from backmodel.phrases import folded, tidy
from backmodel.records import Span, Text

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "development"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_WORDS = ("text", "utterance", "content", "value", "parts", "data")


def string_of(cell: Any) -> str:
    """A cell as a person would see it. Only a missing value is blank: `NA` is a word."""
    if isinstance(cell, str):
        return cell
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, bytes):
        return cell.decode()
    if isinstance(cell, list | dict):
        raise ValueError(
            f"expected a string and found {str(cell)[:60]}. "
            "Choose other columns with --text-column and --label-column."
        )
    # A column of integers with a gap in it is often stored as floats.
    return str(int(cell) if type(cell) is float and cell.is_integer() else cell)


def labels_of(cell: Any) -> list[str]:
    """A list holds one label, or several tags. Blanks and repeats are left out."""
    if isinstance(cell, list):
        return list(dict.fromkeys(filter(None, (tidy(string_of(each)) for each in cell))))
    return [label] if (label := tidy(string_of(cell))) else []


def label_of(cell: Any) -> str:
    """The same, where there can be only one. It may be blank."""
    first, *others = labels_of(cell) or [""]
    if others:
        raise ValueError(f"expected one value and found {str(cell)[:60]}. Keep one.")
    return first


def split_named(name: str) -> str | None:
    """`train`, `val` or `test` for any of their usual spellings, else None."""
    return _SPLIT_NAMES.get(folded(name))


def text_of(cells: Cells, columns: Columns) -> Text:
    """The row's text, blank if it has none. One with entities is kept letter for letter."""
    first = cells.get(columns.texts[0])
    if columns.spans:
        offsets = [cells.get(column) for column in columns.spans]
        if any(map(label_of, offsets)):
            return _relation(first, offsets[:2], offsets[2:])
    elif isinstance(cells.get("head"), list) and len(columns.texts) == 1:
        return _relation(first, cells["head"], cells.get("tail"))
    if isinstance(first, str) and len(columns.texts) == 1:
        return Text(tidy(first))
    parts = (tidy(_joined(cells.get(column))) for column in columns.texts)
    return Text("\n".join(filter(None, parts)))


def words_in(item: Any) -> Any:
    """The string that a phrase or a chat's turn holds, or else the item as it is.

    Tools wrap it in an object, or cut it into parts to mark entities and pictures.
    """
    if isinstance(item, list) and all(isinstance(part, dict) for part in item):
        return "".join(it for it in map(words_in, item) if isinstance(it, str))
    if isinstance(item, dict):
        return next((words_in(item[key]) for key in _WORDS if item.get(key) is not None), item)
    return item


def _joined(cell: Any) -> str:
    if isinstance(cell, list):
        return " ".join(token for token in map(string_of, cell) if token.strip())
    return string_of(cell)


def _relation(cell: Any, head: Any, tail: Any) -> Text:
    """Entities are [start, end) characters of a string, or [first, last] tokens of a list."""
    if isinstance(cell, list):
        tokens = [string_of(token) for token in cell]
        return Text(" ".join(tokens), _token_span(tokens, head), _token_span(tokens, tail))
    text = string_of(cell)
    return Text(text, _span(text, head), _span(text, tail)) if text.strip() else Text("")


def _span(text: str, offsets: Any) -> Span:
    start, end = _pair(offsets)
    if not 0 <= start < end <= len(text):
        raise ValueError(
            f"the entity [{start}, {end}] is not within the text's {len(text)} characters. "
            "Count from 0, and end one past the last character."
        )
    return start, end


def _token_span(tokens: Sequence[str], positions: Any) -> Span:
    first, last = _pair(positions)
    if not 0 <= first <= last < len(tokens):
        raise ValueError(
            f"the entity [{first}, {last}] is not within the text's {len(tokens)} tokens. "
            "Give its first and last token, counting from 0."
        )
    start = sum(len(token) + 1 for token in tokens[:first])
    return start, start + len(" ".join(tokens[first : last + 1]))


def _pair(cells: Any) -> Span:
    try:
        start, end = map(float, cells)
    except (TypeError, ValueError, OverflowError):
        start = end = math.nan
    if not (start.is_integer() and end.is_integer()):
        raise ValueError(f"the head and the tail each need two whole numbers, not {cells!r}.")
    return int(start), int(end)
