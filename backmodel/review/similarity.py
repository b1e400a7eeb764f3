"""Cosines between sets of vectors too large to compare all at once."""

import sys
from collections.abc import Iterator

import numpy as np

from backmodel.cancellation import cancellable
from backmodel.engine.arrays import Floats, Indices
from backmodel.engine.folds import NEAR_COPY

BLOCK = 512  # vectors that are compared with all the others at once


def blocks(size: int) -> Iterator[slice]:
    return cancellable(slice(start, start + BLOCK) for start in range(0, size, BLOCK))


def nearest(vectors: Floats, others: Floats, *, but_copies: bool = False) -> Floats:
    """Each unit vector's highest cosine to one of `others`, or -1 if there is none."""
    highest = np.empty(len(vectors), np.float32)
    for block in blocks(len(vectors)):
        cosines = vectors[block] @ others.T
        if but_copies:
            cosines[cosines >= NEAR_COPY] = -1
        highest[block] = cosines.max(1, initial=-1)
    return highest


def distinct(vectors: Floats, rows: Indices, limit: int = sys.maxsize) -> Indices:
    """The first `limit` of `rows` that are not a near copy of an earlier one."""
    kept = rows[:0]
    for block in blocks(len(rows)):
        some = vectors[rows[block]]
        repeats = np.tril(some @ some.T >= NEAR_COPY, -1).any(1)
        repeats |= nearest(some, vectors[kept]) >= NEAR_COPY
        if len(kept := np.concatenate([kept, rows[block][~repeats]])) >= limit:
            break
    return kept[:limit]
