"""Keep a replica on the newest model and tasks, with no pause between two versions."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from backmodel.config import BUILT_IN_MODELS
from backmodel.data.label_set import LabelSet
from backmodel.errors import CheckpointError, RegistryError
from backmodel.registry import Registry
from backmodel.tasks.errors import StoreError
from backmodel.tasks.store import TaskStore
from serving.config import ServerConfig
from serving.log import logger
from serving.messages import ModelId, TaskFacts, TaskId
from serving.replica.named import NamedTask
from serving.replica.stored.shelf import Shelf
from serving.replica.task_file import Shared, TaskFile, name_clash
from serving.replica.watch import Watch, file_stamp
from serving.replica.workload import Pace, try_model

if TYPE_CHECKING:
    from backmodel import Classifier


@dataclass(frozen=True, eq=False)
class Served:
    """A model that has been tried, with its tasks from files and its `shelf` of stored ones.

    A request uses one from start to end.
    """

    classifier: "Classifier"
    pace: Pace
    tasks: Mapping[str, NamedTask]
    shelf: Shelf

    @property
    def model(self) -> ModelId:
        return ModelId(self.classifier.name, self.classifier.version)

    def with_task(self, name: str, task: NamedTask) -> "Served":
        """What a request for a stored task uses."""
        return replace(self, tasks={name: task})


class Follower:
    """Builds each new `served` beside the old one, then replaces the reference.

    One thread starts and polls it. Any thread may read `served` and `problems`.
    """

    def __init__(self, config: ServerConfig, shared: Shared | None = None) -> None:
        self.served: Served | None = None
        self.store = TaskStore(config.tasks_uri, config.home)
        self._store_problem: str | None = None
        self._config = config
        self._registry = Registry(config.home, config.tracking_uri)
        self._tasks = [
            TaskFile(name, config, {} if shared is None else shared) for name in config.tasks
        ]
        self._model = Watch(f"The model at {config.model}", self._find_model, self._load_model)
        self._files = [
            Watch(f"Task {file.name!r}", file.stamp, partial(self._load_task, file))
            for file in self._tasks
        ]

    @property
    def problems(self) -> list[str]:
        failures = [watch.problem for watch in (self._model, *self._files)]
        return list(
            filter(None, [*failures, self._store_problem, *(file.loss for file in self._tasks)])
        )

    def check(self) -> list[str]:
        """The task files' warnings. Raises if one cannot be read, or there is no such model.

        It loads no model.
        """
        label_sets = [file.read() for file in self._tasks]
        if not self._find_model() and self._config.model not in BUILT_IN_MODELS:
            raise CheckpointError(
                f"There is no model at {self._config.model}. Give --model a folder that `backmodel "
                "train` wrote, an address such as models:/back@champion, or 'base'."
            )
        return [warning for it in label_sets if it for warning in it.warnings]

    def start(self) -> None:
        """Return only with everything loaded. Until then, Serve keeps requests on other replicas.

        A registry that is away, or has no such model yet, is waited for. Serve would give up for
        good after three failures.
        """
        for watch in self._files:
            watch.start()
        said = None
        while self.served is None:
            try:
                self._model.start()
            except RegistryError as error:
                if said != (said := str(error)):  # In HAProxy mode, only errors are flushed.
                    logger.error("Waiting for the model. %s", said)
                time.sleep(self._config.poll_seconds)

    def poll(self) -> None:
        for watch in (*self._files, self._model):
            watch.poll()

    def poll_store(self) -> None:
        """A store can hang, so this is for a thread of its own."""
        try:
            heads = []
            if (served := self.served) and (len(served.shelf) or self._tasks):
                served.shelf.refresh(heads := self.store.heads())
            self._store_problem = name_clash(self._config, heads)
        except StoreError as error:
            self._store_problem = f"Stored tasks are served as they last were. {error}"

    def label_set(self, name: str) -> LabelSet:
        return next(file.label_set for file in self._tasks if file.name == name)

    def _find_model(self) -> object:
        """A version's own address, or the state of a folder's files."""
        if self._config.model.startswith("models:/"):
            return self._registry.resolve(self._config.model).address
        return file_stamp(self._config.model)

    def _load_model(self, found: object) -> None:
        from backmodel import Classifier

        config = self._config
        classifier = Classifier.load(
            found if isinstance(found, str) else config.model,
            home=config.home,
            tracking_uri=config.tracking_uri,
            exact=config.exact,
            device=config.replica_device,
        )
        pace = try_model(classifier)
        tasks = {
            file.name: self._prepare(classifier, file.name, file.label_set) for file in self._tasks
        }
        shelf = Shelf(classifier, self.store, config.limits.task_bytes)
        if self.served:
            shelf.take_over(self.served.shelf)
        self.served = Served(classifier, pace, tasks, shelf)

    def _load_task(self, file: TaskFile, _stamp: object) -> None:
        if (label_set := file.read()) is None:
            logger.warning(file.loss)
            return
        if served := self.served:
            tasks = {
                **served.tasks,
                file.name: self._prepare(served.classifier, file.name, label_set),
            }
            self.served = replace(served, tasks=tasks)
        file.adopt(label_set)
        for warning in label_set.warnings:
            logger.warning(warning)

    def _prepare(self, classifier: "Classifier", name: str, label_set: LabelSet) -> NamedTask:
        task = classifier.prepare(label_set.examples, label_set.labels, clean=self._config.clean)
        facts = TaskFacts(task.labels, task.size, list(label_set.warnings))
        return NamedTask(TaskId(name, None), task, facts)
