"""What passes between the routes and the service."""

import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

from backmodel.options import Options
from backmodel.records import Example, Label, Prediction, Text

# For an API that has one probability for each label, whatever a task's own defaults are.
ONE_LABEL = Options(multi_label=False, top_k=sys.maxsize)


class TaskSpec(NamedTuple):
    """The classes to choose among: those of the named `task`, or else the ones given here."""

    examples: tuple[Example, ...] = ()
    labels: tuple[Label, ...] = ()
    task: str | None = None


class Job(NamedTuple):
    """One request, whichever route it came by.

    The `options` that were set override a stored task's. `among` limits one to those labels.
    """

    texts: tuple[Text, ...]
    task_spec: TaskSpec
    options: Options = Options()
    among: tuple[str, ...] = ()


@dataclass(frozen=True)
class ModelId:
    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name}/{self.version}"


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

    model: ModelId
    facts: dict[str, Any]
    problems: list[str]
