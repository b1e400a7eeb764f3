"""What passes between the ingress and the replicas."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from backmodel.options import Options
from backmodel.records import Example, Label, Prediction, Text

_BRIEF_TEXTS, _BRIEF_CHARACTERS = 4, 1000


class TaskSpec(NamedTuple):
    """The classes to choose among: those of the named `task`, or else the ones given here."""

    examples: tuple[Example, ...] = ()
    labels: tuple[Label, ...] = ()
    task: str | None = None


class Job(NamedTuple):
    """One request, whichever route it came by. `among` limits a named task to those labels."""

    texts: tuple[Text, ...]
    task_spec: TaskSpec
    options: Options = Options()
    among: tuple[str, ...] = ()

    @property
    def is_brief(self) -> bool:
        """Whether it is a few short texts on a named task, which cost less than passing it on."""
        if not self.task_spec.task or self.options.explain or len(self.texts) > _BRIEF_TEXTS:
            return False
        return sum(len(text.text) for text in self.texts) <= _BRIEF_CHARACTERS


@dataclass(frozen=True)
class ModelId:
    name: str
    version: str


@dataclass(frozen=True)
class TaskId:
    """A task that is served from a file has no revision."""

    name: str
    revision: int | None


@dataclass(frozen=True)
class Answer:
    """One prediction for each text, in order, and the model and named task that gave them all."""

    model: ModelId
    predictions: list[Prediction]
    task: TaskId | None = None


@dataclass(frozen=True)
class TaskFacts:
    """`warnings` is what reading the task's file found, such as rows with no label."""

    labels: list[str]
    examples: int
    warnings: list[str]


@dataclass(frozen=True)
class Status:
    """One replica's state. `problems` says what is out of date, and which task has lost much."""

    deployment: str
    model: ModelId
    facts: dict[str, Any]
    tasks: dict[str, TaskFacts]
    problems: list[str]
