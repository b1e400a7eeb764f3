"""Arrays of vectors, and runs of rows that lie end to end."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]

F = TypeVar("F", np.float32, np.float64)


def starts_of(lengths: Indices) -> Indices:
    """Where each run begins, when runs of these lengths lie end to end."""
    return np.asarray(lengths.cumsum() - lengths)


def runs(starts: Indices, lengths: Indices) -> Indices:
    """The positions in every run, joined: starts [0, 7] and lengths [2, 1] give [0, 1, 7]."""
    offsets = (starts - starts_of(lengths)).repeat(lengths)
    return offsets + np.arange(len(offsets))


def owners(lengths: Indices) -> Indices:
    """The run that each position is in: lengths [2, 1] give [0, 0, 1]."""
    return np.arange(len(lengths)).repeat(lengths)


def norms(vectors: Floats) -> Floats:
    """The length of each vector along the last axis. It is never quite zero."""
    lengths: Floats = np.sqrt(np.vecdot(vectors, vectors) + 1e-12)
    return lengths


def unit(vectors: Floats) -> Floats:
    """The vectors at length 1. One of zeros stays as it is."""
    return vectors / norms(vectors)[..., None]


def softmax(logits: NDArray[F]) -> NDArray[F]:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def sigmoid(logits: Doubles) -> Doubles:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def logit(probability: float) -> float:
    probability = min(max(probability, 1e-6), 1 - 1e-6)
    return float(np.log(probability / (1 - probability)))
