"""Two revisions of a task, or two models, on the same tests."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from backmodel.engine import metrics
from backmodel.errors import InputError
from backmodel.evaluation.result import Gain, Interval
from backmodel.phrases import plain
from backmodel.records import NO_LABEL, Example, Text
from backmodel.tasks.records import Content

if TYPE_CHECKING:
    from backmodel.task import Task

Labels = frozenset[str]


class Side(NamedTuple):
    """A task, the examples and the revision that it was made from, and its options."""

    task: "Task"
    examples: Sequence[Example]
    stored: Content | None
    options: Mapping[str, Any]

    def answers(self, texts: Sequence[Text]) -> list[Labels]:
        """To choose a catch-all is to refuse."""
        found = self.task.classify(texts, **{**self.options, "top_k": 1})
        return [frozenset(it.labels) - self.catch_alls() for it in found]

    def catch_alls(self) -> Labels:
        return frozenset(compress(self.task.labels, self.task.catch_all))


def compare(new: Side, old: Side, tests: Sequence[Example]) -> dict[str, Any]:
    """How far `new` is ahead of `old` on its own `tests`, as JSON values.

    A test is right if it gets one of its labels (with `multi_label`, just those), or none if it
    has none. One that either side has as an example is left out.
    """
    labels_of = defaultdict[Text, set[str]](set)
    for text, label in tests:
        labels_of[text].add(label)
    own = {plain(text.text) for text, _ in old.examples}
    texts = [text for text in labels_of if plain(text.text) not in own]
    if not texts:
        which = "that are not examples on the other side" if tests else "to compare on"
        raise InputError(
            "tests", f"there are none {which}. Add some labelled rows of real traffic."
        )
    refusals, renamed = {NO_LABEL, *new.catch_alls()}, _renamed(old.stored, new.stored)
    true = [frozenset(labels_of[text] - refusals) for text in texts]
    now, given = new.answers(texts), old.answers(texts)
    before = [frozenset(renamed.get(it, it) for it in each) - refusals for each in given]
    is_right, was_right = _right(true, now, new.options), _right(true, before, old.options)

    leads = is_right.astype(float) - was_right
    gain = Gain(*Interval.of(leads, (-1.0, 1.0)))  # Bonett and Price's interval
    changed = [
        {
            "text": texts[row].text,
            "true": sorted(true[row]),
            "before": sorted(given[row]),
            "now": sorted(now[row]),
            "outcome": ("broken", "changed", "fixed")[int(leads[row]) + 1],
        }
        for row in np.argsort(leads, kind="stable").tolist()
        if now[row] != before[row] or leads[row]
    ]
    return {
        "rows": len(texts),
        "left_out": len(labels_of) - len(texts),
        "now": metrics.accuracy(is_right),
        "before": metrics.accuracy(was_right),
        "gain": gain.mean,
        "ci95": gain.ci95,
        "is_worse": gain.is_clear and gain.mean < 0,
        "labels": _moved(true, was_right.tolist(), is_right.tolist()),
        "changed": changed,
    }


def _renamed(old: Content | None, new: Content | None) -> dict[str, str]:
    """What one revision's labels are in another of the same task. Tests follow them likewise."""
    if not (old and new and old.head.epoch == new.head.epoch):
        return {}
    still = set(new.names.values())
    return {
        name: new.names.get(key, name if name in still else NO_LABEL)
        for key, name in old.names.items()
    }


def _right(true: Sequence[Labels], given: Sequence[Labels], options: Mapping[str, Any]) -> Any:
    exactly = options.get("multi_label")
    return np.array(
        [a == b or (not exactly and bool(a & b)) for a, b in zip(true, given, strict=True)]
    )


def _moved(
    true: Sequence[Labels], before: Sequence[bool], now: Sequence[bool]
) -> list[dict[str, Any]]:
    """How many of each label's tests were right and are, the greatest loss first."""
    groups: list[Sequence[str | None]] = [sorted(it) or [None] for it in true]
    rows = Counter(chain.from_iterable(groups))
    was, has = (Counter(chain.from_iterable(compress(groups, it))) for it in (before, now))
    moved = sorted((it for it in rows if was[it] != has[it]), key=lambda it: has[it] - was[it])
    return [{"label": it, "rows": rows[it], "before": was[it], "now": has[it]} for it in moved]
