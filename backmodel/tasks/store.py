"""Reading and editing stored tasks. Every edit is one transaction, and makes one revision."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa

from backmodel import limits
from backmodel.errors import InputError
from backmodel.phrases import listed, tidy
from backmodel.records import Example, Label
from backmodel.tasks.database import Database, locate
from backmodel.tasks.draft import Draft, labels_at
from backmodel.tasks.erasure import Erasure
from backmodel.tasks.errors import ConflictError, NoSuchTaskError
from backmodel.tasks.records import (
    Address,
    Changes,
    Content,
    Edit,
    Edited,
    Head,
    Remains,
    Revision,
    Terms,
    digest,
    from_json,
    is_name,
)
from backmodel.tasks.schema import examples, held, revisions, tasks, texts

_NO_TERMS = Terms()


class TaskStore:
    """Threads and processes may share a store. Any method may raise `StoreError`."""

    def __init__(self, uri: str | None = None, home: str | Path | None = None) -> None:
        self.database = Database(locate(uri, home))

    def heads(self) -> list[Head]:
        if self.database.is_blank:
            return []
        with self.database.reading() as db:
            return sorted(
                (Head(*row) for row in db.execute(tasks.select())), key=lambda it: it.name
            )

    def head(self, name: str) -> Head:
        self._require_any(name)
        with self.database.reading() as db:
            return _require(db, name)

    def read(self, address: Address) -> Content:
        """Labels are in the order of their names, and examples in the order they first came."""
        self._require_any(address.name)
        with self.database.reading() as db:
            head = _require(db, *address)
            revision = address.revision or head.revision
            labels = labels_at(db, head.id, revision)
            query = sa.select(texts.c.text, examples.c.key).join_from(examples, texts)
            query = query.where(held(examples, head.id, revision))
            rows = db.execute(query.order_by(examples.c.text, examples.c.key)).all()
        found = dict.fromkeys(Example(from_json(text), labels[key].name) for text, key in rows)
        named = sorted(set(labels.values()), key=lambda label: label.name)
        return Content(head, revision, named, list(found))

    def history(self, name: str, offset: int = 0, limit: int | None = None) -> list[Revision]:
        """The newest first."""
        self._require_any(name)
        with self.database.reading() as db:
            query = revisions.select().where(revisions.c.task == _require(db, name).id)
            rows = db.execute(
                query.order_by(revisions.c.revision.desc()).slice(offset, offset + (limit or 2**31))
            )
            return [
                Revision(
                    number,
                    time.replace(tzinfo=UTC),
                    note,
                    it := Changes(**changes),
                    str(it),
                    *sizes,
                )
                for _, number, time, note, changes, *sizes, _ in rows
            ]

    def edit(
        self, name: str, edit: Edit, terms: Terms = _NO_TERMS, *, create: bool = False
    ) -> Edited:
        if terms.if_revision is None and terms.request is None and (reused := edit.reused_names()):
            raise InputError(
                "rename",
                f"this edit renames {listed(reused)} and gives the same name to another label, so "
                "a retry would rename that one too. Send `if_revision`, or the header "
                "`Idempotency-Key`.",
            )
        return self._revise(name, lambda draft: draft.apply(edit), terms, create=create)

    def put(
        self,
        name: str,
        new_examples: Sequence[Example],
        new_labels: Sequence[Label] = (),
        terms: Terms = _NO_TERMS,
    ) -> Edited:
        """Make a task, or replace all that one holds. Its history is kept."""
        return self._revise(
            name, lambda it: it.replace(new_examples, new_labels), terms, create=True
        )

    def roll_back(self, name: str, revision: int, terms: Terms = _NO_TERMS) -> Edited:
        """Make a new revision with that one's content."""
        return self._revise(name, lambda it: it.restore(revision), terms, restored=revision)

    def erase(self, name: str, words: Sequence[str], *, containing: bool = False) -> Edited:
        """Take words out of every revision, for good. They may differ in case and spacing."""
        self._require_any(name)
        with self.database.writing(name) as db:
            head = _require(db, name)
            changes = Erasure(db, head, words, containing=containing).carry_out()
            if changes != Changes():
                _, after = Draft(db, head).finish()
                head = after._replace(epoch=_epoch())
                _record(db, head, changes, _NO_TERMS)
        self.database.compact()
        return Edited(name, head.revision, changes)

    def remains(self, name: str, words: Sequence[str], *, containing: bool = False) -> Remains:
        """Where `erase` with these arguments does not reach."""
        remains = Remains([], [])
        for head in self.heads():
            with self.database.reading() as db:
                erasure = Erasure(db, head, words, containing=containing)
            if head.name == name:
                remains.labels.extend(erasure.names_in_use)
            elif erasure.changes != Changes() or erasure.names_in_use:
                remains.tasks.append(head.name)
        return remains

    def delete(self, name: str) -> None:
        """Remove a task with its history, for good."""
        self._require_any(name)
        with self.database.writing(name) as db:
            db.execute(tasks.delete().where(tasks.c.id == _require(db, name).id))
        self.database.compact()

    def _require_any(self, name: str) -> None:
        if self.database.is_blank:
            raise _no_task(name)

    def _revise(
        self,
        name: str,
        change: Callable[[Draft], None],
        terms: Terms,
        *,
        create: bool = False,
        restored: int | None = None,
    ) -> Edited:
        if len(terms.note or "") > limits.MAX_NOTE:
            raise InputError("note", f"it has over {limits.MAX_NOTE:,} characters. Shorten it.")
        if not create:
            self._require_any(name)
        with self.database.writing(name) as db:
            is_new = create and find(db, name) is None
            head = self._create(db, name) if is_new else _require(db, name, restored)
            if earlier := _made_by(db, head, terms.request):
                return earlier
            _require_revision(head, terms.if_revision)
            change(draft := Draft(db, head))
            if draft.is_empty and not (is_new or restored):
                return Edited(name, head.revision, Changes())
            changes, after = draft.finish()
            _require_room(db, head, after)
            return _record(db, after, replace(changes, restored=restored), terms)

    def _create(self, db: sa.Connection, name: str) -> Head:
        if not is_name(name):
            raise InputError(
                "name",
                f"{name[:80]!r} cannot name a task. Use up to 64 letters, digits, underscores, "
                "dashes and dots, and start with a letter or a digit.",
            )
        if name != tidy(name):  # It would be a second task that looks like the first.
            problem = f"its accents are characters of their own. Write it as {tidy(name)!r}."
            raise InputError("name", problem)
        self.database.lock(db, "the number of tasks")
        if (db.scalar(sa.select(sa.func.count(tasks.c.id))) or 0) >= limits.MAX_TASKS.value:
            raise limits.MAX_TASKS.error("The store would have")
        db.execute(
            tasks.insert().values(name=name, epoch=_epoch(), revision=0, labels=0, examples=0)
        )
        return _require(db, name)


def find(db: sa.Connection, name: str) -> Head | None:
    if not is_name(name):
        return None
    row = db.execute(tasks.select().where(tasks.c.name == name)).first()
    return Head(*row) if row else None


def require_within(head: Head, revision: int | None) -> None:
    if revision is not None and not 1 <= revision <= head.revision:
        raise NoSuchTaskError(
            f"Task {head.name!r} has no revision {revision}. Give one from 1 to {head.revision}."
        )


def _require(db: sa.Connection, name: str, revision: int | None = None) -> Head:
    if not (head := find(db, name)):
        raise _no_task(name)
    require_within(head, revision)
    return head


def _no_task(name: str) -> NoSuchTaskError:
    return NoSuchTaskError(
        f"The store has no task {name[:80]!r}. `backmodel task list` shows those that it has, and "
        "`backmodel task import` makes one."
    )


def _require_revision(head: Head, expected: int | None) -> None:
    if expected in (None, head.revision):
        return
    if not head.revision:
        problem = "does not exist. To make it, leave out `if_revision`."
    elif not expected:
        problem = f"exists. To replace it, give its revision, {head.revision}, as `if_revision`."
    else:
        problem = (
            f"is at revision {head.revision}, not {expected}. Read it again, and then edit it."
        )
    raise ConflictError(f"Task {head.name!r} {problem}")


def _require_room(db: sa.Connection, before: Head, after: Head) -> None:
    """A task that is over a limit which has since been lowered can still be made smaller."""
    rows = db.scalar(sa.select(sa.func.count()).where(examples.c.task == after.id)) or 0
    for limit, size in (
        (limits.MAX_TASK_LABELS, after.labels * (after.labels > before.labels)),
        (limits.MAX_TASK_EXAMPLES, after.examples * (after.examples > before.examples)),
        (limits.MAX_REVISIONS, after.revision),
        (limits.MAX_HISTORY, rows),
    ):
        if size > limit.value:
            raise limit.error(f"Task {after.name!r} would have")


def _made_by(db: sa.Connection, head: Head, request: str | None) -> Edited | None:
    if request is None:
        return None
    query = sa.select(revisions.c.revision).where(revisions.c.task == head.id)
    revision = db.scalar(query.where(revisions.c.request == digest(request)))
    return Edited(head.name, revision, Changes()) if revision else None


def _record(db: sa.Connection, head: Head, changes: Changes, terms: Terms) -> Edited:
    sizes = {"revision": head.revision, "labels": head.labels, "examples": head.examples}
    db.execute(tasks.update().where(tasks.c.id == head.id).values(epoch=head.epoch, **sizes))
    db.execute(
        revisions.insert().values(
            task=head.id,
            time=datetime.now(UTC).replace(tzinfo=None),
            note=terms.note,
            changes={key: value for key, value in asdict(changes).items() if value},
            request=None if terms.request is None else digest(terms.request),
            **sizes,
        )
    )
    return Edited(head.name, head.revision, changes)


def _epoch() -> str:
    return uuid.uuid4().hex
