"""Leaving a task's examples out, so that each can be scored by the others.

Each class deals its examples to the folds in the order of their hashes. With ten or fewer, a fold
leaves out one of each class. Nothing of an example, or of its near copies, is in its own score.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from backmodel.engine.arrays import Flags, Floats, Indices, unit
from backmodel.engine.backbone import Backbone, text_hash
from backmodel.engine.names import Kind
from backmodel.engine.supports import Support, Supports
from backmodel.phrases import folded

FOLDS = 10
NEAR_COPY = 0.95  # the cosine, about the task's centre, from which two examples count as one
BLOCK = 4096  # examples of a class that are compared with each other
MIN_UNSEEN = 5  # examples that the encoder did not train on, for a class to be measured on those


class Folds:
    """Attributes:
    trained: [S], the examples that the encoder has learned from.
    measured: The examples that figures should rest on. They leave out near copies, and those
        that the encoder trained on, where their class has enough others.
    """

    def __init__(self, backbone: Backbone, supports: Supports) -> None:
        trained = _trained_on(backbone, supports.items)
        self.trained, self._fold = trained, np.full(len(supports), -1)
        self.measured: Flags = np.zeros(len(supports), np.bool_)
        group = np.full(len(supports), -1)  # an example's rarest class, if it has any
        rarest_last = np.argsort(-supports.shots[supports.ways], kind="stable")
        group[supports.rows[rarest_last]] = supports.ways[rarest_last]
        examples = np.flatnonzero(supports.kinds == Kind.EXAMPLE)
        examples = examples[group[examples].argsort(kind="stable")]
        centre = supports.pooled.mean(0)
        for rows in np.split(examples, np.flatnonzero(np.diff(group[examples])) + 1):
            if len(rows) < 2:  # A class's only example has to stay.
                continue
            # Texts that the encoder cannot read all look alike to it.
            read = np.array([[supports.encodings[row].readable > 0.5] for row in rows.tolist()])
            first = _originals(unit(supports.pooled[rows] - centre) * read)
            originals, ranks = np.unique(first, return_inverse=True)
            if len(originals) > 1:
                self._fold[rows] = ranks % FOLDS
                unseen = rows[originals][~trained[rows[originals]]]
                self.measured[unseen if len(unseen) >= MIN_UNSEEN else rows[originals]] = True

    def draw(self, limit: int, *, only_measured: bool) -> Iterator[tuple[Indices, Flags]]:
        """For each fold: the rows to score, at most `limit` in all, and those to leave out."""
        for number in range(FOLDS):
            left_out = self._fold == number
            rows = np.flatnonzero(left_out & self.measured if only_measured else left_out)[:limit]
            if len(rows):
                yield rows, left_out
            if (limit := limit - len(rows)) < len(rows) // 2:  # Another would hardly pay.
                return


def _trained_on(backbone: Backbone, items: Sequence[Support]) -> Flags:
    """With no record of the texts, it may have learned from any example of its classes."""
    drawn = backbone.facts.trained_texts
    if drawn is None:
        seen = set(map(folded, backbone.facts.described["training"]["training_classes"]))
        found = [not seen.isdisjoint(map(folded, item.labels)) for item in items]
    elif drawn:
        found = [not drawn.isdisjoint(map(text_hash, {it.given, it.text})) for it in items]
    else:
        return np.zeros(len(items), np.bool_)
    return np.logical_and(found, [item.kind == Kind.EXAMPLE for item in items])


def _originals(vectors: Floats) -> Indices:
    """For each unit vector, the first of those that it is a near copy of, which may be itself."""
    firsts = []
    for start in range(0, len(vectors), BLOCK):
        block = vectors[start : start + BLOCK]
        alike = block @ block.T >= NEAR_COPY
        np.fill_diagonal(alike, True)
        firsts.append(start + alike.argmax(1))
    first = np.concatenate(firsts)
    while (first[first] != first).any():
        first = first[first]
    return first
