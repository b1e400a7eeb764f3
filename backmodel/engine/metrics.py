"""Figures for answers whose true labels are known, as JSON values."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_CONFUSIONS = 10
COVERAGES = (1.0, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05)


def accuracy(right: NDArray[np.bool_]) -> dict[str, float]:
    """`ci95` is half of Agresti and Coull's 95% interval, which is not 0 when all are right."""
    share, rows = (right.sum() + 2) / (len(right) + 4), len(right) + 4
    return {
        "accuracy": float(right.mean()),
        "ci95": float(1.96 * (share * (1 - share) / rows) ** 0.5),
    }


Figures = dict[str, float]


def by_label(true: Sequence[str], predicted: Sequence[str]) -> dict[str, Figures]:
    return of_sets([[label] for label in true], [[label] for label in predicted])[0]


def of_sets(
    true: Sequence[Sequence[str]], chosen: Sequence[Sequence[str]]
) -> tuple[dict[str, Figures], Figures]:
    """The `rows`, `precision`, `recall` and `f1` of each label that has rows, and of them all."""
    both = [set(own).intersection(given) for own, given in zip(true, chosen, strict=True)]
    counts = [Counter(label for row in rows for label in row) for rows in (true, chosen, both)]
    each = {label: _figures(*(its[label] for its in counts)) for label in sorted(counts[0])}
    return each, _figures(*(its.total() for its in counts))


def _figures(rows: int, given: int, found: int) -> Figures:
    return {
        "rows": rows,
        "precision": found / max(given, 1),
        "recall": found / max(rows, 1),
        "f1": 2 * found / max(rows + given, 1),
    }


def confusions(true: Sequence[str], predicted: Sequence[str]) -> list[dict[str, Any]]:
    """The commonest mistakes."""
    counts = Counter(pair for pair in zip(true, predicted, strict=True) if pair[0] != pair[1])
    return [
        {"true": label, "predicted": taken_for, "rows": rows}
        for (label, taken_for), rows in counts.most_common(MAX_CONFUSIONS)
    ]


def thresholds(right: NDArray[np.bool_], scores: NDArray[np.float64]) -> list[dict[str, float]]:
    """What refusing the answers under each `min_score` leaves, and how many of those are right."""
    if not len(scores):
        return []
    lowest = np.quantile(scores, 1 - np.array(COVERAGES[1:]), method="lower").tolist()
    return [
        {
            "min_score": score,
            "coverage": float((scores >= score).mean()),
            "precision": float(right[scores >= score].mean()),
        }
        for score in dict.fromkeys([0.0, *lowest])
    ]
