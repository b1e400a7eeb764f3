"""Each query's nearest supports, which several kinds of evidence look at more closely."""

from typing import NamedTuple

import numpy as np

from backmodel.engine import constants
from backmodel.engine.arrays import Floats, Indices, unit
from backmodel.engine.supports import Supports


class Neighbours(NamedTuple):
    """`fade` falls to 0 at the farthest, so no score jumps when two supports change places."""

    rows: Indices  # [Q, M]
    cosines: Floats  # [Q, M], about the task's centre
    fade: Floats  # [Q, M]
    pairs: Indices  # each class of each neighbour: its place in the flattened [Q, M] ...
    cells: Indices  # ... and in the flattened [Q, C]

    def best_by_class(self, values: Floats, ways: int) -> Floats:
        """[Q, M] gives [Q, C]: the highest value among a class's neighbours, and at least 0."""
        best = np.zeros(len(values) * ways, np.float32)
        np.maximum.at(best, self.cells, values.ravel()[self.pairs])
        return best.reshape(-1, ways)

    def sum_by_class(self, values: Floats, ways: int) -> Floats:
        sums = np.bincount(self.cells, values.ravel()[self.pairs], len(values) * ways)
        return sums.astype(np.float32).reshape(-1, ways)


class Index:
    """What all of a task's texts have in common differs by encoder, and is taken out first."""

    def __init__(self, supports: Supports) -> None:
        self._supports, self._centre = supports, supports.pooled.mean(0)
        self.directions = unit(supports.pooled - self._centre)

    def __call__(self, vectors: Floats) -> Neighbours:
        supports, shape = self._supports, constants.CONSTANTS
        cosines = unit(vectors[:, : supports.width] - self._centre) @ self.directions.T
        if len(supports) > shape.neighbours:
            rows = cosines.argpartition(-shape.neighbours)[:, -shape.neighbours :]
            cosines = cosines[np.arange(len(rows))[:, None], rows]
            fade = np.minimum((cosines - cosines[:, :1]) / shape.fade, 1)
        else:
            rows, fade = np.tile(np.arange(len(supports)), (len(vectors), 1)), 1 + 0 * cosines
        pairs, ways = supports.pairs_of(rows.ravel())
        cells = pairs // rows.shape[1] * len(supports.labels) + ways
        return Neighbours(rows, cosines, fade, pairs, cells)
