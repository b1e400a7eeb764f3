"""When work runs, so that a large request holds up no small one.

Quick work is batched on one thread. Long work takes turns on two others, a slice at a time, and
stops soon after its caller has gone.
"""

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Generic, TypeVar

from backmodel.cancellation import run_until
from serving.refusals import Refusal

T = TypeVar("T")
R = TypeVar("R")

QUICK_SECONDS = 0.1
SLICE_SECONDS = 1.0
MAX_BATCH = 32
USABLE_SHARE = 0.75  # of the time-out, since estimates are rough and cores are shared


class Batcher(Generic[T, R]):
    """A lone item starts at once, and those that come meanwhile go together in the next call.

    `work` gives one result an item. If it fails, each item is tried alone, so that one's fault
    fails no other.
    """

    def __init__(self, work: Callable[[list[T]], Sequence[R]]) -> None:
        self._work = work
        self._waiting: deque[tuple[T, Future[R]]] = deque()
        self.thread = ThreadPoolExecutor(1)
        self._busy_since = math.inf

    async def __call__(self, item: T) -> R:
        result = Future[R]()
        self._waiting.append((item, result))
        self.thread.submit(self._take_batch)
        return await asyncio.wrap_future(result)

    def is_busy_for(self, seconds: float) -> bool:
        """Whether the call that is under way began that long ago."""
        return time.monotonic() - self._busy_since >= seconds

    def _take_batch(self) -> None:
        taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), MAX_BATCH))]
        if batch := [it for it in taken if it[1].set_running_or_notify_cancel()]:
            self._busy_since = time.monotonic()
            self._run(batch)
            self._busy_since = math.inf

    def _run(self, batch: list[tuple[T, Future[R]]]) -> None:
        try:
            results = self._work([item for item, _ in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
            else:
                for each in batch:
                    self._run([each])
        else:
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)


class Backlog:
    """The seconds of quick work, and of long work, that a replica has accepted."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._seconds = {"quick": 0.0, "large": 0.0}

    @contextmanager
    def admit(self, seconds: float, field: str = "texts") -> Iterator[None]:
        """Hold room for so much work, or refuse it if it could not finish in time."""
        kind, room = "large" if seconds > QUICK_SECONDS else "quick", self._timeout * USABLE_SHARE
        if seconds > room:
            problem = (
                f"this would take about {seconds:,.1f} s, too long for the `seconds` limit of "
                f"{self._timeout:g}. Send fewer texts, or put the examples in a named task."
            )
            raise Refusal("too_much_work", problem, field)
        if (excess := self._seconds[kind] + seconds - room) > 0:
            problem = f"The server is busy with other {kind} requests. Try again soon."
            raise Refusal("overloaded", problem, retry_after=math.ceil(excess))
        self._seconds[kind] += seconds
        try:
            yield
        finally:
            self._seconds[kind] -= seconds


async def run_on(threads: Executor, function: Callable[..., R], *args: object) -> R:
    """Cancelling this stops `function` at its next `cancellable` step."""
    over = threading.Event()
    try:
        return await asyncio.wrap_future(threads.submit(run_until, over, function, *args))
    finally:
        over.set()
