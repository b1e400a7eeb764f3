"""The shape of a task's unlabelled texts: their main directions, and who is near whom.

None of it depends on the labels, so it outlives edits. `evidence/guesses.py` learns from it.
"""

import heapq
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from backmodel.cancellation import cancellable
from backmodel.engine import constants
from backmodel.engine.arrays import Floats, Indices, unit
from backmodel.engine.backbone import by_hash
from backmodel.engine.encoder import Encoding
from backmodel.records import Text

MAX_LEARNED = 5000  # texts. More add little, and would slow every edit.
MIN_LEARNED = 30
DIRECTIONS = 256
BLOCK = 512


def draw(texts: Iterable[Text], others: Collection[Text]) -> list[Text]:
    """A sample, which changes little as texts come and go."""
    return heapq.nsmallest(MAX_LEARNED, set(texts).difference(others), key=by_hash)


class Unlabelled:
    """`points` [U, ·] are the texts along their main directions, which have these `variances`,
    summed over the texts. `neighbours` is [U, M].
    """

    def __init__(self, encodings: Sequence[Encoding]) -> None:
        vectors, share = np.array([it.vector for it in encodings]), constants.CONSTANTS.inner_share
        self._centre, width = vectors.mean(0), encodings[0].pooled.shape[1]
        spreads = np.split(vectors.var(0), [width])
        scales = zip(spreads, (share, 1 - share), strict=True)  # The last layer counts for more.
        self._scale = np.concatenate(
            [np.sqrt(by / (it.sum() + 1e-6)) + 0 * it for it, by in scales]
        )
        centred = unit((vectors - self._centre) * self._scale)
        variances, directions = np.linalg.eigh(centred.T @ centred)
        self.variances: Floats = variances[-DIRECTIONS:]
        self._directions = np.ascontiguousarray(directions[:, -DIRECTIONS:])
        self.points: Floats = centred @ self._directions
        blocks = cancellable(range(0, len(vectors), BLOCK))
        self.neighbours = np.concatenate([self.nearest(self.points[at:][:BLOCK]) for at in blocks])

    def __len__(self) -> int:
        return len(self.points)

    def place(self, vectors: Floats) -> Floats:
        """Any texts' vectors, as `points` has those of the unlabelled ones."""
        return np.asarray(unit((vectors - self._centre) * self._scale) @ self._directions)

    def nearest(self, points: Floats) -> Indices:
        count = min(constants.CONSTANTS.guess_neighbours, len(self))
        return (points @ self.points.T).argpartition(-count)[:, -count:].copy()
