"""Other tools' shapes. Each is a mapping from a table, as its format gives it, to a plain one.

A mapping returns None for a table that is not of its shape.
"""

from backmodel.data.io.columns import ReadOptions
from backmodel.data.io.exports import chats, example_lists, label_cells, label_columns, tools
from backmodel.data.io.table import Table

_OF_TEXTS = (
    tools.label_studio,
    tools.spacy_corpus,
    chats.conversations,
    example_lists.one_row_each,
)
_OF_LABELS = (
    tools.prodigy,
    tools.spacy_cats,
    label_columns.column_a_label,
    label_cells.decoded,
    label_columns.class_names,
)


def plain_table(table: Table, options: ReadOptions, *, labelled: bool) -> Table:
    """Texts to classify keep every row and every cell, whatever those say of labels."""
    for mapping in _OF_TEXTS + _OF_LABELS * labelled:
        table = mapping(table, options) or table
    return table
