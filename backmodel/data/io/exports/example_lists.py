"""One record a label, with a list of its examples, as chatbot builders keep their intents."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from backmodel.data.io.cells import words_in
from backmodel.data.io.columns import ReadOptions, label_column, usual_columns
from backmodel.data.io.table import Cells, Table
from backmodel.phrases import folded

_LISTS = ("examples", "patterns", "samples", "phrases", "utterances")
_NAMES = ("displayname", "name", "intentname")  # Beside the first, the second is an id.
_MIN_PHRASES = 0.25  # the share of items with several words, which a list of tokens never has


def example_columns(names: Sequence[str]) -> list[str]:
    """Those that are named as a list of examples is, such as `sampleUtterances`."""
    return [name for name in names if folded(name).endswith(_LISTS)]


def one_row_each(table: Table, options: ReadOptions) -> Table | None:
    if table.header is not None or len(options.text_columns) > 1:  # A grid's cells hold no lists.
        return None
    named = example_columns(table.columns)
    texts = usual_columns(table.columns)[0]
    names = (column for name in _NAMES for column in table.columns if folded(column) == name)
    label = label_column(table, options) or next(names, None)
    # Beside such a list, a `description` is the label's. A `text` is a row's own.
    own = [column for column in texts if folded(column) != "description"]
    column = next(iter(options.text_columns or own or named), None)
    if not (column and label and _holds_examples(table, column, label)):
        return None

    def rows(cells: Cells) -> Iterator[Cells]:
        items = cells.get(column)
        for item in items if isinstance(items, list) and items else [items]:
            yield {**cells, column: words_in(item)}

    types = {name: kind for name, kind in table.types.items() if name != column}
    return replace(table.mapped(rows), text=column, label=label, types=types)


def _holds_examples(table: Table, column: str, label: str) -> bool:
    """A list may also be one text's tokens, or its sentences, whose labels would repeat."""
    lists = [cells[column] for cells in table.top if isinstance(cells.get(column), list)]
    texts = [text for items in lists for text in map(words_in, items) if isinstance(text, str)]
    if not texts or folded(column) in ("examples", "patterns"):
        return bool(texts)
    labels = [str(cells.get(label)) for cells in table.top]
    are_phrases = fmean(len(text.split()) > 1 for text in texts) > _MIN_PHRASES
    return len(set(labels)) == len(labels) and (are_phrases or bool(example_columns([column])))
