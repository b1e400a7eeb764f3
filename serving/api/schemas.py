"""The shapes of the HTTP API. Whether the values make sense is for `backmodel.inputs` to say."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

from backmodel import __version__
from backmodel.inputs import as_examples, as_labels, as_texts
from backmodel.options import Options
from backmodel.phrases import suggestion
from backmodel.records import Label, Prediction
from serving.config import Limits
from serving.messages import Answer, Job, ModelId, TaskFacts, TaskId, TaskSpec
from serving.refusals import Code, Refusal

T = TypeVar("T")

NonEmpty = Annotated[str, Field(min_length=1)]
# Without `fail_fast`, four million wrong items would make four million errors.
Items = Annotated[list[T], Field(fail_fast=True)]
Offsets = Annotated[
    Items[Annotated[int, Field(ge=0)]],
    Field(min_length=2, max_length=2, description="An entity's [start, end), in characters"),
]
UNLESS_NULL = Field(exclude_if=lambda it: it is None)

# These appear in the path of an error, where they mean nothing to a user.
UNION_TAGS = _STRING, _NUMBER, _OBJECT, _LIST = ("<string>", "<number>", "<object>", "<list>")
_BY_TYPE = Discriminator(lambda value: _OBJECT if isinstance(value, dict | BaseModel) else _STRING)

OneOrMore = Annotated[
    Annotated[NonEmpty, Tag(_STRING)] | Annotated[Items[NonEmpty], Field(min_length=1), Tag(_LIST)],
    Discriminator(lambda value: _LIST if isinstance(value, list) else _STRING),
]
TextOr = Annotated[
    Annotated[str, Tag(_STRING)] | Annotated[Items[T], Tag(_LIST)],
    Discriminator(lambda value: _LIST if isinstance(value, list) else _STRING),
]
Id = Annotated[
    Annotated[str, Field(max_length=256), Tag(_STRING)] | Annotated[int, Tag(_NUMBER)],
    Discriminator(lambda value: _NUMBER if isinstance(value, int) else _STRING),
]


class Shape(BaseModel):
    """A JSON object that is taken literally: nothing is converted, and nothing is ignored."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        known = list(cls.model_fields)
        for key in values if isinstance(values, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key {key[:80]!r}. {suggestion(key[:80], known)}")
        return values


class TextShape(Shape):
    """A text. Give `head` and `tail` to classify the relation between two entities in it."""

    text: NonEmpty
    head: Offsets | None = None
    tail: Offsets | None = None


class QueryShape(TextShape):
    """A text to classify."""

    id: Id | None = Field(None, description="It comes back with the text's prediction")


class ExampleShape(TextShape):
    """A text whose label is known. It may have several."""

    label: OneOrMore


class LabelShape(Shape):
    """A label whose name alone does not say enough."""

    name: NonEmpty
    description: str | None = None
    related: Items[NonEmpty] = Field([], description="Words for kinds or parts of this label")
    catch_all: bool | None = Field(
        None,
        description='It takes what fits no other label. By default, if it is named as "other" is',
    )


TextInput = Annotated[
    Annotated[NonEmpty, Tag(_STRING)] | Annotated[TextShape, Tag(_OBJECT)], _BY_TYPE
]
QueryInput = Annotated[
    Annotated[NonEmpty, Tag(_STRING)] | Annotated[QueryShape, Tag(_OBJECT)], _BY_TYPE
]
LabelInput = Annotated[
    Annotated[NonEmpty, Tag(_STRING)] | Annotated[LabelShape, Tag(_OBJECT)], _BY_TYPE
]


@dataclass(frozen=True)
class PredictionShape(Prediction):
    """The answer for one text, with the text's `id` if it had one."""

    id: Annotated[str | int | None, UNLESS_NULL] = None


class ClassifyAnswer(BaseModel):
    """One prediction for each text, in order, and the model and named task that gave them all."""

    model: ModelId
    release: str = Field(__version__, description="Of backmodel, on which scores also depend")
    task: Annotated[TaskId | None, UNLESS_NULL] = None
    predictions: list[PredictionShape]


class ClassifyRequest(Shape, Options):
    texts: Items[QueryInput]

    def answered(self, answer: Answer) -> ClassifyAnswer:
        predictions = [
            PredictionShape(**vars(prediction), id=None if isinstance(text, str) else text.id)
            for text, prediction in zip(self.texts, answer.predictions, strict=True)
        ]
        return ClassifyAnswer(model=answer.model, task=answer.task, predictions=predictions)

    def _job(self, task_spec: TaskSpec, among: Sequence[str] = ()) -> Job:
        given = self.model_fields_set & Options.model_fields.keys()
        options = Options.model_construct(**{name: vars(self)[name] for name in given})
        return Job(tuple(as_texts(plain(self.texts))), task_spec, options, tuple(among))


class EpisodicRequest(ClassifyRequest):
    examples: Items[ExampleShape] = []
    labels: Items[LabelInput] = Field(
        [],
        description="Labels to describe, or with no example. With `task`, the names of those of "
        "its labels to choose among",
    )
    task: NonEmpty | None = Field(
        None, description="NAME, or NAME@REVISION or NAME@TAG of a stored task"
    )

    def as_job(self) -> Job:
        if not (self.task or self.examples or self.labels):
            problem = 'give some, as [{"text": "…", "label": "…"}], or name a `task`.'
            raise Refusal("invalid_request", problem, "examples")
        examples, labels = as_examples(plain(self.examples)), as_labels(plain(self.labels))
        if not self.task:
            return self._job(TaskSpec(tuple(examples), tuple(labels)))
        if examples or any(label != Label(label.name) for label in labels):
            problem = (
                "a named task has its own examples and descriptions. Send `task` or those. "
                "With it, `labels` takes only names."
            )
            raise Refusal("invalid_request", problem, "task")
        return self._job(TaskSpec(task=self.task), sorted(label.name for label in labels))


class ZeroShotRequest(ClassifyRequest):
    labels: Items[LabelInput] = Field(min_length=1)

    def as_job(self) -> Job:
        return self._job(TaskSpec(labels=tuple(as_labels(plain(self.labels)))))


class ReplicaReport(BaseModel):
    application: str = Field(description="Its name in Ray Serve")
    model: ModelId
    device: str


class ModelReport(BaseModel):
    """The model that answers now, with further keys for what its checkpoint records."""

    model_config = ConfigDict(extra="allow")

    name: str
    version: str
    source: str = Field(description="The address or folder that the server follows")
    problems: list[str] = Field(
        description="Why a newer model or task file is not being served, or what a task has lost"
    )
    tasks: dict[str, TaskFacts] = Field(description="Those that are served from files")
    replicas: list[ReplicaReport] = Field(description="They differ briefly after a promotion")
    limits: Limits


class ErrorDetail(BaseModel):
    code: Code
    message: str = Field(description="What was wrong, where, and what to do")


class ErrorAnswer(BaseModel):
    error: ErrorDetail


def plain(items: Sequence[str | Shape]) -> list[Any]:
    """Strings and dictionaries, as `backmodel.inputs` takes them."""
    return [item if isinstance(item, str) else _without_id(vars(item)) for item in items]


def _without_id(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key != "id"}
