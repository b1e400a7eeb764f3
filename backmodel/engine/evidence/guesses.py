"""Self-training: guess the unlabelled texts' classes, and learn from the guesses.

The supports make the first guess. The guesses are pushed towards even shares, spread to near
texts, and fitted by ridge regression, which then makes the next. They are never examples.
"""

from typing import Any

import numpy as np

from backmodel.cancellation import cancellable
from backmodel.engine import constants
from backmodel.engine.arrays import Floats, softmax, starts_of
from backmodel.engine.backbone import Backbone
from backmodel.engine.evidence import Change, Columns, Evidence, Queries
from backmodel.engine.supports import Supports

ROUNDS = 3
SEEDS = 16  # supports of a class that make the first guess


class Guesses(Evidence):
    """`guessed` is the regression, and `guessed_evenly` the same with every class on one scale.
    `guessed_nearby` is the mean guess of the query's nearest unlabelled texts.
    """

    def __init__(
        self, backbone: Backbone, supports: Supports, change: Change[Any] | None = None
    ) -> None:
        self._unlabelled = texts = supports.unlabelled
        if texts is None:
            return
        shape, (rows, sizes) = constants.CONSTANTS, supports.by_class()
        ways = np.arange(len(sizes)).repeat(sizes)
        seeds = np.arange(len(rows)) - starts_of(sizes)[ways] < SEEDS
        points, sizes = texts.place(supports.vectors[rows[seeds]]), sizes.clip(max=SEEDS)
        sums = np.add.reduceat(points, starts_of(sizes)) - np.outer(sizes, points.mean(0))
        slopes = np.linalg.solve(points.T @ points + np.eye(points.shape[1]), sums.T)
        first = shape.guess_sharpness * texts.points @ slopes.astype(np.float32)

        # With more examples, the first guess knows better how common each class is.
        evenness = 0.5 + 0.4 / (1 + float(np.median(supports.shots)) / 2)
        damping, logits = texts.variances[:, None] + shape.guess_penalty * len(texts), 2 * first
        for _ in cancellable(range(ROUNDS)):
            own = self._guesses = _evened(logits, evenness)
            for _ in range(2):
                self._guesses = (own + _mean_of(self._guesses, texts.neighbours.T)) / 2
            self._rates = self._guesses.mean(0)
            products = texts.points.T @ (self._guesses - self._rates)
            self._slopes = products / damping
            scale = 1 / np.sqrt((self._slopes * products).sum(0) + 1e-9)
            fitted = texts.points @ (self._slopes * scale)
            level = 2 * fitted.max(1).mean() + 1e-9
            self._scale, logits = scale / level, first + shape.guess_sharpness * fitted / level

    def __call__(self, queries: Queries) -> Columns:
        if (texts := self._unlabelled) is None:
            return {}
        points = texts.place(queries.vectors)
        fitted = points @ self._slopes
        return {
            "guessed": fitted + self._rates,
            "guessed_evenly": fitted * self._scale,
            "guessed_nearby": _mean_of(self._guesses, texts.nearest(points).T),
        }


def _mean_of(guesses: Floats, neighbours: Any) -> Floats:
    """One neighbour at a time, which takes a tenth of the memory."""
    return np.asarray(sum(guesses[each] for each in neighbours) / len(neighbours))


def _evened(logits: Floats, evenness: float) -> Floats:
    """Probabilities, with the classes' shares moved this far towards even."""
    odds = softmax(logits)
    boost, guesses = np.ones(odds.shape[1], np.float32), odds
    for _ in range(5):
        boost = (boost / (guesses.mean(0) * len(boost) + 1e-6)) ** evenness
        guesses = odds * boost
        guesses /= guesses.sum(1, keepdims=True)
    return np.asarray(guesses)
