"""All of a task's rows, taken from one store and put into another. Encodings are only a cache."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from backmodel.tasks.database import insert
from backmodel.tasks.schema import answers, examples, labels, revisions, tag_moves, texts, unsure

Dump = Mapping[sa.Table, Sequence[sa.Row[Any]]]


def dump(db: sa.Connection, task: int) -> Dump:
    return {
        it: db.execute(it.select().where(it.c.task == task).order_by(*it.primary_key)).all()
        for it in (texts, examples, answers, labels, revisions, tag_moves, unsure)
    }


def load(db: sa.Connection, task: int, dumped: Dump) -> None:
    """The rows get new ids, in their old order."""
    new_ids: dict[int, int] = {}

    def moved(table: sa.Table, row: sa.Row[Any]) -> dict[str, Any]:
        values = {key: it for key, it in row._asdict().items() if key != "id"} | {"task": task}
        return values | {"text": new_ids[row.text]} if table in (examples, answers) else values

    for table, rows in dumped.items():
        insert(db, table, (moved(table, row) for row in rows))
        if table is texts:
            found = db.execute(sa.select(texts.c.digest, texts.c.id).where(texts.c.task == task))
            by_digest = {it.digest: it.id for it in found}
            new_ids.update((row.id, by_digest[row.digest]) for row in rows)
