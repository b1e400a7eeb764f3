"""Finding the columns that hold texts, labels, splits and entities."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from backmodel.data.io.table import Table
from backmodel.errors import DataError, SettingsError
from backmodel.phrases import folded, listed

SPAN_COLUMNS = ("head_start", "head_end", "tail_start", "tail_end")
NO_LABEL_MARK = "[no label]"  # in an export. A blank cell is one that nobody has filled in.


class ColumnError(DataError):
    """A column that is needed is missing, or could be any of several."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(f"{problem} {remedy}".strip())
        self.problem = problem


@dataclass(frozen=True)
class ReadOptions:
    """What a file does not say about itself.

    Attributes:
        text_columns: Joined by line feeds, in this order. By default, the one with a usual name.
        label_column: By default, the one with a usual name.
        encoding: Of text files. None is UTF-8, with or without a byte-order mark.
        clean: Whether a corpus loses its HTML, quoted replies and shared footers as it is loaded.
        tasks_uri: The store that `task:NAME` is read from, if not the usual one.
        header: Whether a CSV file or a sheet names its columns. If not, they go by their numbers,
            and by default the first is the text and the second is the label.
        tag_separator: What joins several labels in one cell.
        none_label: What marks a row that belongs to no class, as `NO_LABEL_MARK` always does.
        numbered: Whether numbered classes stay so, even if the file also has their names.
        sheet_rows: Whether a CSV file's rows are counted as a spreadsheet shows them, not by line.
    """

    text_columns: Sequence[str] = ()
    label_column: str | None = None
    encoding: str | None = None
    clean: bool = False
    tasks_uri: str | None = field(default=None, repr=False)
    header: bool = True
    tag_separator: str | None = None
    none_label: str | None = None
    numbered: bool = False
    sheet_rows: bool = False

    def __post_init__(self) -> None:
        if self.tag_separator == "":
            raise SettingsError("--tag-separator is blank. Put it in quotes, as in '#'.")
        if self.encoding is None:
            return
        try:
            "".encode(self.encoding)
        except (LookupError, UnicodeError):
            raise SettingsError(
                f"--encoding {self.encoding} is unknown. Try utf-8, utf-16, cp1252 or shift-jis."
            ) from None
        if codecs.lookup(self.encoding).name == "utf-8":
            object.__setattr__(self, "encoding", None)


class _Role(NamedTuple):
    """The names that a kind of column goes by. `unusual` counts only when no `usual` is there."""

    noun: str
    usual: tuple[str, ...]
    unusual: tuple[str, ...]


_TEXT = _Role(
    "text",
    ("text", "sentence", "utterance", "headline"),
    (
        *("texts", "raw", "tokens", "message", "body", "content", "document", "query"),
        *("question", "title", "subject", "description", "comment", "review", "tweet"),
    ),
)
_LABEL = _Role(
    "label",
    ("label", "category", "intent", "class"),
    ("labels", "labelname", "labeltext", "topic", "tag", "target", "relation", "sentiment"),
)


@dataclass(frozen=True)
class Columns:
    """A table's own names for the columns that matter. `spans` is empty, or names all four."""

    texts: tuple[str, ...]
    label: str | None
    split: str | None
    partition: str | None
    spans: tuple[str, ...]


def find_columns(table: Table, options: ReadOptions, *, labelled: bool = True) -> Columns:
    if not table.columns:
        raise DataError(f"{table.name} is empty. Check that it was saved or exported in full.")
    if table.header is False:
        options = _by_number(table, options)
    named = tuple(_choose(table, _TEXT, name) for name in options.text_columns)
    texts = named or (_choose(table, _TEXT, table.text),)
    label = _choose(table, _LABEL, options.label_column or table.label) if labelled else None
    if label in texts:
        raise ColumnError(
            f"{table.name}: {label!r} cannot be both the text and the label.",
            "Change --text-column or --label-column.",
        )
    others = {_key(column): column for column in table.columns if column not in (*texts, label)}
    spans = tuple(others[_key(name)] for name in SPAN_COLUMNS if _key(name) in others)
    if spans and (len(spans) < len(SPAN_COLUMNS) or len(texts) > 1):
        raise ColumnError(
            f"{table.name}: entities need one text column and all of {listed(SPAN_COLUMNS)}. "
            f"Its columns are {listed(table.columns, 30)}."
        )
    return Columns(texts, label, others.get("split"), others.get("partition"), spans)


def label_column(table: Table, options: ReadOptions) -> str | None:
    """The column of labels that `find_columns` would choose, if it could."""
    asked = (_by_number(table, options) if table.header is False else options).label_column
    with suppress(ColumnError):
        return _choose(table, _LABEL, asked or table.label)
    return None


def recognised(names: Sequence[str], options: ReadOptions) -> int:
    """How many of a text column and a label column `names` would supply: 0, 1 or 2."""
    keys = set(map(_key, names))
    texts = options.text_columns or (*_TEXT.usual, *_TEXT.unusual)
    labels = [options.label_column] if options.label_column else (*_LABEL.usual, *_LABEL.unusual)
    return sum(not keys.isdisjoint(map(_key, wanted)) for wanted in (texts, labels))


def is_main_text(name: str, options: ReadOptions) -> bool:
    """Whether `name` was asked for as the text, or is a first choice if none was."""
    return _key(name) in map(_key, options.text_columns or _TEXT.usual)


def usual_columns(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those of `names` that could be the text, and those that could be the label."""
    texts, labels = (_matching(names, role.usual, role.unusual) for role in (_TEXT, _LABEL))
    return texts, labels


def _by_number(table: Table, options: ReadOptions) -> ReadOptions:
    """What was not named is the first column that is still free."""
    label = options.label_column and _numbered(options.label_column)
    texts = [*map(_numbered, options.text_columns)]
    free = (column for column in table.columns if column not in (*texts, label))
    texts = texts or [next(free, "column 1")]
    return replace(options, text_columns=texts, label_column=label or next(free, "column 2"))


def _numbered(name: str) -> str:
    return f"column {name}" if name.isdecimal() else name


def _matching(names: Sequence[str], *choices: Sequence[str]) -> list[str]:
    """The names that have a key of the first choice that any has."""
    found = ([name for name in names if _key(name) in keys] for keys in choices)
    return next(filter(None, found), [])


def _choose(table: Table, role: _Role, asked: str | None) -> str:
    if asked and asked in table.columns:
        return asked
    choices = [(_key(asked),)] if asked else [role.usual, role.unusual]
    matches = _matching(table.columns, *choices)
    if len(matches) == 1:
        return matches[0]
    if matches:
        problem = f"has more than one column that could be the {role.noun}: {listed(matches)}"
    else:
        problem = f"has no column {asked!r}" if asked else f"has no {role.noun} column"
    remedy = f"Choose with --{role.noun}-column."
    if table.header and recognised(table.columns, ReadOptions()) < 2 and not matches:
        remedy += " If its first row is not a header, give --no-header."
    columns = f"Its columns are {listed(table.columns, 30)}."
    raise ColumnError(f"{table.name} {problem}. {columns}", remedy)


def _key(name: str) -> str:
    """A repeated column has the key of the first, so that the choice is left to the user."""
    return folded(re.sub(r" \(\d+\)$", "", name))
