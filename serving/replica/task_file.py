"""A named task's files: when they have changed, and which version of them to serve."""

import pickle
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Protocol

from backmodel.data import ReadOptions
from backmodel.data.io.descriptions import label_files
from backmodel.data.io.files import File
from backmodel.data.label_set import LabelSet
from backmodel.data.sources import read_source
from backmodel.errors import SettingsError
from backmodel.phrases import listed
from backmodel.tasks.errors import StoreError
from backmodel.tasks.records import TaskHead
from backmodel.tasks.store import TaskStore
from serving.config import ServerConfig
from serving.log import logger
from serving.messages import TaskFacts
from serving.replica.watch import Watch

MAX_LOSS = 0.2  # of a task's labels or examples. More is likelier a cut file than an edit.


class Shared(Protocol):
    """Values that all of a server's replicas see."""

    def get(self, key: str, /) -> bytes | None: ...

    def __setitem__(self, key: str, value: bytes, /) -> None: ...


class TaskFile:
    """`label_set` is the last good version. `loss` says why the one on disk is not served.

    The last good version is `shared`, so that a replica which starts later serves it too.
    """

    def __init__(self, name: str, config: ServerConfig, shared: Shared) -> None:
        self.name = name
        self.loss: str | None = None
        self._source, self._home = config.tasks[name], config.home
        self._options = ReadOptions(
            config.text_columns,
            config.label_column,
            config.encoding,
            header=config.header,
            tag_separator=config.tag_separator,
        )
        self._shared, self._key = shared, f"task file {self._source} {self._options}"
        self.label_set = self._last_shared()
        self._unconfirmed: LabelSet | None = None

    @property
    def facts(self) -> TaskFacts:
        labels = sorted(label.name for label in self.label_set.labels)
        return TaskFacts(labels, len(self.label_set.examples), list(self.label_set.warnings))

    def watch(self, serve: Callable[[str, LabelSet], None]) -> Watch:
        """It gives `serve` the task's name and each new version, which that is to `adopt`."""

        def changed(_stamp: object) -> None:
            if label_set := self.read():
                serve(self.name, label_set)
            for warning in label_set.warnings if label_set else [self.loss]:
                logger.warning(warning)

        return Watch(f"Task {self.name!r}", self._stamp, changed)

    def _stamp(self) -> object:
        """A value that changes when the examples do, or any file that may describe their labels."""
        data = File.at(self._source)
        # This replica may have started just after the `touch` that the others saw.
        is_confirmed = bool(self._unconfirmed and self._unconfirmed == self._last_shared())
        return is_confirmed, [file.location.files() for file in (data, *label_files(data))]

    def read(self) -> LabelSet | None:
        """The version on disk, unless it has lost much. Saving the same one again confirms it."""
        corpus = read_source(self._source, self._options, self._home, keep_numbers=True).corpus
        old, new = self.label_set, LabelSet.of(corpus, corpus.task_labels())
        sizes = [(len(old.labels), len(new.labels)), (len(old.examples), len(new.examples))]
        if new == self._unconfirmed or all(was - now <= MAX_LOSS * was for was, now in sizes):
            return new
        self._unconfirmed = new
        self.loss = (
            f"The file of task {self.name!r} went from {len(old.labels):,} labels to "
            f"{len(new.labels):,}, and from {len(old.examples):,} examples to "
            f"{len(new.examples):,}, so the earlier version is still served. If it was cut short, "
            "restore it. If not, `touch` the file."
        )
        return None

    def adopt(self, new: LabelSet) -> None:
        self.label_set, self.loss, self._unconfirmed = new, None, None
        self._shared[self._key] = pickle.dumps(new)

    def _last_shared(self) -> LabelSet:
        saved = self._shared.get(self._key)
        return pickle.loads(saved) if saved else LabelSet([], [], [])


def require_distinct_names(config: ServerConfig) -> None:
    """Replicas only report a clash, so that storing a task never keeps one from starting."""
    if config.tasks:
        with suppress(StoreError):
            if problem := name_clash(config, TaskStore(config.tasks_uri, config.home).heads()):
                raise SettingsError(problem)


def name_clash(config: ServerConfig, stored: Iterable[TaskHead]) -> str | None:
    """What is wrong, if a task from a file has the name of a stored one."""
    if names := [head.name for head in stored if head.name in config.tasks]:
        return (
            f"A task from a file hides the stored task of its name: {listed(names)}. Give the file "
            "another name in --task, or leave it out to serve the stored task."
        )
    return None
