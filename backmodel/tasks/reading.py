"""What a revision holds."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from backmodel.records import NO_LABEL, Example, Label, Text
from backmodel.tasks.database import chunks
from backmodel.tasks.records import KINDS, Content, Kind, TaskHead
from backmodel.tasks.schema import NO_KEY, examples, held, labels, revisions, texts
from backmodel.tasks.texts import from_json, identity


def labels_at(db: sa.Connection, task: int, revision: int) -> dict[int, Label]:
    rows = db.execute(sa.select(labels.c.key, labels.c.label).where(held(labels, task, revision)))
    return {key: Label(**it | {"related": tuple(it["related"])}) for key, it in rows}


def settings_at(db: sa.Connection, task: int, revision: int) -> dict[str, Any]:
    its = (revisions.c.task == task) & (revisions.c.revision == revision)
    return db.scalar(sa.select(revisions.c.settings).where(its)) or {}


def content_at(
    db: sa.Connection, head: TaskHead, revision: int, unlabelled: Mapping[int, Text]
) -> Content:
    by_key = labels_at(db, head.id, revision)
    names = {key: label.name for key, label in by_key.items()}
    taught = {}

    def labelled(kind: Kind) -> list[Example]:
        query = sa.select(texts.c.text, examples.c.key, examples.c.teacher)
        query = query.join_from(examples, texts).order_by(examples.c.text, examples.c.key)
        found = []
        for value, key, teacher in db.execute(query.where(_rows(head, revision, kind))):
            found.append(Example(from_json(value), NO_LABEL if key == NO_KEY else names[key]))
            if teacher:
                taught[found[-1].text] = teacher
        return list(dict.fromkeys(found))

    its = (revisions.c.task == head.id) & (revisions.c.revision == revision)
    entry = db.execute(revisions.select().where(its)).one()
    return Content(
        head,
        revision,
        sorted(set(by_key.values()), key=lambda label: label.name),
        labelled("examples"),
        labelled("tests"),
        taught,
        entry.settings,
        {kind: getattr(entry, kind) for kind in KINDS},
        names,
        unlabelled,
    )


def unlabelled_at(
    db: sa.Connection, head: TaskHead, revision: int, earlier: Content | None
) -> dict[int, Text]:
    found: dict[int, Text] = {}
    since = 0
    if earlier and earlier.head.epoch == head.epoch and earlier.revision <= revision:
        found, since = dict(earlier.unlabelled_by_id), earlier.revision
        its = (examples.c.task == head.id) & (examples.c.kind == "unlabelled")
        gone = examples.c.removed.between(since + 1, revision)
        for text in db.scalars(sa.select(examples.c.text).where(its, gone)):
            found.pop(text, None)
    query = sa.select(texts.c.id, texts.c.text).join_from(examples, texts)
    query = query.where(_rows(head, revision, "unlabelled"), examples.c.added > since)
    new = {text: from_json(value) for text, value in db.execute(query)}
    return dict(sorted((found | new).items())) if new else found


def recounted(db: sa.Connection, head: TaskHead) -> TaskHead:
    count = sa.select(sa.func.count(examples.c.text.distinct()))
    sizes: dict[str, Any] = {
        kind: db.scalar(count.where(_rows(head, head.revision, kind))) for kind in KINDS
    }
    return head._replace(**sizes)


def text_ids(db: sa.Connection, task: int, given: Sequence[Text]) -> dict[Text, int]:
    """Of those that any revision has."""
    digests = {text: identity(text) for text in given}
    query = sa.select(texts.c.digest, texts.c.id).where(texts.c.task == task)
    found = {
        digest: text_id
        for chunk in chunks(digests.values())
        for digest, text_id in db.execute(query.where(texts.c.digest.in_(chunk)))
    }
    return {text: found[digest] for text, digest in digests.items() if digest in found}


def _rows(head: TaskHead, revision: int, kind: Kind) -> sa.ColumnElement[bool]:
    return held(examples, head.id, revision) & (examples.c.kind == kind)
