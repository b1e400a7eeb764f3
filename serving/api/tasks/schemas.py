"""The shapes of the task routes."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, Field

from backmodel.inputs import as_examples, as_labels, as_texts
from backmodel.phrases import tidy
from backmodel.records import Span
from backmodel.tasks.records import Changes, Edit, Revision, Terms
from serving.api.schemas import (
    UNLESS_NULL,
    ExampleShape,
    Items,
    LabelInput,
    NonEmpty,
    Shape,
    TextInput,
    plain,
)
from serving.refusals import renaming

RevisionNumber = Annotated[int, Field(ge=1)]


class Change(Shape):
    if_revision: RevisionNumber | None = Field(
        None, description="Refuse with 409 unless the task is at this revision"
    )
    note: NonEmpty | None = Field(None, description="Why, for the history")

    def terms(self, idempotency_key: str | None) -> Terms:
        """The same key with another body is another request."""
        request = idempotency_key and f"{idempotency_key} {self.model_dump_json()}"
        return Terms(self.note, self.if_revision, request or None)


class PutRequest(Change):
    """All that the task is to hold. Replacing a task that exists takes `if_revision`."""

    examples: Items[ExampleShape] = Field([], description="A text may come once for each label")
    labels: Items[LabelInput] = Field([], description="Labels to describe, or with no example")


class EditRequest(Change):
    """Its parts are applied in this order, all or none.

    One that gives a renamed label's name to another needs `if_revision` or an `Idempotency-Key`.
    """

    rename: dict[NonEmpty, NonEmpty] = Field({}, description="Onto a label that exists, it merges")
    remove_labels: Items[NonEmpty] = Field([], description="With the examples that have no other")
    labels: Items[LabelInput] = Field([], description="To add, or to change the fields given")
    remove: Items[TextInput] = Field([], description="Texts that are to be examples no more")
    add: Items[ExampleShape] = Field([], description="A text that is there gets these labels")

    def as_edit(self) -> Edit:
        with renaming({"texts": "remove", "examples": "add"}):
            remove, add = as_texts(plain(self.remove)), as_examples(plain(self.add))
        return Edit(self.rename, self.remove_labels, _given_fields(self.labels), remove, add)


class RollbackRequest(Change):
    revision: RevisionNumber


class ReviewRequest(Shape):
    texts: Items[TextInput] = Field([], description="With none, the unsure texts that were kept")
    count: int = Field(50, ge=1, description="The most texts in `label_next`")


class EditAnswer(BaseModel):
    """An edit that changes nothing makes no revision, and gets the one that holds it."""

    name: str
    revision: int
    changes: Changes


class TaskSummary(BaseModel):
    name: str
    revision: int | None = Field(description="Null for a task from a file, which is read-only")
    labels: int
    examples: int


class TaskList(BaseModel):
    tasks: list[TaskSummary]
    keep_unsure: int = Field(description="How many unsure texts the server keeps for each task")


class LabelSummary(BaseModel):
    name: str
    examples: int
    description: str | None
    related: list[str]
    catch_all: bool | None


class TaskDetail(BaseModel):
    name: str
    revision: int | None
    examples: int
    labels: list[LabelSummary]


class StoredExample(BaseModel):
    """As `add` takes it."""

    text: str
    head: Annotated[Span | None, UNLESS_NULL]
    tail: Annotated[Span | None, UNLESS_NULL]
    label: str | list[str]


class ExamplePage(BaseModel):
    name: str
    revision: int | None
    total: int = Field(description="On all the pages")
    examples: list[StoredExample]


class History(BaseModel):
    name: str
    revisions: list[Revision] = Field(description="The newest first")


def _given_fields(labels: Sequence[str | Shape]) -> list[Mapping[str, Any]]:
    """Each label, checked, with only the fields that the request has."""
    checked = {tidy(label.name): label._asdict() for label in as_labels(plain(labels))}
    return [
        {"name": it}
        if isinstance(it, str)
        else {key: checked[tidy(vars(it)["name"])][key] for key in it.model_fields_set}
        for it in labels
    ]
