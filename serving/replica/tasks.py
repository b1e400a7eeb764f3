"""The one cache of named tasks. Its sources are the store, and files, which are read-only."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from backmodel.data.label_set import LabelSet
from backmodel.errors import InputError
from backmodel.tasks.encodings import StoredEncodings
from backmodel.tasks.errors import StoreError
from backmodel.tasks.records import Address, Content, TaskHead
from backmodel.tasks.settings import defaults
from backmodel.tasks.store import TaskStore
from serving.config import ServerConfig
from serving.messages import TaskId
from serving.refusals import Refusal
from serving.replica.models import Model, Models
from serving.replica.scheduling import USABLE_SHARE, Batcher
from serving.replica.task_file import TaskFile, name_clash

if TYPE_CHECKING:
    from backmodel import Task

PATIENCE_SECONDS = 3.0  # with a store that does not answer
_LOADERS = 2  # so that a correction does not wait for a large task's first load


class Key(NamedTuple):
    address: Address
    clean: bool | None = None  # where a request overrides the task


@dataclass(frozen=True, eq=False)
class NamedTask:
    """One revision of a task, prepared by one model. A request uses it from start to end."""

    id: TaskId
    content: LabelSet
    model: Model
    task: "Task"

    @property
    def stored(self) -> Content | None:
        return self.content.stored

    def is_for(self, address: Address, head: TaskHead) -> bool:
        """Whether it can answer a reader who saw `head`. A later edit does no harm."""
        if not self.stored or self.stored.head.epoch != head.epoch:
            return False
        if address.revision is None:
            return self.stored.revision >= head.revision
        return self.stored.revision == head.tags.get(str(address.revision), address.revision)


class TaskCache:
    """A task is prepared when it is asked for, and the one that was used longest ago makes room.

    Threads may share it. `problem` says why stored tasks may be out of date.
    """

    def __init__(
        self, config: ServerConfig, store: TaskStore, files: Mapping[str, TaskFile]
    ) -> None:
        self.problem: str | None = None
        self.models = Models(config, self._take_over)
        self._config, self._store, self._files = config, store, files
        self._held = OrderedDict[Key, NamedTask]()
        self._loading: dict[Key, Future[NamedTask]] = {}
        self._lock = threading.RLock()
        self._loaders = ThreadPoolExecutor(_LOADERS)
        self._heads = Batcher(self._look_up)

    def __len__(self) -> int:
        return len(self._held)

    async def find(self, name: str, *, clean: bool | None = None) -> NamedTask:
        """The task with every edit that was made before this call.

        While the store is away, it is as it last was.
        """
        key = Key(Address(name) if name in self._files else Address.of(name), clean)
        try:
            async with asyncio.timeout(USABLE_SHARE * self._config.limits.seconds):
                if name in self._files:
                    return self._use(key) or await self._loaded(key)
                return await self._at_least(key, await self._head(key.address.name))
        except TimeoutError:
            problem = f"Task {key.address.name!r} is still being prepared. Try again soon."
            raise Refusal("unavailable", problem, retry_after=5) from None
        except StoreError:
            if named := self._use(key):
                return named
            raise

    def refresh(self) -> None:
        """Let go of what was erased or deleted, and start to prepare what was edited."""
        try:
            heads = {it.name: it for it in self._store.heads()} if self._held else {}
        except StoreError as error:
            self.problem = f"Stored tasks are served as they last were. {error}"
            return
        self.problem = name_clash(self._config, heads.values())
        for key, named in self._snapshot():
            head = heads.get(key.address.name)
            if not named.stored:
                is_current = named.content is self._files[key.address.name].label_set
            elif head and head.epoch == named.stored.head.epoch:
                is_current = named.is_for(key.address, head)
            else:
                self._hold({key: None})
                continue
            if not is_current or named.model is not self.models.current.get(named.model.address):
                self._load_once(key)

    def replace_file(self, name: str, label_set: LabelSet) -> None:
        """Raises, and changes nothing, if the file's new content cannot be prepared."""
        key, model = Key(Address(name)), self.models.current.get(self._config.model)
        prepared = {key: self._prepare(key, label_set, model)} if model else {}
        self._files[name].adopt(label_set)
        self._hold({it: None for it, _ in self._snapshot() if it.address.name == name} | prepared)

    async def _head(self, name: str) -> TaskHead:
        """Only while an earlier question is overdue does a request fail without asking."""
        if not self._heads.is_busy_for(PATIENCE_SECONDS):
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    return await self._heads(name)
        raise StoreError("The task store does not answer. Try again soon.")

    def _look_up(self, names: list[str]) -> list[TaskHead]:
        heads = {name: self._store.head(name) for name in set(names)}
        return [heads[name] for name in names]

    async def _at_least(self, key: Key, head: TaskHead) -> NamedTask:
        head.resolve(key.address.revision)  # Raises if there is no such revision or tag.
        if (named := self._use(key)) and named.is_for(key.address, head):
            return named
        # A load that is under way may have read the store before the edit. The next one has not.
        named = await self._loaded(key)
        return named if named.is_for(key.address, head) else await self._loaded(key)

    async def _loaded(self, key: Key) -> NamedTask:
        return await asyncio.shield(asyncio.wrap_future(self._load_once(key)))

    def _load_once(self, key: Key) -> Future[NamedTask]:
        with self._lock:
            if key not in self._loading:
                self._loading[key] = self._loaders.submit(self._load, key)
            return self._loading[key]

    def _load(self, key: Key) -> NamedTask:
        outcome: dict[Key, NamedTask | None] = {key: None}
        try:
            if key.address.revision is None and (file := self._files.get(key.address.name)):
                named = self._prepare(key, file.label_set, self.models.default)
            else:
                earlier = self._nearest(key)
                it = self._store.read(key.address, earlier.stored if earlier else None)
                content = LabelSet(it.examples, it.labels, [], it.tests, it.unlabelled, it)
                named = self._prepare(key, content, self.models.at(it.settings.get("model")))
            outcome[key] = named
            return named
        except StoreError:
            outcome.clear()  # What is held goes on answering.
            raise
        finally:
            with self._lock:
                del self._loading[key]
                self._hold(outcome)

    def _take_over(self, model: Model) -> None:
        """Prepare the tasks that its older version is serving, so that none waits at the switch."""
        prepared: dict[Key, NamedTask | None] = {}
        for key, named in self._snapshot():
            if named.model.address == model.address:
                prepared[key] = None
                if named.stored and not isinstance(key.address.revision, int):
                    with suppress(InputError):  # A request for it is told why.
                        prepared[key] = self._prepare(key, named.content, model)
        if model.address == self._config.model:
            for name, file in self._files.items():
                key = Key(Address(name))
                prepared[key] = self._prepare(key, file.label_set, model)
        self._hold(prepared)

    def _prepare(self, key: Key, content: LabelSet, model: Model) -> NamedTask:
        stored, own, earlier = content.stored, defaults(content.settings), self._nearest(key)
        if earlier and (earlier.model is not model or _epoch(earlier.content) != _epoch(content)):
            earlier = None
        task = model.classifier.revised_task(
            content.examples,
            content.labels,
            earlier.task if earlier else None,
            partial(StoredEncodings, self._store.database, stored.head) if stored else None,
            tests=content.tests,
            unlabelled=content.unlabelled,
            taught=stored.taught if stored else (),
            use_names=own.get("use_names", True),
            clean=self._config.clean
            or (own.get("clean", False) if key.clean is None else key.clean),
        )
        task.defaults = own
        task_id = TaskId(key.address.name, stored.revision if stored else None)
        return NamedTask(task_id, content, model, task)

    def _nearest(self, key: Key) -> NamedTask | None:
        """A revision of the same task, from which only the difference need be worked out."""
        same = {it: named for it, named in self._snapshot() if it.address.name == key.address.name}
        return same.get(key) or next(reversed(same.values()), None)

    def _use(self, key: Key) -> NamedTask | None:
        with self._lock:
            if key in self._held:
                self._held.move_to_end(key)
            return self._held.get(key)

    def _snapshot(self) -> list[tuple[Key, NamedTask]]:
        with self._lock:
            return list(self._held.items())

    def _hold(self, changes: Mapping[Key, NamedTask | None]) -> None:
        """Put tasks in, or with None take them out, and let go of what no longer fits."""
        with self._lock:
            held = self._held
            for key, named in changes.items():
                if named:
                    held[key] = named
                else:
                    held.pop(key, None)
            excess = sum(it.task.nbytes for it in held.values()) - self._config.limits.task_bytes
            while excess > 0 and len(held) > 1:  # One that is over the bound is held alone.
                excess -= held.popitem(last=False)[1].task.nbytes
            in_use = dict.fromkeys(it.model.address for it in reversed(held.values()))
            in_use.pop(self._config.model, None)
            surplus = list(in_use)[self._config.limits.task_models :]
            for key in [key for key, it in held.items() if it.model.address in surplus]:
                del held[key]
            if not self._loading:  # A load's model has no task here yet.
                self.models.keep_only({it.model.address for it in held.values()})


def _epoch(content: LabelSet) -> str | None:
    return content.stored.head.epoch if content.stored else None
