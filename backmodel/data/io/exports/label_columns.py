"""Labels that take more than their own column to read."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from backmodel.data.io.cells import labels_of
from backmodel.data.io.columns import SPAN_COLUMNS, ReadOptions, label_column, usual_columns
from backmodel.data.io.table import Cells, Table
from backmodel.phrases import folded, listed

_MARKS = {
    **dict.fromkeys(("true", "yes", "y", "x", "✓"), "yes"),
    **dict.fromkeys(("false", "no", "n"), "no"),
    **dict.fromkeys(("", "nan"), ""),
}
_NOT_A_LABEL = re.compile(r"id|idx|index|.*[ _]id|unnamed: \d+|column \d+|__index_level_\d+__")
_ABOUT_LABELS = re.compile("label|category|intent|class", re.IGNORECASE)
_PREFIX = re.compile(r"^(labels?|category|class|intent|tags?|cats)[_.:](?=.)", re.IGNORECASE)
_UNLABELLED = "-1"  # in Hugging Face's data sets


def column_a_label(table: Table, options: ReadOptions) -> Table | None:
    """With no column of labels, columns of ones and zeros each stand for the label in its name."""
    texts, labels = usual_columns(table.columns)
    texts = list(options.text_columns) or texts
    if labels or table.label or table.header is False or not texts:
        return None
    if options.label_column not in (None, "label"):
        return None
    others = [it for it in table.columns if it not in (*texts, *SPAN_COLUMNS)]
    names = {it: _PREFIX.sub("", it) for it in _of_marks(table, others)}
    rest = [column for column in others if column not in names]
    if len(names) < 2 or any(map(_ABOUT_LABELS.search, rest)):
        return None

    def gathered(cells: Cells) -> Iterator[Cells]:
        marks = {column: _mark(cells.get(column)) for column in names}
        for column in (column for column in names if marks[column] not in ("", "yes", "no")):
            raise ValueError(
                f"the column {column!r} is for a label, and has {listed([str(cells[column])])}. "
                "Write 1 or 0, or choose a column of labels with --label-column."
            )
        chosen = [names[column] for column in names if marks[column] == "yes"]
        yield {**cells, "label": chosen if any(marks.values()) else None}

    note = f"{table.name}: read the columns {listed(list(names))} as one label each"
    note += f", and not {listed(rest)}. --label-column chooses another." if rest else "."
    columns = [*(column for column in table.columns if column not in names), "label"]
    return replace(table.mapped(gathered), columns=columns, notes=[*table.notes, note])


def _of_marks(table: Table, columns: Sequence[str]) -> list[str]:
    """Those that are mostly yes or no. One with any other number is a count or a score."""
    found = {it: Counter[str]() for it in columns if not _NOT_A_LABEL.fullmatch(it.lower())}
    for _, cells in table.rows() if len(found) > 1 else ():
        for column, marks in found.items():
            marks[_mark(cells.get(column))] += 1
    return [it for it, n in found.items() if n["yes"] + n["no"] > n["other"] and not n["number"]]


def _mark(cell: Any) -> str:
    """`yes`, `no`, another `number`, anything `other`, or blank."""
    word = "" if cell is None else str(cell).strip().lower()
    if word in _MARKS:
        return _MARKS[word]
    try:
        return {1.0: "yes", 0.0: "no"}.get(float(word), "number")
    except ValueError:
        return "other"


def class_names(table: Table, options: ReadOptions) -> Table | None:
    """Numbered classes get their names, from Parquet's metadata or a column like `label_text`."""
    if options.numbered or not (column := label_column(table, options)):
        return None
    if names := table.class_names.get(column):
        by_number = {str(number): name for number, name in enumerate(names)} | {_UNLABELLED: ""}

        def named(cells: Cells) -> Iterator[Cells]:
            cell = cells.get(column)
            found = [by_number.get(it, it) for it in labels_of(cell)]
            yield {**cells, column: found if isinstance(cell, list) else "".join(found)}

        return table.mapped(named)
    wanted = [f"{stem}{end}" for stem in (folded(column), "label") for end in ("text", "name")]
    spelt = [it for it in table.columns if it != column and folded(it).removesuffix("s") in wanted]
    if spelt and not options.label_column and _is_numbered(table, column):
        return None if _is_numbered(table, spelt[0]) else replace(table, label=spelt[0])
    return None


def _is_numbered(table: Table, column: str) -> bool:
    return not any(re.search(r"[^\W\d]", str(cells.get(column) or "")) for cells in table.top)
