"""Conversations, as in files for fine-tuning a chat model: the user's words, and the answer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from backmodel.data.io.cells import words_in
from backmodel.data.io.columns import ReadOptions, label_column, usual_columns
from backmodel.data.io.table import Cells, Table, distinct

_USERS = ("user", "human")
_ASSISTANTS = ("assistant", "gpt", "model")


def is_chat(cell: Any) -> bool:
    return isinstance(cell, list) and any(_role(turn) in _USERS for turn in cell)


def conversations(table: Table, options: ReadOptions) -> Table | None:
    """The user's turns are the text. The closing answer is the label, unless a column has that."""
    if table.header is not None or options.text_columns or usual_columns(table.columns)[0]:
        return None
    chats = list({name for cells in table.top for name, cell in cells.items() if is_chat(cell)})
    if len(chats) != 1:
        return None
    text, answer = distinct([*table.columns, "text", "label"])[-2:]
    label = label_column(table, options) or answer

    def flat(cells: Cells) -> Iterator[Cells]:
        turns = cell if isinstance(cell := cells.get(chats[0]), list) else []
        said = [words_in(turn) for turn in turns if _role(turn) in _USERS]
        added = {text: "\n".join(it for it in said if isinstance(it, str))}
        if label == answer and turns and _role(turns[-1]) in _ASSISTANTS:
            added[answer] = it if isinstance(it := words_in(turns[-1]), str) else ""
        yield {**cells, **added}

    mapped = replace(table.mapped(flat), columns=[*table.columns, text], text=text)
    if label == answer and any(answer in cells for cells in mapped.top):
        return replace(mapped, columns=[*mapped.columns, answer], label=answer)
    return mapped


def _role(turn: Any) -> str:
    return str(turn.get("role") or turn.get("from")).lower() if isinstance(turn, dict) else ""
