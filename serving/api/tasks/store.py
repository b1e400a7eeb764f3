"""The ingress's way to the store of tasks, off its event loop and within a time-out."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from ray.util.metrics import Counter

from backmodel.data.label_set import LabelSet
from backmodel.tasks.records import Address, Content, Edited
from backmodel.tasks.store import TaskStore
from serving.api.dispatch import Dispatcher
from serving.api.tasks.schemas import EditAnswer
from serving.messages import TaskId
from serving.refusals import Refusal
from serving.series import MAX_TASKS, REST, Series, record

T = TypeVar("T")

_THREADS = 8


class Tasks:
    """Stored tasks, and those that the replicas serve from files."""

    def __init__(self, replicas: Dispatcher) -> None:
        self.replicas, self.config = replicas, replicas.config
        self._store = TaskStore(self.config.tasks_uri, self.config.home)
        self._threads = ThreadPoolExecutor(_THREADS)
        self._series = Series[str](MAX_TASKS)
        self._corrections = Counter(
            "backmodel_task_corrections", "Examples that edits changed", ("task", "kind")
        )

    async def run(self, work: Callable[[TaskStore], T]) -> T:
        try:
            async with asyncio.timeout(self.config.limits.seconds):
                return await asyncio.wrap_future(self._threads.submit(work, self._store))
        except TimeoutError:
            problem = (
                "The task store did not answer in time. An edit may or may not have been made."
            )
            raise Refusal("unavailable", f"{problem} Try again.", retry_after=5) from None

    async def read(
        self, written: str, *, unlabelled: bool = False
    ) -> tuple[TaskId, Content | LabelSet]:
        if written in self.config.tasks:
            return TaskId(written, None), await self.replicas.call("episodic", "file_task", written)
        address = Address.of(written)
        content = await self.run(lambda store: store.read(address, unlabelled=unlabelled))
        return TaskId(content.head.name, content.revision), content

    async def revise(self, name: str, edit: Callable[[TaskStore], Edited]) -> EditAnswer:
        self.require_stored(name)
        edited = await self.run(edit)
        for kind in ("added", "corrected", "removed"):
            if number := getattr(edited.changes, kind):
                task = name if self._series.admits(name) else REST
                record(self._corrections.inc, number, task=task, kind=kind)
        return EditAnswer(**edited._asdict())

    def require_stored(self, name: str) -> None:
        if name in self.config.tasks:
            problem = (
                f"Task {name!r} is served from a file, so it is read-only. Edit the file, or store "
                "it with `backmodel task import` and leave out --task."
            )
            raise Refusal("conflict", problem)


async def _tasks(request: Request) -> Tasks:
    tasks: Tasks = request.app.state.tasks
    return tasks


Store = Annotated[Tasks, Depends(_tasks)]
