"""Ridge regression from the pooled vector and an inner layer to the classes.

A linear fit reaches across the whole task. What it leaves unexplained at a query's neighbours is
then fitted there, with the rest of the kernel exp(2 (cos − 1)). So the cost grows in proportion to
the examples, and a class may be a heap of several subjects.
"""

import math

import numpy as np

from backmodel.engine import constants
from backmodel.engine.arrays import Doubles, Floats, norms, unit
from backmodel.engine.backbone import Backbone
from backmodel.engine.evidence import Change, Columns, Evidence, Queries
from backmodel.engine.supports import Supports

BLOCK = 4096  # rows whose products are summed in single precision


class Ridge(Evidence):
    """Gives a class about 1 for a query that it has, and about 0 for one that it has not."""

    def __init__(
        self, backbone: Backbone, supports: Supports, change: Change["Ridge"] | None = None
    ) -> None:
        self._supports, vectors = supports, supports.vectors
        count, width = vectors.shape
        mean, (rows, sizes) = vectors.mean(0, np.float64), supports.by_class()
        self._centre = mean[: supports.width].astype(np.float32)
        scale, rates = _scale(supports, mean), sizes / count
        penalty = constants.CONSTANTS.ridge_penalty * np.eye(min(count, width))
        self._products: Doubles | None = None
        if count < width:  # The same solution, by a smaller system.
            centred, targets = (vectors - mean) * scale, np.zeros((count, len(sizes)))
            targets[supports.rows, supports.ways] = 1
            slopes = centred.T @ np.linalg.solve(centred @ centred.T + penalty, targets - rates)
        else:
            if change and (earlier := change.earlier._products) is not None:
                added, removed = _products(change.added), _products(change.removed)
                self._products = earlier + added - removed
            else:
                self._products = np.zeros((width, width)) + _products(supports)
            scatter = (self._products - count * np.outer(mean, mean)) * np.outer(scale, scale)
            members = np.split(rows, sizes.cumsum()[:-1])
            sums = np.array([vectors[own].sum(0, np.float64) for own in members])
            slopes = np.linalg.solve(scatter + penalty, ((sums - np.outer(sizes, mean)) * scale).T)
        self._slopes = (slopes * scale[:, None]).astype(np.float32)
        self._offsets = (rates - mean @ self._slopes).astype(np.float32)

    def freeze(self) -> None:
        self._products = None

    def __call__(self, queries: Queries) -> Columns:
        near, supports = queries.neighbours, self._supports
        vectors = supports.vectors[near.rows]  # [Q, M, ·]
        directions, roots = unit(vectors[..., : supports.width] - self._centre), np.sqrt(near.fade)
        roots[supports.taught[near.rows]] *= constants.CONSTANTS.taught_worth**0.5
        gram = _remainder(directions @ directions.mT) * roots[:, None] * roots[..., None]
        gram += constants.CONSTANTS.local_penalty * np.eye(roots.shape[1], dtype=np.float32)
        shares = (
            roots * np.linalg.solve(gram, (roots * _remainder(near.cosines))[..., None])[..., 0]
        )
        # The neighbours vote by their shares, and the linear fit speaks for what they leave.
        unexplained = queries.vectors - (shares[:, None] @ vectors)[:, 0]
        linear = unexplained @ self._slopes + (1 - shares.sum(1, keepdims=True)) * self._offsets
        return {"ridge": linear + near.sum_by_class(shares, len(self._offsets))}


def _scale(supports: Supports, mean: Doubles) -> Doubles:
    """Brings each part of the vectors to its share of a variance of 1. Each part has length 1."""
    share, scales = constants.CONSTANTS.inner_share, []
    parts = np.split(mean.astype(np.float32), [supports.width])
    for part, worth in zip(parts, (1 - share, share), strict=True):
        variance = max(1 - float(norms(part)) ** 2, 1e-3)
        scales.append(np.full(len(part), math.sqrt(worth / variance)))
    return np.concatenate(scales)


def _products(supports: Supports) -> Doubles | float:
    """XᵀX, which adds up over supports."""
    blocks = (supports.vectors[at : at + BLOCK] for at in range(0, len(supports), BLOCK))
    return sum((block.T @ block).astype(np.float64) for block in blocks)


def _remainder(cosines: Floats) -> Floats:
    """The kernel, less its constant and linear terms."""
    rest: Floats = math.exp(-2) * (np.exp(2 * cosines) - 1 - 2 * cosines)
    return rest
