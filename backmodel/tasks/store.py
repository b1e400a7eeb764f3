"""Reading and editing stored tasks. Every edit is one transaction, and makes one revision."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa

from backmodel import limits
from backmodel.errors import InputError
from backmodel.phrases import listed, tidy
from backmodel.records import Example, Label
from backmodel.tasks import copying, history, reading
from backmodel.tasks.changes import Changes, Edited, Remains, Revision, TagMove
from backmodel.tasks.database import Database, locate
from backmodel.tasks.draft import Draft
from backmodel.tasks.edits import Edit, EditTerms
from backmodel.tasks.erasure import Erasure
from backmodel.tasks.errors import ConflictError, NoSuchTaskError
from backmodel.tasks.records import KINDS, Address, Content, TaskHead, is_name
from backmodel.tasks.schema import examples, tasks

_NO_TERMS = EditTerms()


class TaskStore:
    """Threads and processes may share a store. Any method may raise `StoreError`."""

    def __init__(self, uri: str | None = None, home: str | Path | None = None) -> None:
        self.database = Database(locate(uri, home))

    def heads(self) -> list[TaskHead]:
        if self.database.is_blank:
            return []
        with self.database.reading() as db:
            return sorted(
                (TaskHead(*row) for row in db.execute(tasks.select())), key=lambda it: it.name
            )

    def head(self, name: str) -> TaskHead:
        self._require_any(name)
        with self.database.reading() as db:
            return _require(db, name)

    def read(
        self, address: Address, earlier: Content | None = None, *, unlabelled: bool = True
    ) -> Content:
        """Labels are in the order of their names, and texts in the order they first came.

        Of the unlabelled texts, only those that have changed since an `earlier` revision, which was
        read with them, are fetched. Without `unlabelled`, they are left out.
        """
        self._require_any(address.name)
        with self.database.reading() as db:
            head = _require(db, address.name)
            revision = head.resolve(address.revision)
            texts = reading.unlabelled_at(db, head, revision, earlier) if unlabelled else {}
            return reading.content_at(db, head, revision, texts)

    def history(self, name: str, offset: int = 0, limit: int | None = None) -> list[Revision]:
        """The newest first."""
        self._require_any(name)
        with self.database.reading() as db:
            return history.revisions_of(db, _require(db, name), offset, limit)

    def tag_moves(self, name: str, offset: int = 0, limit: int | None = None) -> list[TagMove]:
        """The newest first."""
        self._require_any(name)
        with self.database.reading() as db:
            return history.moves_of(db, _require(db, name), offset, limit)

    def edit(
        self, name: str, edit: Edit, terms: EditTerms = _NO_TERMS, *, create: bool = False
    ) -> Edited:
        if terms.if_revision is None and terms.request is None and (reused := edit.reused_names()):
            raise InputError(
                "rename",
                f"this edit renames {listed(reused)} and gives the same name to another label, so "
                "a retry would rename that one too. Send `if_revision`, or the header "
                "`Idempotency-Key`.",
            )
        return self._revise(name, edit, terms, create=create)

    def put(
        self,
        name: str,
        new_examples: Sequence[Example],
        new_labels: Sequence[Label] = (),
        terms: EditTerms = _NO_TERMS,
    ) -> Edited:
        """Make a task, or replace its labels and people's examples. Its history is kept."""
        return self.edit(name, Edit.replacing(new_examples, new_labels), terms, create=True)

    def roll_back(self, name: str, revision: int | str, terms: EditTerms = _NO_TERMS) -> Edited:
        """Make a new revision with that one's content. Tags stay where they are."""
        return self._revise(name, revision, terms)

    def copy(self, name: str, to: "TaskStore", new_name: str) -> TaskHead:
        """Make a task in a store, which may be this one, with all that `name` has and has had."""
        self._require_any(name)
        with self.database.reading() as db:
            head = _require(db, name)
            rows = copying.dump(db, head.id)
        with to.database.writing(new_name) as db:
            if find(db, new_name):
                raise ConflictError(
                    f"The store at {to.database.name} has a task {new_name!r} already. Give the "
                    "copy another name, or delete that one."
                )
            new = to._create(db, new_name)
            copying.load(db, new.id, rows)
            db.execute(
                tasks.update()
                .where(tasks.c.id == new.id)
                .values(head.summary() | {"name": new_name})
            )
            return _require(db, new_name)

    def erase(self, name: str, words: Sequence[str], *, containing: bool = False) -> Edited:
        """Take words out of every revision, for good. They may differ in case and spacing."""
        self._require_any(name)
        with self.database.writing(name) as db:
            head = _require(db, name)
            changes = Erasure(db, head, words, containing=containing).carry_out()
            if changes != Changes():
                settings = reading.settings_at(db, head.id, head.revision)
                head = reading.recounted(db, head)._replace(
                    epoch=_epoch(), revision=head.revision + 1
                )
                history.record(db, head, settings, changes, _NO_TERMS)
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
        self, name: str, change: Edit | int | str, terms: EditTerms, *, create: bool = False
    ) -> Edited:
        """`change` is an edit, or the revision to go back to."""
        if len(terms.note or "") > limits.MAX_NOTE:
            raise InputError("note", f"it has over {limits.MAX_NOTE:,} characters. Shorten it.")
        if not create:
            self._require_any(name)
        with self.database.writing(name) as db:
            is_new = create and find(db, name) is None
            head = self._create(db, name) if is_new else _require(db, name)
            if earlier := history.made_by(db, head, terms.request):
                return Edited(name, earlier, Changes())
            _require_revision(head, terms.if_revision)
            draft = Draft(db, head)
            if isinstance(change, Edit):
                _require_tags(head, change, terms.seen_tags)
                draft.apply(change)
            else:
                draft.restore(head.resolve(change))
            if terms.seen_revision is not None:
                draft.require_unchanged_since(head.resolve(terms.seen_revision))
            changes, after = draft.finish()
            if after.revision > head.revision:
                _require_room(db, head, after, changes)
                history.record(db, after, draft.settings, changes, terms)
            if isinstance(change, Edit):
                changes = replace(changes, tags=history.move_tags(db, after, change.tags, terms))
            if terms.dry_run:
                db.rollback()
            return Edited(name, (head if terms.dry_run else after).revision, changes)

    def _create(self, db: sa.Connection, name: str) -> TaskHead:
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


def find(db: sa.Connection, name: str) -> TaskHead | None:
    if not is_name(name):
        return None
    row = db.execute(tasks.select().where(tasks.c.name == name)).first()
    return TaskHead(*row) if row else None


def _require(db: sa.Connection, name: str) -> TaskHead:
    if not (head := find(db, name)):
        raise _no_task(name)
    return head


def _no_task(name: str) -> NoSuchTaskError:
    return NoSuchTaskError(
        f"The store has no task {name[:80]!r}. `backmodel task list` shows those that it has, and "
        "`backmodel task import` makes one."
    )


def _require_revision(head: TaskHead, expected: int | None) -> None:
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


def _require_tags(head: TaskHead, edit: Edit, seen: Mapping[str, int] | None) -> None:
    for tag, wanted in edit.tags.items():
        if seen is not None and head.tags.get(tag) not in (seen.get(tag), wanted):
            raise ConflictError(
                f"Someone has changed the tag {tag!r} since you read it, so this edit was not "
                "made. Read the task again, and then edit it."
            )


def _require_room(db: sa.Connection, before: TaskHead, after: TaskHead, changes: Changes) -> None:
    """A task that is over a limit which has since been lowered can still be made smaller."""
    sizes = [
        (limit, getattr(after, size))
        for size, limit in (
            ("labels", limits.MAX_TASK_LABELS),
            ("examples", limits.MAX_TASK_EXAMPLES),
            ("tests", limits.MAX_TASK_TESTS),
            ("unlabelled", limits.MAX_TASK_UNLABELLED),
            ("revision", limits.MAX_REVISIONS),
        )
        if getattr(after, size) > getattr(before, size)
    ]
    rows = sa.select(sa.func.count()).where(examples.c.task == after.id)
    sizes += [
        (limits.MAX_HISTORY, db.scalar(rows.where(examples.c.kind == kind)))
        for kind in KINDS
        if any(getattr(changes, Changes.counter(it, kind), 0) for it in ("added", "corrected"))
    ]
    for limit, size in sizes:
        if size > limit.value:
            raise limit.error(f"Task {after.name!r} would have")


def _epoch() -> str:
    return uuid.uuid4().hex
