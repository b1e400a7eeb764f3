"""The stored tasks that one model has prepared, within a bound in bytes."""

import asyncio
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from cachetools import Cache, LRUCache

from backmodel.errors import InputError
from backmodel.tasks.encodings import StoredEncodings
from backmodel.tasks.records import Address, Content, Head
from backmodel.tasks.store import TaskStore
from serving.messages import TaskFacts, TaskId
from serving.replica.named import NamedTask

if TYPE_CHECKING:
    from backmodel import Classifier

_THREADS = 2  # so that a correction does not wait for a large task's first load


class Key(NamedTuple):
    address: Address
    clean: bool


class _Entry(NamedTuple):
    content: Content
    named: NamedTask

    def is_for(self, key: Key, head: Head) -> bool:
        revision = head.tags.get(str(key.address.revision), key.address.revision or head.revision)
        return (self.content.head.epoch, self.content.revision) == (head.epoch, revision)


class Shelf:
    """A task is prepared when it is asked for, and the one that was used longest ago makes room.

    Threads may share it.
    """

    def __init__(self, classifier: "Classifier", store: TaskStore, max_bytes: int) -> None:
        self._classifier, self._store = classifier, store
        # A task that is larger than the bound is held alone.
        self._entries: LRUCache[Key, _Entry] = LRUCache(
            max_bytes, lambda entry: min(entry.named.task.nbytes, max_bytes)
        )
        self._loading: dict[Key, Future[_Entry]] = {}
        self._lock = threading.Lock()
        self._threads = ThreadPoolExecutor(_THREADS)

    def __len__(self) -> int:
        return len(self._entries)

    def held(self, key: Key) -> NamedTask | None:
        """Whatever revision is at hand."""
        entry = self._entry(key)
        return entry.named if entry else None

    async def at_least(self, key: Key, head: Head) -> NamedTask:
        """The task as `head` has it, or as it has become since."""
        head.resolve(key.address.revision)
        entry = self._entry(key)
        # A load that is under way may have read the store before the edit. The next one has not.
        for _ in range(2):
            if entry and entry.is_for(key, head):
                break
            entry = await asyncio.shield(asyncio.wrap_future(self._load_once(key)))
        assert entry
        return entry.named

    def refresh(self, heads: Sequence[Head]) -> None:
        """Let go of what was erased or deleted, and start to prepare what was edited."""
        by_name = {head.name: head for head in heads}
        for key, entry in self._snapshot():
            head = by_name.get(key.address.name)
            if not head or head.epoch != entry.content.head.epoch:
                self._drop(key)
            elif not entry.is_for(key, head):
                self._load_once(key)

    def take_over(self, other: "Shelf") -> None:
        """Prepare the tasks that another model is serving, so that none waits at the switch."""
        for key, entry in other._snapshot():
            if key.address.revision is None:
                with suppress(InputError):  # A request for it is told why.
                    self._prepare(key, entry.content)

    def _entry(self, key: Key) -> _Entry | None:
        with self._lock:
            return self._entries.get(key)

    def _snapshot(self) -> list[tuple[Key, _Entry]]:
        """Reading through `Cache` does not count as a use."""
        with self._lock:
            return [(key, Cache.__getitem__(self._entries, key)) for key in self._entries]

    def _drop(self, key: Key) -> None:
        with self._lock:
            self._entries.pop(key, None)

    def _load_once(self, key: Key) -> Future[_Entry]:
        with self._lock:
            if key not in self._loading:
                self._loading[key] = self._threads.submit(self._load, key)
            return self._loading[key]

    def _load(self, key: Key) -> _Entry:
        try:
            content, entry = self._store.read(key.address), self._entry(key)
            return (
                entry if entry and entry.is_for(key, content.head) else self._prepare(key, content)
            )
        except InputError:
            self._drop(key)
            raise
        finally:
            with self._lock:
                del self._loading[key]

    def _prepare(self, key: Key, content: Content) -> _Entry:
        entry = self._entry(key)
        earlier = entry.named if entry and entry.content.head.epoch == content.head.epoch else None
        task = self._classifier.revised_task(
            content.examples,
            content.labels,
            earlier.task if earlier else None,
            partial(StoredEncodings, self._store.database, content.head),
            clean=key.clean,
        )
        task_id, facts = (
            TaskId(content.head.name, content.revision),
            TaskFacts(task.labels, task.size, []),
        )
        entry = _Entry(content, NamedTask(task_id, task, facts, content))
        with self._lock:
            self._entries[key] = entry
        return entry
