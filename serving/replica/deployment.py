"""A replica of the episodic or the zero-shot deployment.

Quick jobs are batched on one thread. Long ones take turns on two others, a slice at a time, so
that none holds up the quick ones. Each stops soon after its caller has gone.
"""

import asyncio
import math
import os
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

from ray import serve

from backmodel.cancellation import run_until
from backmodel.data.label_set import LabelSet
from backmodel.errors import BackmodelError
from backmodel.records import Scored
from backmodel.tasks.errors import NoSuchTaskError
from infra.ray_compat import SharedValues, confine_replica
from serving.config import ServerConfig
from serving.log import log_failure, open_log
from serving.messages import Answer, Job, Status
from serving.refusals import Refusal
from serving.replica import scoring
from serving.replica.finding import Finder
from serving.replica.following import Follower, Served
from serving.replica.metrics import ReplicaMetrics
from serving.replica.stored.keeping import Keeper
from serving.replica.workload import QUICK_SECONDS, Backlog

if TYPE_CHECKING:
    from backmodel import Task

T = TypeVar("T")

MAX_ONGOING_REQUESTS = 32
_SLICE_SECONDS = 1.0
_MIN_THREADS = 2


class Replica:
    """`variables` are from the process that built the application, and replace the node's own."""

    def __init__(self, config: ServerConfig, variables: Mapping[str, str]) -> None:
        confine_replica()
        os.environ.update(variables)
        open_log(config.home)
        _borrow_idle_cores(config.cpus_per_replica)
        self._deployment = serve.get_replica_context().deployment
        self._max_reviewed = config.limits.reviewed_texts
        self._backlog = Backlog(config.limits.seconds)
        self._metrics = ReplicaMetrics(self._deployment)
        self._quick_thread = ThreadPoolExecutor(1)
        self._long_threads = ThreadPoolExecutor(2)
        self._follower = Follower(config, SharedValues())
        self._follower.start()
        self._finder = Finder(config, self._follower.store)
        self._keeper = Keeper(self._follower.store, config.keep_unsure)
        self._reports: WeakKeyDictionary[Task, dict[str, Any]] = WeakKeyDictionary()
        # Not Serve's `reconfigure`, which pauses a replica for the load and hangs it on a failure.
        for poll in (self._follow_model, self._follower.poll_store):
            threading.Thread(target=_repeat, args=[poll, config.poll_seconds], daemon=True).start()

    async def classify(self, job: Job) -> Answer | Refusal:
        return await _or_refusal(self._answer(job))

    async def report(self, name: str) -> dict[str, Any] | Refusal:
        return await _or_refusal(self._report(name))

    async def review(self, job: Job, count: int) -> dict[str, Any] | Refusal:
        return await _or_refusal(self._review(job, count))

    async def file_task(self, name: str) -> LabelSet:
        return self._follower.label_set(name)

    async def status(self) -> Status:
        served, problems = self._served(), self._follower.problems
        tasks = {name: task.facts for name, task in served.tasks.items()}
        return Status(self._deployment, served.model, served.classifier.describe(), tasks, problems)

    async def _answer(self, job: Job) -> Answer:
        served, name, named = self._served(), job.task_spec.task, None
        if name:
            try:
                named = await self._finder.find(served, name, clean=job.options.clean)
            except NoSuchTaskError as error:
                raise self._finder.unknown(error) from None
            served = served.with_task(name, named)
        preparing, classifying = scoring.seconds(served, job)
        with self._backlog.admit(preparing, classifying):
            if preparing + classifying > QUICK_SECONDS:
                outcome: scoring.Outcome = await self._in_slices(served, job, classifying)
            else:
                outcome = await self._in_batch((served, job))
        if isinstance(outcome, Exception):
            raise outcome
        if named and named.stored:
            unsure = [text for text, it in zip(job.texts, outcome, strict=True) if it.is_unsure]
            self._keeper.keep(named.stored.head, unsure)
        answer = Answer(
            served.model, [it.prediction for it in outcome], named.id if named else None
        )
        self._metrics.count(answer, served.classifier)
        return answer

    async def _report(self, name: str) -> dict[str, Any]:
        served = self._served()
        named = await self._finder.find(served, name)
        if named.task not in self._reports:
            self._reports[named.task] = await _on(self._long_threads, named.task.report)
        return {"model": served.model, "task": named.id, **self._reports[named.task]}

    async def _review(self, job: Job, count: int) -> dict[str, Any]:
        """`texts` in the answer is how many were looked at."""
        served, name = self._served(), job.task_spec.task or ""
        named = await self._finder.find(served, name)
        if named.stored and not job.texts:
            kept = await _on(None, self._keeper.kept, named.stored.head, self._max_reviewed)
            job = job._replace(texts=tuple(kept))
        with self._backlog.admit(*scoring.seconds(served, job)):
            review = await _on(self._long_threads, named.task.review, job.texts, count)
        return {"model": served.model, "task": named.id, "texts": len(job.texts), **review}

    def _served(self) -> Served:
        assert self._follower.served is not None  # The constructor waited for it.
        return self._follower.served

    # With no wait, a lone request starts at once, and a batch is whatever came during the last.
    @serve.batch(max_batch_size=MAX_ONGOING_REQUESTS // 2, batch_wait_timeout_s=0)
    async def _in_batch(self, batch: list[tuple[Served, Job]]) -> list[scoring.Outcome]:
        return await _on(self._quick_thread, scoring.classify_batch, batch)

    async def _in_slices(self, served: Served, job: Job, seconds: float) -> list[Scored]:
        task = await _on(self._long_threads, scoring.task_for, served, job)
        size = math.ceil(len(job.texts) * _SLICE_SECONDS / max(seconds, _SLICE_SECONDS))
        predictions: list[Scored] = []
        for start in range(0, len(job.texts), size or 1):
            part = job._replace(texts=job.texts[start : start + size])
            predictions += await _on(self._long_threads, scoring.classify, task, part)
        return predictions

    def _follow_model(self) -> None:
        self._follower.poll()
        self._metrics.show_model(self._served().model)


def _repeat(poll: Callable[[], None], interval: float) -> None:
    while True:
        try:
            poll()
        except Exception as error:  # Or the replica would answer from old versions for good.
            log_failure("A check for changes", error)
        time.sleep(interval)


async def _or_refusal(work: Awaitable[T]) -> T | Refusal:
    try:
        return await work
    except BackmodelError as error:
        return Refusal.of(error)
    except Exception as error:
        return Refusal("internal_error", log_failure("The model", error))


def _borrow_idle_cores(reserved: float) -> None:
    """Ray gives a fraction of a CPU one thread. Call this before torch is imported."""
    threads = min(max(_MIN_THREADS, int(reserved)), os.cpu_count() or 1)
    # Threads that spin while they wait would take the core from whoever did reserve it.
    os.environ.update(OMP_NUM_THREADS=str(threads), OMP_WAIT_POLICY="PASSIVE")


async def _on(threads: ThreadPoolExecutor | None, function: Callable[..., T], *args: object) -> T:
    """Call `function` on those threads, or else the loop's own. Cancelling this stops it."""
    over = threading.Event()
    try:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(threads, run_until, over, function, *args)
    finally:
        over.set()
