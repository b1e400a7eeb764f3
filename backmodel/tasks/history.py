"""A task's revisions and the moves of its tags: recording them, and listing them."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from backmodel import limits
from backmodel.errors import InputError
from backmodel.phrases import tidy
from backmodel.tasks.changes import Changes, Revision, TagMove
from backmodel.tasks.edits import EditTerms
from backmodel.tasks.records import KINDS, TaskHead, is_name
from backmodel.tasks.schema import revisions, tag_moves, tasks
from backmodel.tasks.texts import digest

_ALL = 2**31


def record(
    db: sa.Connection,
    head: TaskHead,
    settings: Mapping[str, Any],
    changes: Changes,
    terms: EditTerms,
) -> None:
    """Make `head` the task's newest revision."""
    sizes = {key: getattr(head, key) for key in ("revision", "labels", *KINDS)}
    db.execute(tasks.update().where(tasks.c.id == head.id).values(epoch=head.epoch, **sizes))
    changed = {key: value for key, value in asdict(changes).items() if value}
    entry = _entry(head, terms) | sizes
    db.execute(revisions.insert().values(changes=changed, settings=settings, **entry))


def move_tags(
    db: sa.Connection, head: TaskHead, wanted: Mapping[str, int | None], terms: EditTerms
) -> dict[str, int | None]:
    """Gives those that were not there already."""
    for tag, revision in wanted.items():
        if not is_name(tag) or tag.isdecimal() or tag != tidy(tag):
            raise InputError(
                "tags",
                f"{tag[:80]!r} cannot be a tag. Use up to 64 letters, digits, underscores, dashes "
                "and dots, and not digits alone.",
            )
        head.resolve(revision)
    if moved := {tag: it for tag, it in wanted.items() if it != head.tags.get(tag)}:
        tags = {tag: it for tag, it in {**head.tags, **moved}.items() if it}
        if len(tags) > limits.MAX_TAGS:
            raise InputError("tags", f"a task can have {limits.MAX_TAGS}. Remove one.")
        db.execute(tasks.update().where(tasks.c.id == head.id).values(tags=tags))
        entry = _entry(head, terms)
        db.execute(
            tag_moves.insert(), [entry | {"tag": k, "revision": v} for k, v in moved.items()]
        )
    return moved


def made_by(db: sa.Connection, head: TaskHead, request: str | None) -> int | None:
    """The revision that holds an edit, if that was made before."""
    if request is None:
        return None
    key = digest(request)
    edit = revisions.select().where(revisions.c.task == head.id, revisions.c.request == key)
    if made := db.execute(edit).first():
        return int(made.revision)
    move = tag_moves.select().where(tag_moves.c.task == head.id, tag_moves.c.request == key)
    return head.revision if db.execute(move).first() else None


def revisions_of(
    db: sa.Connection, head: TaskHead, offset: int, limit: int | None
) -> list[Revision]:
    query = revisions.select().where(revisions.c.task == head.id)
    query = query.order_by(revisions.c.revision.desc()).offset(offset).limit(limit or _ALL)
    return [
        Revision(
            it.revision,
            it.time.replace(tzinfo=UTC),
            it.note,
            changes := Changes(**it.changes),
            str(changes),
            it.labels,
            it.examples,
            it.tests,
            it.unlabelled,
        )
        for it in db.execute(query)
    ]


def moves_of(db: sa.Connection, head: TaskHead, offset: int, limit: int | None) -> list[TagMove]:
    query = tag_moves.select().where(tag_moves.c.task == head.id)
    rows = db.execute(query.order_by(tag_moves.c.id.desc()).offset(offset).limit(limit or _ALL))
    return [TagMove(it.tag, it.revision, it.time.replace(tzinfo=UTC), it.note) for it in rows]


def _entry(head: TaskHead, terms: EditTerms) -> dict[str, Any]:
    return {
        "task": head.id,
        "time": datetime.now(UTC).replace(tzinfo=None),
        "note": terms.note,
        "request": None if terms.request is None else digest(terms.request),
    }
