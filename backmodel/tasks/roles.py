"""What each text is to a task, and writing a revision's changes to that."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from backmodel import limits
from backmodel.records import Label, Text
from backmodel.tasks.changes import Changes
from backmodel.tasks.database import chunks, insert
from backmodel.tasks.reading import text_ids
from backmodel.tasks.records import Kind, TaskHead
from backmodel.tasks.schema import NO_KEY, examples, held, texts, unsure
from backmodel.tasks.texts import from_json, identity, to_json


class Role(NamedTuple):
    kind: Kind
    keys: frozenset[int] = frozenset()  # of its labels
    teacher: str | None = None

    @property
    def rank(self) -> int:
        return {"unlabelled": 0, "examples": 1 if self.teacher else 2, "tests": 3}[self.kind]


UNLABELLED = Role("unlabelled")


class Roles:
    """The roles of the texts that an edit touches, by id. None is that of a text that has none.

    Attributes:
        before: As the task has them.
        now: As the edit has left them so far. Nothing is changed before `write`.
    """

    def __init__(self, db: sa.Connection, head: TaskHead) -> None:
        self._db, self._head = db, head
        self.before: dict[int, Role | None] = {}
        self.now: dict[int, Role | None] = {}
        self._is_rollback = False

    def touch(self, given: Sequence[Text], *, store: bool = False) -> dict[Text, int]:
        """Their ids. A text is stored once, however many revisions have it."""
        ids = text_ids(self._db, self._head.id, given)
        self._load(ids.values())
        if store and (missing := [text for text in given if text not in ids]):
            for text in missing:
                check_length(text.text, f"The text that starts {text.text[:30]!r}")
            new = {identity(text): to_json(text) for text in missing}
            rows = ({"task": self._head.id, "digest": d, "text": it} for d, it in new.items())
            insert(self._db, texts, rows)
            stored = text_ids(self._db, self._head.id, missing)
            for roles in (self.before, self.now):
                roles.update(dict.fromkeys(stored.values()))
            ids |= stored
        return ids

    def touch_where(self, *conditions: sa.ColumnElement[bool]) -> set[int]:
        """The ids of the texts that have such a row in the newest revision."""
        newest = held(examples, self._head.id, self._head.revision)
        found = set(self._db.scalars(sa.select(examples.c.text).where(newest, *conditions)))
        self._load(found)
        return found

    def restore(self, revision: int) -> None:
        self._is_rollback = True
        since = (examples.c.added > revision) | (examples.c.removed > revision)
        query = sa.select(examples.c.text).where(examples.c.task == self._head.id, since)
        self._load(changed := set(self._db.scalars(query)))
        self.now |= self._at(revision, changed)

    def changed_since(self, revision: int) -> Text | None:
        """One of the touched texts whose role an edit after `revision` has changed."""
        then = self._at(revision, self.before)
        first = next((it for it, role in self.before.items() if role != then[it]), None)
        if first is None:
            return None
        return from_json(self._db.scalar(sa.select(texts.c.text).where(texts.c.id == first)))

    def keep_alike(self, labels: Mapping[int, Label]) -> None:
        """Merged keys share a name, so to get another of them is no change."""

        def meaning(role: Role) -> object:
            return role.kind, role.teacher, {labels.get(key) for key in role.keys}

        for text, role in self.now.items():
            if role and (was := self.before[text]) and meaning(was) == meaning(role):
                self.now[text] = was

    def write(self) -> tuple[Counter[str], Counter[str]]:
        """Gives the counts of `Changes`, and how much each kind has grown."""
        counts, growth = Counter[str](), Counter[str]()
        changed = {text: role for text, role in self.now.items() if role != self.before[text]}
        for text, role in changed.items():
            was = self.before[text]
            if was and role and was.kind == role.kind:
                counts[Changes.counter("corrected", role.kind)] += 1
                continue
            if was:
                growth[was.kind] -= 1
                counts[Changes.counter("removed", was.kind)] += was != UNLABELLED or not role
            if role:
                growth[role.kind] += 1
                counts[Changes.counter("added", role.kind)] += 1

        task, number = self._head.id, self._head.revision + 1
        close = examples.update().where(examples.c.removed.is_(None)).values(removed=number)
        for chunk in chunks(text for text in changed if self.before[text]):
            self._db.execute(close.where(examples.c.text.in_(chunk)))
        common = {"task": task, "added": number}
        rows = (
            {"text": text, "key": key, "kind": role.kind, "teacher": role.teacher, **common}
            for text, role in changed.items()
            if role
            for key in role.keys or [NO_KEY]
        )
        insert(self._db, examples, rows)
        # A removed text must not come back for review, but one whose labelling is undone must.
        gone = [text for text, role in changed.items() if not (role or self._is_rollback)]
        for chunk in chunks(gone):
            digests = sa.select(texts.c.digest).where(texts.c.id.in_(chunk))
            self._db.execute(
                unsure.delete().where(unsure.c.task == task, unsure.c.digest.in_(digests))
            )
        return +counts, growth

    def _load(self, ids: Iterable[int]) -> None:
        found = self._at(self._head.revision, set(ids) - self.before.keys())
        self.before |= found
        self.now |= found

    def _at(self, revision: int, ids: Collection[int]) -> dict[int, Role | None]:
        # A text belongs to one task. Naming the task too would make SQLite scan all of its rows.
        still = examples.c.removed.is_(None) | (examples.c.removed > revision)
        query = examples.select().where(examples.c.added <= revision, still)
        roles: dict[int, Role | None] = dict.fromkeys(ids)
        for chunk in chunks(ids):
            for row in self._db.execute(query.where(examples.c.text.in_(chunk))):
                keys = (roles[row.text] or UNLABELLED).keys | {row.key} - {NO_KEY}
                roles[row.text] = Role(row.kind, keys, row.teacher)
        return roles


def check_length(words: str, subject: str) -> None:
    if len(words) > limits.MAX_TASK_CHARACTERS.value:
        raise limits.MAX_TASK_CHARACTERS.error(f"{subject} has")
