"""What teachers have answered, kept so that nothing is paid for twice."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from backmodel.records import Text
from backmodel.tasks.database import Database, insert
from backmodel.tasks.reading import text_ids
from backmodel.tasks.records import Content
from backmodel.tasks.schema import answers, texts
from backmodel.tasks.texts import from_json


class Answer(NamedTuple):
    """`chosen` has one label, or none if none fits. It is None if the reply could not be used."""

    text: Text
    offered: Collection[str]
    chosen: Collection[str] | None
    is_held_out: bool = False


def keep(database: Database, content: Content, teacher: str, given: Sequence[Answer]) -> None:
    """The labels are named as `content` names them. A text that was erased since is left out."""
    head = content.head

    def keys(names: Collection[str]) -> list[int]:
        wanted = set(names)
        return [key for key, name in content.names.items() if name in wanted]

    with database.writing(head.name) as db:
        ids = text_ids(db, head.id, [it.text for it in given])
        rows = (
            {
                "task": head.id,
                "text": ids[it.text],
                "teacher": teacher,
                "offered": keys(it.offered),
                "chosen": None if it.chosen is None else keys(it.chosen),
                "is_held_out": it.is_held_out,
            }
            for it in given
            if it.text in ids
        )
        insert(db, answers, rows)


def kept(database: Database, content: Content, teacher: str) -> list[Answer]:
    """The oldest first, in `content`'s names. One whose label has been removed, or is two labels
    again after a merge was rolled back, is given as no answer to an offer of nothing."""

    def names(keys: Sequence[int]) -> frozenset[str]:
        return frozenset(content.names[key] for key in keys if key in content.names)

    query = sa.select(texts.c.text, answers.c.offered, answers.c.chosen, answers.c.is_held_out)
    query = query.join_from(answers, texts).order_by(answers.c.id)
    its = (answers.c.task == content.head.id) & (answers.c.teacher == teacher)
    with database.reading() as db:
        return [
            Answer(from_json(text), frozenset(), None, is_held_out)
            if chosen and len(names(chosen)) != 1
            else Answer(
                from_json(text),
                names(offered),
                None if chosen is None else names(chosen),
                is_held_out,
            )
            for text, offered, chosen, is_held_out in db.execute(query.where(its))
        ]
