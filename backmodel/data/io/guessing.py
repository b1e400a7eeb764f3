"""Guesses at a table's header and columns, for a person who will see them and can change them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from backmodel.data.io.columns import ReadOptions, recognised, usual_columns
from backmodel.data.io.files import File
from backmodel.data.io.formats import open_table
from backmodel.data.io.table import Table
from backmodel.errors import DataError
from backmodel.phrases import tidy


def has_header(file: File, options: ReadOptions, *, labelled: bool, usually: bool) -> bool:
    """`usually` is the answer when neither the first row's words nor its repeats tell."""
    try:
        table = open_guessing(file, replace(options, header=True), labelled=labelled)
    except DataError:
        return usually
    known = recognised(table.columns, options)
    if known == 2:
        return True
    if any(cells.get(name) == name for cells in table.top for name in table.columns):
        return False
    # One known word further down is likelier a label, such as "question", than a header.
    return usually or (known == 1 and not table.notes)


def is_label_guessed(table: Table, options: ReadOptions, texts: Sequence[str]) -> bool:
    """Whether several columns could be the label, and neither a name nor the user says which."""
    others = [column for column in table.columns if column not in texts]
    return not (options.label_column or table.label) and len(usual_columns(others)[1] or others) > 1


def open_guessing(file: File, options: ReadOptions, *, labelled: bool) -> Table:
    """As `open_table`, but a header with no known word in it is the first full row."""
    with suppress(DataError):
        table = open_table(file, options, labelled=labelled)
        if not table.header or recognised(table.columns, options):
            return table
    bare = open_table(file, replace(options, header=False), labelled=labelled)
    rows = ([tidy(str(cell)) for cell in cells.values() if cell] for cells in bare.top)
    names = next((row for row in rows if len(row) >= min(2, len(bare.columns))), [])
    return open_table(file, replace(options, text_columns=names[:1]), labelled=labelled)


def with_columns(table: Table, options: ReadOptions, *, labelled: bool) -> ReadOptions:
    """Name the columns that `options` does not. Failing a usual name, texts are the cells with
    the most letters, and labels are the ones that repeat most."""
    if table.header is False and len(table.columns) <= 1 + labelled:
        return options
    top, (usual_texts, usual_labels) = table.top, usual_columns(table.columns)
    texts = options.text_columns or ([table.text] if table.text else [])
    label = options.label_column or table.label

    def cells(column: str) -> list[str]:
        return [str(row[column]) for row in top if row.get(column) not in (None, "")]

    def free(*choices: Sequence[str]) -> list[str]:
        found = ([it for it in choice if it not in (*texts, label)] for choice in choices)
        return next(filter(None, found), [*table.columns])

    def letters(column: str) -> int:
        return sum(it.isalpha() or it.isspace() for cell in cells(column) for it in cell[:1000])

    if not texts:
        others = [column for column in table.columns if column not in usual_labels]
        texts = [max(free(usual_texts, others), key=letters)]
    if labelled and not label:
        candidates = free(usual_labels, table.columns)
        label = min(candidates, key=lambda it: (len(set(cells(it))) < 2, len(set(cells(it)))))
    return replace(options, text_columns=texts, label_column=label)
