"""Active learning: which texts a person should label next.

The most uncertain texts tend to be alike, or to be outliers. So each text is chosen for how much
uncertainty it covers that no support and no earlier choice does. That is facility location,
weighted by uncertainty, and solved greedily.
"""

import numpy as np

from backmodel.cancellation import cancellable
from backmodel.engine.arrays import Floats, Indices
from backmodel.review.similarity import distinct, nearest

MAX_CANDIDATES = 2000  # the most uncertain texts, which are compared with each other
SHARPNESS = 3  # a text covers another by exp(SHARPNESS (cos − 1))


def select(vectors: Floats, uncertainty: Floats, supports: Floats, count: int) -> Indices:
    """At most `count` rows of `vectors`, the most useful first, and no two of them near copies."""
    rows = distinct(vectors, np.argsort(-uncertainty, kind="stable"), MAX_CANDIDATES)
    candidates, weights = vectors[rows], uncertainty[rows]
    covers = np.exp(SHARPNESS * (candidates @ candidates.T - 1))
    covered = np.exp(SHARPNESS * (nearest(candidates, supports) - 1))

    gains = (covers - covered).clip(min=0) @ weights
    chosen = []
    for _ in cancellable(range(min(count, len(rows)))):
        # Gains only ever fall, so one that still leads after it is brought up to date is the best.
        best = -1
        while best != (best := int(gains.argmax())):
            gains[best] = (covers[best] - covered).clip(min=0) @ weights
        chosen.append(best)
        covered, gains[best] = np.maximum(covered, covers[best]), -1
    return rows[chosen]
