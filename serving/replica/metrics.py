"""What Serve cannot count by itself. It already has requests, latency and batch sizes."""

import collections
from collections.abc import Sequence
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from ray.util.metrics import Counter, Gauge, Histogram

from backmodel.records import Prediction
from serving.messages import Answer, ModelId, TaskId
from serving.series import MAX_LABELS, MAX_TASKS, REST, Series, record

if TYPE_CHECKING:
    from backmodel import Classifier

_SCORE_BUCKETS = [0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99]


class ReplicaMetrics:
    """One replica's series. Ray exports them with the prefix `ray_`."""

    def __init__(self, deployment: str) -> None:
        def counter(name: str, description: str) -> Counter:
            metric = Counter(f"backmodel_{name}", description, ("deployment",))
            metric.set_default_tags({"deployment": deployment})
            return metric

        self._texts = counter("texts", "Texts classified")
        self._abstentions = counter("abstentions", "Texts that no label fitted")
        self._cache_hits = counter("cache_hits", "Supports that were already encoded")
        self._cache_misses = counter("cache_misses", "Supports that had to be encoded")
        self._model = Gauge(
            "backmodel_model", "1 for the version being served", ("deployment", "model", "version")
        )
        self._model.set_default_tags({"deployment": deployment})
        self._tasks = _TaskMetrics()
        self._current: ModelId | None = None
        # Each model keeps its own totals, and two answer at once during a switch.
        self._counted: WeakKeyDictionary[Classifier, tuple[int, int]] = WeakKeyDictionary()

    def count(self, answer: Answer, classifier: "Classifier") -> None:
        _add(self._texts, len(answer.predictions))
        _add(self._abstentions, sum(prediction.label is None for prediction in answer.predictions))
        if answer.task:
            self._tasks.count(answer.task, answer.predictions)
        hits, misses = self._counted.get(classifier, (0, 0))
        self._counted[classifier] = now = classifier.cache_hits, classifier.cache_misses
        _add(self._cache_hits, now[0] - hits)
        _add(self._cache_misses, now[1] - misses)

    def show_model(self, model: ModelId) -> None:
        if self._current and self._current != model:
            self._set_model(self._current, 0)
        self._set_model(model, 1)
        self._current = model

    def _set_model(self, model: ModelId, value: int) -> None:
        record(self._model.set, value, model=model.name, version=model.version)


class _TaskMetrics:
    """What shows drift in a named task."""

    def __init__(self) -> None:
        self._texts = Counter("backmodel_task_texts", "Texts, by their label", ("task", "label"))
        self._refusals = Counter("backmodel_task_refusals", "Texts that got no label", ("task",))
        self._scores = Histogram("backmodel_task_score", "Best scores", _SCORE_BUCKETS, ("task",))
        self._named_tasks = Series[str](MAX_TASKS)
        self._named_labels = Series[tuple[str, str]](MAX_LABELS)

    def count(self, task: TaskId, predictions: Sequence[Prediction]) -> None:
        is_named = self._named_tasks.admits(task.name)
        name = task.name if is_named else REST
        chosen = collections.Counter(label for it in predictions for label in it.labels)
        for label, texts in chosen.items():
            has_series = is_named and self._named_labels.admits((task.name, label))
            _add(self._texts, texts, task=name, label=label if has_series else REST)
        _add(self._refusals, sum(it.label is None for it in predictions), task=name)
        for prediction in predictions:
            record(self._scores.observe, next(iter(prediction.scores.values())), task=name)


def _add(counter: Counter, amount: int, **tags: str) -> None:
    if amount:  # Ray refuses to add 0.
        record(counter.inc, amount, **tags)
