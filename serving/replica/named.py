"""A task that a request can name, ready for texts."""

from typing import TYPE_CHECKING, NamedTuple

from backmodel.tasks.records import Content
from serving.messages import TaskFacts, TaskId

if TYPE_CHECKING:
    from backmodel import Task


class NamedTask(NamedTuple):
    """`stored` is the revision that it was prepared from, unless it came from a file."""

    id: TaskId
    task: "Task"
    facts: TaskFacts
    stored: Content | None = None
