"""The routes' way to the store of tasks, off its event loop and within a time-out."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from backmodel.data.label_set import LabelSet
from backmodel.evaluation.comparison import Side, compare
from backmodel.tasks.changes import Edited
from backmodel.tasks.records import Address, Content
from backmodel.tasks.settings import defaults
from backmodel.tasks.store import TaskStore
from serving.api.tasks.schemas import EditAnswer
from serving.messages import TaskId
from serving.refusals import Refusal
from serving.replica.service import Service

T = TypeVar("T")

_THREADS = 8


class Tasks:
    """Stored tasks, and those that are served from files."""

    def __init__(self, service: Service) -> None:
        self.service, self.config = service, service.config
        self._store = TaskStore(self.config.tasks_uri, self.config.home)
        self._threads = ThreadPoolExecutor(_THREADS)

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
            return TaskId(written, None), self.service.files[written].label_set
        address = Address.of(written)
        content = await self.run(lambda store: store.read(address, unlabelled=unlabelled))
        return TaskId(content.head.name, content.revision), content

    async def revise(
        self, name: str, edit: Callable[[TaskStore], Edited], dry_run: bool = False
    ) -> EditAnswer:
        self.require_stored(name)
        edited = await self.run(edit)
        if not dry_run:
            self.service.metrics.count_corrections(name, edited.changes)
        return EditAnswer(**edited._asdict())

    async def compare(self, written: str, against: str) -> dict[str, Any]:
        self.require_stored(written)
        try:
            async with asyncio.timeout(self.service.limits.seconds):
                new, old = await self.service.task(written), await self.service.task(against)
                assert new.stored
                assert old.stored
                sides = [
                    Side(named.task, it.examples, it, defaults(it.settings))
                    for named, it in ((new, new.stored), (old, old.stored))
                ]
                found = await self.service.run(compare, *sides, new.stored.tests)
        except TimeoutError:
            problem = "The comparison takes longer than the `seconds` limit."
            raise Refusal("timeout", f"{problem} Use `backmodel check --against`.") from None
        found = {"model": old.model.id, "task": old.id, **found}
        return {"model": new.model.id, "task": new.id, "against": found}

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
