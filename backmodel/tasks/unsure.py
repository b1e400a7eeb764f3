"""The texts that a server was last unsure of, kept for review."""

from collections.abc import Sequence

import sqlalchemy as sa

from backmodel.records import Text
from backmodel.tasks.database import Database, chunks, insert
from backmodel.tasks.records import TaskHead
from backmodel.tasks.schema import examples, texts, unsure
from backmodel.tasks.store import find
from backmodel.tasks.texts import from_json, identity, to_json


def keep(database: Database, head: TaskHead, given: Sequence[Text], most: int) -> None:
    """Add `given`, and leave the task its newest `most`. A text that comes again is new again."""
    new = {identity(text): text for text in given[-most:]}
    its = unsure.c.task == head.id
    with database.writing(head.name) as db:
        now = find(db, head.name)
        if not now or now.epoch != head.epoch:  # One of them may just have been erased.
            return
        for chunk in chunks(new):
            db.execute(unsure.delete().where(its, unsure.c.digest.in_(chunk)))
        rows = ({"task": head.id, "digest": key, "text": to_json(it)} for key, it in new.items())
        insert(db, unsure, rows)
        newest = sa.select(unsure.c.id).where(its).order_by(unsure.c.id.desc())
        if (first_to_go := db.scalar(newest.offset(most).limit(1))) is not None:
            db.execute(unsure.delete().where(its, unsure.c.id <= first_to_go))


def kept(database: Database, head: TaskHead, most: int) -> list[Text]:
    """Those that are not examples or tests now, the newest first."""
    same = (texts.c.task == head.id) & (texts.c.digest == unsure.c.digest)
    is_held = (examples.c.text == texts.c.id) & examples.c.removed.is_(None)
    is_labelled = sa.exists().where(same, is_held, examples.c.kind != "unlabelled")
    query = sa.select(unsure.c.text).where(unsure.c.task == head.id, ~is_labelled)
    with database.reading() as db:
        return list(map(from_json, db.scalars(query.order_by(unsure.c.id.desc()).limit(most))))
