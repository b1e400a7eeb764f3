"""What Serve cannot count by itself. It already has requests and their latency."""

import string
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import quote
from weakref import WeakKeyDictionary

from backmodel.records import Prediction
from backmodel.tasks.changes import Changes
from serving.log import log_failure
from serving.messages import Answer, ModelId

if TYPE_CHECKING:
    from backmodel import Classifier

MAX_TASKS = 100
MAX_LABELS = 2_000  # of all tasks together
REST = "(rest)"  # the tag that stands for all others
SCORE_BUCKETS = [0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99]


class Series(NamedTuple):
    kind: Literal["counter", "gauge", "histogram"]
    description: str
    tags: tuple[str, ...] = ()


SERIES = {
    "texts": Series("counter", "Texts classified"),
    "abstentions": Series("counter", "Texts that no label fitted"),
    "cache_hits": Series("counter", "Supports that were already encoded"),
    "cache_misses": Series("counter", "Supports that had to be encoded"),
    "model": Series("gauge", "1 for a version that is being served", ("model", "version")),
    "task_texts": Series("counter", "Texts, by their label", ("task", "label")),
    "task_refusals": Series("counter", "Texts that got no label", ("task",)),
    "task_score": Series("histogram", "Best scores", ("task",)),
    "task_corrections": Series("counter", "Examples that edits changed", ("task", "kind")),
}

Update = Callable[[float, dict[str, str]], None]


class Metrics:
    """`export(name, series)` gives the function that takes a series' values, with their tags."""

    def __init__(self, export: Callable[[str, Series], Update]) -> None:
        self._updates = {name: export(name, series) for name, series in SERIES.items()}
        self._tasks: set[object] = set()
        self._labels: set[object] = set()
        self._models: set[ModelId] = set()
        # Each model keeps its own totals, and two answer at once during a switch.
        self._counted: WeakKeyDictionary[Classifier, tuple[int, int]] = WeakKeyDictionary()

    def count_answer(self, answer: Answer, classifier: "Classifier") -> None:
        hits, misses = self._counted.get(classifier, (0, 0))
        self._counted[classifier] = now = classifier.cache_hits, classifier.cache_misses
        self._record("cache_hits", now[0] - hits)
        self._record("cache_misses", now[1] - misses)
        self._record("texts", len(answer.predictions))
        self._record("abstentions", sum(it.label is None for it in answer.predictions))
        if answer.task:
            self._count_task(self._task_tag(answer.task.name), answer.predictions)

    def count_corrections(self, task: str, changes: Changes) -> None:
        for kind in ("added", "corrected", "removed"):
            number = getattr(changes, kind)
            self._record("task_corrections", number, task=self._task_tag(task), kind=kind)

    def show_models(self, models: Collection[ModelId]) -> None:
        for model in self._models.union(models):
            self._record("model", int(model in models), model=model.name, version=model.version)
        self._models = set(models)

    def _count_task(self, task: str, predictions: Sequence[Prediction]) -> None:
        for label, texts in Counter(label for it in predictions for label in it.labels).items():
            has_series = task != REST and _admits(self._labels, (task, label), MAX_LABELS)
            self._record("task_texts", texts, task=task, label=label if has_series else REST)
        self._record("task_refusals", sum(it.label is None for it in predictions), task=task)
        for prediction in predictions:
            self._record("task_score", next(iter(prediction.scores.values())), task=task)

    def _task_tag(self, name: str) -> str:
        return name if _admits(self._tasks, name, MAX_TASKS) else REST

    def _record(self, name: str, value: float, **tags: str) -> None:
        """Whatever goes wrong here fails no request."""
        if value or SERIES[name].kind != "counter":  # Ray refuses to add 0.
            try:
                self._updates[name](value, {key: _in_ascii(it) for key, it in tags.items()})
            except Exception as error:
                log_failure("Counting", error)


def _admits(seen: set[object], value: object, most: int) -> bool:
    """Users name tasks and labels, so only the first `most` get a series of their own."""
    if len(seen) < most:
        seen.add(value)
    return value in seen


@lru_cache(MAX_TASKS + MAX_LABELS)
def _in_ascii(tag: str) -> str:
    """Ray takes nothing else in a tag."""
    return quote(tag, safe=f"{string.punctuation} ")
