"""Taking a customer's words out of a task's past."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from backmodel.errors import InputError
from backmodel.phrases import plain, tidy
from backmodel.tasks.changes import Changes
from backmodel.tasks.database import chunks
from backmodel.tasks.records import TaskHead
from backmodel.tasks.schema import encoders, encodings, labels, revisions, tag_moves, texts, unsure
from backmodel.tasks.texts import from_json

MARK = "[erased]"


class Erasure:
    """What erasing `words` would do to a task. Nothing changes before `carry_out`.

    Texts that are one of the words, or with `containing` have one anywhere, are deleted. Notes and
    labels stay, with MARK in place of the words and of those texts. Programs depend on the names
    of today's labels, so those are only listed, as `names_in_use`.
    """

    def __init__(
        self, db: sa.Connection, head: TaskHead, words: Sequence[str], *, containing: bool
    ) -> None:
        self._db, self._task, self._containing = db, head.id, containing
        self._words, self._wanted = words, {_plain(each) for each in words}
        if "" in self._wanted:
            raise InputError("text", "it is blank, and would match everything. Give some words.")
        self._statements: list[sa.Executable] = []
        self._redacted: set[str] = set()
        self.names_in_use: list[str] = []

        self._erased = {text: _plain(text) for text in self._plan_texts()}
        self._plan_history(self._plan_labels())
        self.changes = Changes(erased=len(self._erased), redacted=len(self._redacted))

    def carry_out(self) -> Changes:
        for statement in self._statements:
            self._db.execute(statement)
        if self._statements:
            self._delete_encodings()
        return self.changes

    def _matches(self, text: str) -> bool:
        seen = _plain(text)
        return any(it in seen for it in self._wanted) if self._containing else seen in self._wanted

    def _redact(self, text: str | None) -> str | None:
        seen = _plain(text or "")
        if text is None or not any(it in seen for it in self._wanted):
            return text
        # A quoted text is not looked for inside a longer word, as "hi" is in "shipping".
        quoted = [it for it, folded in self._erased.items() if folded in seen]
        patterns = [rf"(?<![a-z0-9])(?:{_any_of(quoted)})(?![a-z0-9])"] if quoted else []
        patterns += [_any_of(self._words)] if self._containing else []
        rest, found = re.subn("|".join(patterns) or "(?!)", MARK, tidy(text), flags=re.IGNORECASE)
        # It may be one of the words, or match only once it is folded, as "ß" does "SS".
        if any(self._matches(it) for it in rest.split(MARK)):
            rest, found = MARK, 1
        if not found or rest == text:
            return text
        self._redacted.add(text)
        return rest

    def _plan_texts(self) -> set[str]:
        erased: set[str] = set()
        for table in (texts, unsure):  # Their rows and teachers' answers go with the texts.
            query = sa.select(table.c.id, table.c.text).where(table.c.task == self._task)
            rows = ((row, from_json(value).text) for row, value in self._db.execute(query))
            found = {row: text for row, text in rows if self._matches(text)}
            self._statements += [table.delete().where(table.c.id.in_(it)) for it in chunks(found)]
            erased.update(found.values())
        return erased

    def _plan_labels(self) -> dict[str, str]:
        """Gives what takes the place of former names. Each gets its own, so that none merge."""
        rows = self._db.execute(labels.select().where(labels.c.task == self._task)).all()
        names = {it.label["name"]: it.id for it in rows if self._matches(it.label["name"])}
        self.names_in_use = sorted(
            names.keys() & {it.label["name"] for it in rows if not it.removed}
        )
        former = {it: f"[erased {names[it]}]" for it in names.keys() - self.names_in_use}
        self._redacted.update(former)
        for row in rows:
            label = row.label | {
                "name": former.get(row.label["name"], row.label["name"]),
                "description": self._redact(row.label["description"]),
                "related": [it for it in row.label["related"] if self._redact(it) == it],
            }
            if label != row.label:
                self._statements.append(
                    labels.update().where(labels.c.id == row.id).values(label=label)
                )
        return former

    def _plan_history(self, former: dict[str, str]) -> None:
        its = revisions.c.task == self._task
        for row in self._db.execute(revisions.select().where(its)):
            note = self._redact(row.note)
            changes = {
                kind: _renamed(it, former) if kind.endswith("_labels") else it
                for kind, it in row.changes.items()
            }
            if (note, changes) != (row.note, row.changes):
                update = revisions.update().where(its, revisions.c.revision == row.revision)
                self._statements.append(update.values(note=note, changes=changes))
        for row in self._db.execute(tag_moves.select().where(tag_moves.c.task == self._task)):
            if (note := self._redact(row.note)) != row.note:
                update = tag_moves.update().where(tag_moves.c.id == row.id)
                self._statements.append(update.values(note=note))

    def _delete_encodings(self) -> None:
        """All but those of the texts that are left, since a cleaned text has another digest."""
        task = self._task
        its = encodings.c.encoder.in_(sa.select(encoders.c.id).where(encoders.c.task == task))
        left = sa.exists().where(texts.c.task == task, texts.c.digest == encodings.c.digest)
        self._db.execute(encodings.delete().where(its, ~left))


def _plain(text: str) -> str:
    return plain(tidy(text))


def _any_of(phrases: Iterable[str]) -> str:
    """A pattern for them in any spacing, which tries the longest first."""
    ordered = sorted(map(tidy, phrases), key=len, reverse=True)
    return "|".join(r"\s+".join(map(re.escape, it.split())) for it in ordered)


def _renamed(change: Any, names: dict[str, str]) -> Any:
    """A field of stored `Changes`: a list of names, or a mapping of them."""
    if isinstance(change, dict):
        return {names.get(old, old): names.get(new, new) for old, new in change.items()}
    return [names.get(it, it) for it in change]
