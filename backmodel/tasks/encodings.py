"""A task's encoded texts, kept so that a new replica need not encode them again."""

import logging
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from backmodel.records import Text
from backmodel.tasks.database import Database, chunks, insert
from backmodel.tasks.errors import StoreError
from backmodel.tasks.records import TaskHead
from backmodel.tasks.schema import encoders, encodings
from backmodel.tasks.store import find
from backmodel.tasks.texts import digest

logger = logging.getLogger(__name__)

MAX_ENCODERS = 3  # for each task: a champion, the one before it, and one on trial


class StoredEncodings:
    """Those by one `encoder`. This is only a cache, so it gives up at the store's first fault."""

    def __init__(self, database: Database, head: TaskHead, encoder: str) -> None:
        self._database, self._head, self._name = database, head, encoder
        self._its = (encoders.c.task == head.id) & (encoders.c.name == encoder)
        self._has_failed = False

    def load(self, texts: Sequence[Text]) -> dict[Text, bytes]:
        if self._has_failed:
            return {}
        by_digest = {digest(text): text for text in texts}
        try:
            with self._database.reading() as db:
                encoder = db.scalar(sa.select(encoders.c.id).where(self._its))
                query = sa.select(encodings.c.digest, encodings.c.value)
                query = query.where(encodings.c.encoder == encoder)
                return {
                    by_digest[key]: value
                    for chunk in chunks(by_digest)
                    for key, value in db.execute(query.where(encodings.c.digest.in_(chunk)))
                }
        except StoreError as error:
            self._give_up(error)
            return {}

    def save(self, values: Mapping[Text, bytes]) -> None:
        if self._has_failed:
            return
        try:
            with self._database.writing(self._head.name) as db:
                now = find(db, self._head.name)
                if now and now.epoch == self._head.epoch:  # Or one of them may have been erased.
                    self._save(db, {digest(text): value for text, value in values.items()})
        except StoreError as error:
            self._give_up(error)

    def _save(self, db: sa.Connection, values: Mapping[bytes, bytes]) -> None:
        encoder = db.scalar(sa.select(encoders.c.id).where(self._its)) or self._register(db)
        for chunk in chunks(values):
            query = sa.select(encodings.c.digest).where(encodings.c.encoder == encoder)
            new = set(chunk).difference(db.scalars(query.where(encodings.c.digest.in_(chunk))))
            rows = ({"encoder": encoder, "digest": key, "value": values[key]} for key in new)
            insert(db, encodings, rows)

    def _register(self, db: sa.Connection) -> int:
        task = self._head.id
        ids = db.scalars(sa.select(encoders.c.id).where(encoders.c.task == task))
        db.execute(encoders.delete().where(encoders.c.id.in_(sorted(ids)[: 1 - MAX_ENCODERS])))
        new = encoders.insert().values(task=task, name=self._name)
        return int(db.execute(new).inserted_primary_key[0])  # type: ignore[index]

    def _give_up(self, error: StoreError) -> None:
        self._has_failed = True
        logger.warning("Task %r is prepared without stored encodings. %s", self._head.name, error)
