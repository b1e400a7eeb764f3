"""The shapes of the task routes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, Field

from backmodel.inputs import as_labels, as_name, as_texts
from backmodel.phrases import tidy
from backmodel.records import NO_LABEL, Example, Span
from backmodel.tasks.changes import Changes, Revision, TagMove
from backmodel.tasks.edits import Edit, EditTerms
from serving.api.schemas import (
    UNLESS_NULL,
    Items,
    LabelInput,
    NonEmpty,
    OneOrMore,
    Shape,
    TextInput,
    TextShape,
    plain,
)

RevisionNumber = Annotated[int, Field(ge=1)]
Settings = Annotated[
    dict[str, Any], Field(description="`model`, and defaults for the options. Null unsets one.")
]


class RowShape(TextShape):
    """An example or a test. It may have several labels, or with null belong to none."""

    label: OneOrMore | None


class Change(Shape):
    if_revision: RevisionNumber | None = Field(
        None, description="Refuse with 409 unless the task is at this revision"
    )
    seen_revision: RevisionNumber | None = Field(
        None, description="Refuse with 409 if what this touches has changed since this revision"
    )
    note: NonEmpty | None = Field(None, description="Why, for the history")

    def terms(self, idempotency_key: str | None) -> EditTerms:
        """The same key with another body is another request."""
        body = self.model_dump_json(exclude_unset=True)
        request = f"{idempotency_key} {body}" if idempotency_key else None
        return EditTerms(self.note, self.if_revision, request, self.seen_revision)


class PutRequest(Change):
    """All that the task is to hold. Replacing a task that exists takes `if_revision`.

    Teachers' examples stay. So do the tests, the unlabelled texts and the settings, if left out.
    """

    examples: Items[RowShape] = Field([], description="A text may come once for each label")
    labels: Items[LabelInput] = Field([], description="Labels to describe, or with no example")
    tests: Items[RowShape] = Field([], description="Real traffic, to measure the task on")
    unlabelled: Items[TextInput] = Field([], description="Texts of the kind that will come")
    settings: Settings = Field({})

    def as_edit(self) -> Edit:
        edit = Edit.replacing(_rows(self.examples, "examples"), as_labels(plain(self.labels)))
        return replace(
            edit,
            add_tests=_rows(self.tests, "tests"),
            add_unlabelled=as_texts(plain(self.unlabelled), "unlabelled"),
            settings=self.settings,
            replace={*edit.replace, *self.model_fields_set & {"tests", "unlabelled", "settings"}},
        )


class EditRequest(Change):
    """Its parts are applied in this order, all or none.

    One that gives a renamed label's name to another needs `if_revision` or an `Idempotency-Key`.
    """

    rename: dict[NonEmpty, NonEmpty] = Field({}, description="Onto a label that exists, it merges")
    remove_labels: Items[NonEmpty] = Field([], description="With the examples that have no other")
    labels: Items[LabelInput] = Field([], description="To add, or to change the fields given")
    remove_teacher: NonEmpty | None = Field(None, description="Its examples are unlabelled again")
    remove: Items[TextInput] = Field([], description="Texts that are to be examples no more")
    remove_tests: Items[TextInput] = Field([])
    remove_unlabelled: Items[TextInput] = Field([])
    add_tests: Items[RowShape] = Field([], description="An example among them becomes a test")
    add: Items[RowShape] = Field([], description="A text that is there gets these labels")
    teacher: NonEmpty | None = Field(None, description="The model that labelled `add`, if one did")
    add_unlabelled: Items[TextInput] = Field([])
    settings: Settings = Field({})
    tags: dict[NonEmpty, RevisionNumber | None] = Field({}, description="Null removes one")
    seen_tags: dict[NonEmpty, RevisionNumber] | None = Field(
        None, description="Refuse with 409 if one of `tags` is not where these have it"
    )
    dry_run: bool = Field(False, description="Give the `changes`, and do not make them")

    def terms(self, idempotency_key: str | None) -> EditTerms:
        terms = super().terms(idempotency_key)
        return terms._replace(seen_tags=self.seen_tags, dry_run=self.dry_run)

    def as_edit(self) -> Edit:
        parts = {key: it for key, it in self if key not in EditTerms._fields}
        for key in ("remove", "remove_tests", "remove_unlabelled", "add_unlabelled"):
            parts[key] = as_texts(plain(parts[key]), key)
        for key in ("add", "add_tests"):
            parts[key] = _rows(parts[key], key)
        return replace(Edit(**parts), labels=_given_fields(self.labels))


class RollbackRequest(Change):
    revision: RevisionNumber


class ReviewRequest(Shape):
    texts: Items[TextInput] = Field([], description="By default, unsure and unlabelled ones")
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
    tests: int = 0
    unlabelled: int = 0
    tags: dict[str, int] = {}


class TaskList(BaseModel):
    tasks: list[TaskSummary]
    keep_unsure: int = Field(description="How many unsure texts the server keeps for each task")


class LabelSummary(BaseModel):
    name: str
    examples: int
    description: str | None
    related: list[str]
    catch_all: bool | None
    is_catch_all: bool = Field(description="By `catch_all`, or else by its name")


class TaskDetail(BaseModel):
    name: str
    revision: int | None
    examples: int
    labels: list[LabelSummary]
    tests: int = 0
    unlabelled: int = 0
    teachers: dict[str, int] = Field({}, description="How many of the examples each one labelled")
    settings: dict[str, Any] = {}
    tags: dict[str, int] = Field({}, description="As they are now")


class StoredExample(BaseModel):
    """As `add` takes it, and its `teacher` if no person labelled it."""

    text: str
    head: Annotated[Span | None, UNLESS_NULL]
    tail: Annotated[Span | None, UNLESS_NULL]
    label: str | list[str] | None
    teacher: Annotated[str | None, UNLESS_NULL]


class ExamplePage(BaseModel):
    name: str
    revision: int | None
    total: int = Field(description="On all the pages")
    examples: list[StoredExample]


class History(BaseModel):
    name: str
    revisions: list[Revision] = Field(description="The newest first")
    tag_moves: list[TagMove] = Field([], description="The newest first")


def _rows(given: Sequence[RowShape], field: str) -> list[Example]:
    texts = as_texts([it.model_dump(exclude={"label"}) for it in given], field)
    rows = []
    for index, (text, it) in enumerate(zip(texts, given, strict=True)):
        names = [it.label] if isinstance(it.label, str) else it.label or []
        checked = [as_name(name, f"{field}[{index}].label") for name in names]
        rows += [Example(text, name) for name in checked or [NO_LABEL]]
    return rows


def _given_fields(labels: Sequence[str | Shape]) -> list[Mapping[str, Any]]:
    """Each label, checked, with only the fields that the request has."""
    checked = {tidy(label.name): label._asdict() for label in as_labels(plain(labels))}
    return [
        {"name": it}
        if isinstance(it, str)
        else {key: checked[tidy(vars(it)["name"])][key] for key in it.model_fields_set}
        for it in labels
    ]
