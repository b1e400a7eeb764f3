"""BACK's prototypes, each made for the query by instance attention (Eq. 13-15)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from backmodel.engine import constants
from backmodel.engine.arrays import Floats, Indices, starts_of, unit
from backmodel.engine.backbone import Backbone
from backmodel.engine.encoder import Encoding, window_shares
from backmodel.engine.evidence import Change, Columns, Matching, Queries
from backmodel.engine.evidence.attention import SHARPNESS
from backmodel.engine.supports import Supports


class Prototypes(Matching):
    """A large class is stood for by its first supports, which are its names and a sample.

    `nearest` is how far the class's closest example is ahead of the query's other neighbours.
    """

    def __init__(
        self, backbone: Backbone, supports: Supports, change: Change[Any] | None = None
    ) -> None:
        assert backbone.facts.back
        self._back, self._supports = backbone.facts.back, supports
        self._log_priors = np.array(self._back.log_priors, np.float32)[supports.kinds]
        self._softmax, self._binary = backbone.facts.calibration.rescalings(
            supports.shots, supports.named
        )
        rows, sizes = supports.by_class()
        places = np.arange(min(sizes.max(), constants.CONSTANTS.prototype_supports))
        present = places < sizes[:, None]
        members = rows[starts_of(sizes)[:, None] + places * present]  # [C, most]
        self._vectors = supports.pooled[members[present]]
        self._members = (present.cumsum() - 1).reshape(present.shape)
        self._priors = (np.exp(self._log_priors[members]) * present)[..., None]
        padded = self._vectors[self._members]
        self._gram = padded @ padded.mT

    def __call__(self, queries: Queries) -> Columns:
        windows = np.array([len(each.pooled) for each in queries.encodings])
        pooled = np.concatenate([each.pooled for each in queries.encodings])
        scores = over_windows(self.scores(pooled), windows)
        near, supports = queries.neighbours, self._supports
        cosines = np.vecdot(supports.pooled[near.rows], queries.vectors[:, None, : supports.width])
        nearest = near.best_by_class(self._back.tau * cosines * near.fade, len(supports.labels))
        return {
            "prototype": self._softmax(scores),
            "relatedness": self._binary(scores),
            "nearest": self._binary.scale * np.maximum(nearest - scores, 0),
        }

    def scores(self, pooled: Floats) -> Floats:
        """τ cos(q, s) [W, C]. A prototype's length comes from its supports' dot products."""
        similarity = (self._vectors @ pooled.T)[self._members]  # [C, most, W]
        alpha = self._priors * np.exp(self._back.beta * (similarity - 1))  # Eq. 13, unscaled
        squares = (self._gram @ alpha * alpha).sum(1)
        cosines: Floats = (alpha * similarity).sum(1) / np.sqrt(squares + 1e-20)
        return self._back.tau * cosines.T

    def weights(self, query: Encoding, way: int) -> tuple[int, Floats]:
        window = int(self.scores(query.pooled)[:, way].argmax())
        rows = self._supports.rows[self._supports.ways == way]
        similarity = self._supports.pooled[rows] @ query.pooled[window]
        alpha = np.zeros(len(self._supports), np.float32)
        alpha[rows] = np.exp(self._log_priors[rows] + self._back.beta * (similarity - 1))
        return window, alpha / alpha.sum()

    def attention(self, query: NDArray[Any], support: NDArray[Any]) -> Floats:
        return SHARPNESS * unit(query.astype(np.float32)) @ unit(support.astype(np.float32)).T


def over_windows(scores: Floats, windows: Indices) -> Floats:
    """[W, C] gives [Q, C]. Each class listens most to the windows that speak of it."""
    if len(scores) == len(windows):
        return scores
    firsts = starts_of(windows)
    highest = np.maximum.reduceat(scores, firsts).repeat(windows, 0)
    weights = np.exp(scores - highest) * window_shares(windows)[:, None]
    return np.asarray(np.add.reduceat(weights * scores, firsts) / np.add.reduceat(weights, firsts))
