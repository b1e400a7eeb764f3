"""BACK's bi-directional attention (Eq. 4-8) between a query's words and its neighbours'.

A word counts by its length, as in training, and by how few of the task's labels use it.
"""

from typing import Any

import numpy as np

from backmodel.engine.arrays import Floats, Indices, norms, runs, starts_of
from backmodel.engine.backbone import Backbone
from backmodel.engine.evidence import Change, Columns, Evidence, Queries
from backmodel.engine.supports import Supports

SHARPNESS = 15  # of the attention between words, whose scores are cosines


class Attention(Evidence):
    """A class gets the match of its best neighbour. Of a long text, the first window is read."""

    def __init__(
        self, backbone: Backbone, supports: Supports, change: Change[Any] | None = None
    ) -> None:
        assert backbone.facts.back
        self._chance, self._ways = backbone.facts.back.chance_match, len(supports.labels)
        sizes = [each.lengths[0] for each in supports.encodings]
        pairs = list(zip(supports.encodings, sizes, strict=True))
        self._words = [each.words[:size] for each, size in pairs]
        tokens = np.concatenate([each.tokens[:size] for each, size in pairs]).astype(np.int64)
        self._lengths = np.array(sizes)
        self._starts, lengths = starts_of(self._lengths), self._lengths[supports.rows]
        used = tokens[runs(self._starts[supports.rows], lengths)] * self._ways
        uses = np.sort(used + supports.ways.repeat(lengths))
        labels = np.bincount(
            uses[np.diff(uses, prepend=-1) > 0] // self._ways, minlength=backbone.tokenizer.size
        )
        self._rarity = np.log((self._ways + 1) / (labels.clip(min=1) + 0.5)).astype(np.float32)
        self._weights = self._rarity[tokens]

    def __call__(self, queries: Queries) -> Columns:
        near = queries.neighbours
        if self._chance is None:
            return {}
        lengths = self._lengths[near.rows]
        weights = self._weights[runs(self._starts[near.rows].ravel(), lengths.ravel())]
        ends = lengths.sum(1).cumsum().tolist()
        matches = np.empty_like(near.fade)
        for row, (query, rows) in enumerate(
            zip(queries.encodings, near.rows.tolist(), strict=True)
        ):
            own = query.window(0)
            words = np.concatenate([self._words[each] for each in rows], dtype=np.float32)
            matches[row] = match(
                query.words[own].astype(np.float32),
                self._rarity[query.tokens[own]],
                words,
                weights[ends[row] - len(words) : ends[row]],
                lengths[row],
            )
        return {"attention": near.best_by_class(near.fade * (matches - self._chance), self._ways)}


def match(
    query: Floats, query_weights: Floats, words: Floats, weights: Floats, lengths: Indices
) -> Floats:
    """mᵏ [M]: the mean cosine of each side's words with what they attend to in the other.

    `query` is [T, ·]. The supports' `words` [U, ·] lie end to end, and have these `lengths` [M].
    """
    starts, sizes, query_sizes = starts_of(lengths), norms(words), norms(query)
    cosines = words @ (query.T / query_sizes) / sizes[:, None]  # Eq. 4: [U, T]
    # Cosines are bounded, so the two softmaxes (Eq. 5 and 7) can share one exponential.
    mass = np.exp(SHARPNESS * cosines)
    found = mass * cosines
    weights, query_weights = weights * sizes, query_weights * query_sizes
    by_support = weights * found.sum(1) / mass.sum(1)  # Sⱼ·Ŝⱼ, Eq. 6
    by_query = np.add.reduceat(found, starts) / np.add.reduceat(mass, starts)  # Qᵢ·Q̂ᵢ, Eq. 8
    of_supports = np.add.reduceat(by_support, starts) / np.add.reduceat(weights, starts)
    return np.asarray((of_supports + by_query @ query_weights / query_weights.sum()) / 2)
