"""From a job to its answer. The routes call this, on the event loop, and nothing else."""

import asyncio
import math
import threading
from bisect import bisect
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from itertools import accumulate, chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from backmodel.errors import BackmodelError, InputError, RegistryError
from backmodel.records import Scored, Text
from backmodel.tasks.errors import NoSuchTaskError
from backmodel.tasks.records import Content
from backmodel.tasks.store import TaskStore
from serving.config import ServerConfig
from serving.log import log_failure
from serving.messages import Answer, Job, Status
from serving.metrics import Metrics
from serving.refusals import Refusal
from serving.replica.limits import enforce
from serving.replica.models import Model
from serving.replica.scheduling import (
    MAX_BATCH,
    QUICK_SECONDS,
    SLICE_SECONDS,
    Backlog,
    Batcher,
    run_on,
)
from serving.replica.task_file import Shared, TaskFile
from serving.replica.tasks import NamedTask, TaskCache
from serving.replica.unsure import Keeper
from serving.replica.watch import Watch

if TYPE_CHECKING:
    from backmodel import Task

T = TypeVar("T")


class Call(NamedTuple):
    """A job, with the model that is to answer it and the task that it names, if any."""

    job: Job
    model: Model
    named: NamedTask | None

    def task(self) -> "Task":
        if self.named:
            return self.named.task
        examples, labels, _ = self.job.task_spec
        clean = self.job.options.clean
        return self.model.classifier.task(examples, labels, use_names=True, clean=clean)

    def preparing_seconds(self) -> float:
        examples, labels, _ = self.job.task_spec
        if self.named or self.model.classifier.cached_task(examples, labels, self.job.options):
            return 0
        described = (Text(" ".join([it.name, it.description or "", *it.related])) for it in labels)
        return self.model.seconds([*(it.text for it in examples), *described])


class Service:
    """One replica. It keeps the last good version of each task file in `shared`, for the others."""

    def __init__(self, config: ServerConfig, metrics: Metrics, shared: Shared) -> None:
        self.config, self.limits, self.metrics = config, config.limits, metrics
        self.store = TaskStore(config.tasks_uri, config.home)
        self.files = {name: TaskFile(name, config, shared) for name in config.tasks}
        self.tasks = TaskCache(config, self.store, self.files)
        self.models = self.tasks.models
        self._file_watches = [file.watch(self.tasks.replace_file) for file in self.files.values()]
        self._keeper = Keeper(self.store, config.keep_unsure)
        self._reports: WeakKeyDictionary[Task, dict[str, Any]] = WeakKeyDictionary()
        self._open_requests = 0
        self._backlog = Backlog(config.limits.seconds)
        self._quick = Batcher(predict_together)
        self._long_threads = ThreadPoolExecutor(2)

    def start(self) -> None:
        """Load the files and the model. A registry that is away, or lacks it, is left to `poll`."""
        for watch in self._file_watches:
            watch.start()
        try:
            self.models.watch.start()
        except RegistryError:
            self.models.watch.poll()

    def poll(self) -> None:
        for watch in self._watches():
            watch.poll()
        self.metrics.show_models([model.id for model in list(self.models.current.values())])

    def follow(self, until: threading.Event) -> None:
        """Keep up with changes. A store can hang, so it has a thread of its own."""

        def repeat(poll: Callable[[], None]) -> None:
            while not until.wait(self.config.poll_seconds):
                try:
                    poll()
                except Exception as error:  # Or the replica would serve old versions for good.
                    log_failure("A check for changes", error)

        for poll in (self.poll, self.tasks.refresh):
            threading.Thread(target=repeat, args=[poll], daemon=True).start()

    def status(self) -> Status:
        """Raises a `Refusal`, with the reason, while there is no model."""
        model, files = self.models.default, self.files.values()
        problems = [*(it.problem for it in self._watches()), *(it.loss for it in files)]
        facts = {**model.classifier.describe(), "source": model.address}
        return Status(model.id, facts, list(filter(None, [*problems, self.tasks.problem])))

    async def task(self, name: str) -> NamedTask:
        async with self._request():
            return await self.tasks.find(name)

    async def run(self, function: Callable[..., T], *args: object) -> T:
        """Call into the engine as long work."""
        return await run_on(self._long_threads, function, *args)

    async def classify(self, job: Job) -> Answer:
        enforce(self.limits, job)
        async with self._request():
            call = self.call(job, await self._named_in(job))
            preparing, classifying = call.preparing_seconds(), call.model.seconds(job.texts)
            seconds = preparing + classifying
            with self._backlog.admit(seconds, "body" if preparing > classifying else "texts"):
                return await self._answer(call, seconds)

    def call(self, job: Job, named: NamedTask | None) -> Call:
        if not named:
            return Call(job, self.models.default, None)
        options = named.task.options(job.options.model_dump(exclude_unset=True))
        return Call(job._replace(options=options), named.model, named)

    async def classify_each(self, calls: Sequence[Call]) -> list[Answer | InputError]:
        """Answer calls about the same texts, which each model encodes once."""

        async def outcome(call: Call) -> Answer | InputError:
            try:
                return await self._answer(call, seconds)
            except InputError as error:
                return error

        texts = {call.model: call.job.texts for call in calls}
        seconds = sum(model.seconds(its) for model, its in texts.items())
        seconds += sum(call.preparing_seconds() for call in calls)
        async with self._request():
            with self._backlog.admit(seconds, "body"):
                threads = self._long_threads if seconds > QUICK_SECONDS else self._quick.thread
                _held = [await run_on(threads, it.classifier.encode, texts[it]) for it in texts]
                return [await outcome(call) for call in calls]

    async def report(self, name: str) -> dict[str, Any]:
        async with self._request():
            named = await self.tasks.find(name)
            if named.task not in self._reports:
                self._reports[named.task] = await self.run(named.task.report)
            return {"model": named.model.id, "task": named.id, **self._reports[named.task]}

    async def review(self, job: Job, count: int) -> dict[str, Any]:
        """`texts` in the answer is how many were looked at."""
        enforce(self.limits, job, "reviewed_texts")
        async with self._request():
            named, texts = await self.tasks.find(job.task_spec.task or ""), list(job.texts)
            if named.stored and not texts:
                texts = await self._own_texts(named.stored, named.model)
            with self._backlog.admit(named.model.seconds(texts)):
                review = await self.run(named.task.review, texts, count)
            return {"model": named.model.id, "task": named.id, "texts": len(texts), **review}

    @asynccontextmanager
    async def _request(self) -> AsyncIterator[None]:
        """Hold a place in the queue, until the time-out at the latest."""
        if self._open_requests >= MAX_BATCH + self.limits.queue:
            problem = (
                f"{self.limits.queue} requests are waiting, the `queue` limit. Try again soon."
            )
            raise Refusal("overloaded", problem, retry_after=1)
        self._open_requests += 1
        try:
            async with asyncio.timeout(self.limits.seconds):
                yield
        except TimeoutError:
            problem = (
                f"There was no answer within the `seconds` limit of {self.limits.seconds:g}. "
                "Try again, with fewer texts."
            )
            raise Refusal("timeout", problem) from None
        except BackmodelError:
            raise
        except Exception as error:  # Serve would log its message, which may quote a text.
            raise Refusal("internal_error", log_failure("The model", error)) from None
        finally:
            self._open_requests -= 1

    async def _named_in(self, job: Job) -> NamedTask | None:
        if not (name := job.task_spec.task):
            return None
        try:
            named = await self.tasks.find(name)
            clean = job.options.clean or self.config.clean or named.model.classifier.cleans
            if "clean" in job.options.model_fields_set and clean != named.task.cleans:
                return await self.tasks.find(name, clean=clean)
            return named
        except NoSuchTaskError as error:  # The name is a field here, and not the path, so no 404.
            files = f"The server has {', '.join(self.files)} from files. " if self.files else ""
            problem = f"there is no such task. {files}{error}"
            raise Refusal("invalid_request", problem, "task") from None

    async def _own_texts(self, content: Content, model: Model) -> list[Text]:
        """The unsure texts that were kept, then the unlabelled ones, while there is time."""
        most = self.limits.reviewed_texts
        newest = chain(await self._keeper.kept(content.head, most), reversed(content.unlabelled))
        texts = list(dict.fromkeys(islice(newest, most)))
        seconds = list(accumulate(model.seconds([text]) for text in texts))
        return texts[: bisect(seconds, self.limits.seconds / 2)]

    async def _answer(self, call: Call, seconds: float) -> Answer:
        job, model, named = call
        scored = await (self._in_slices(call) if seconds > QUICK_SECONDS else self._quick(call))
        if named and named.stored:
            unsure = [text for text, it in zip(job.texts, scored, strict=True) if it.is_unsure]
            self._keeper.keep(named.stored.head, unsure)
        answer = Answer(model.id, [it.prediction for it in scored], named.id if named else None)
        self.metrics.count_answer(answer, model.classifier)
        return answer

    async def _in_slices(self, call: Call) -> list[Scored]:
        job, task = call.job, await self.run(call.task)
        slices = max(1, call.model.seconds(job.texts) / SLICE_SECONDS)
        size, scored = math.ceil(len(job.texts) / slices) or 1, []
        for start in range(0, len(job.texts), size):
            texts = job.texts[start : start + size]
            scored += await self.run(task.predict, texts, job.options, job.among)
        return scored

    def _watches(self) -> list[Watch]:
        return [*self._file_watches, *self.models.watches]


def predict_together(calls: Sequence[Call]) -> list[list[Scored]]:
    """Calls that differ only in their texts go through the engine as one."""
    groups = defaultdict(list)
    for index, call in enumerate(calls):
        groups[call._replace(job=call.job._replace(texts=()))].append(index)
    results: dict[int, list[Scored]] = {}
    for alike, indices in groups.items():
        texts = [text for index in indices for text in calls[index].job.texts]
        scored = iter(alike.task().predict(texts, alike.job.options, alike.job.among))
        results |= {index: list(islice(scored, len(calls[index].job.texts))) for index in indices}
    return [results[index] for index in range(len(calls))]
