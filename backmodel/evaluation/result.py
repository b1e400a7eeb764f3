"""What an evaluation finds, and how sure that is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Z95 = 1.96


class Interval(NamedTuple):
    """A mean, and half the width of its 95% confidence interval."""

    mean: float
    ci95: float

    @classmethod
    def of(cls, samples: NDArray[np.float64], padding: tuple[float, ...] = ()) -> "Interval":
        """`padding` counts towards the width only, so that a few equal samples still have one."""
        padded = np.r_[samples, padding]
        return cls(float(samples.mean()), float(Z95 * padded.std(ddof=1) / len(padded) ** 0.5))


@dataclass(frozen=True)
class Gain:
    """How far one model is ahead of another on the same data, with a paired 95% interval."""

    mean: float
    ci95: float

    @property
    def is_win(self) -> bool:
        return self.mean > self.ci95

    @property
    def is_loss(self) -> bool:
        return self.mean < -self.ci95

    @property
    def is_likely(self) -> bool:
        """Over one standard error: enough to overrule a default, but not a champion."""
        return self.mean > self.ci95 / Z95

    @property
    def is_clear(self) -> bool:
        return abs(self.mean) > self.ci95

    def __str__(self) -> str:
        points = f"{100 * self.mean:+.1f} ± {100 * self.ci95:.1f} points"
        return points if self.is_clear else f"{points}, which is within noise"


class Mistake(NamedTuple):
    row: int
    true: str
    predicted: str


@dataclass(frozen=True)
class EvalResult:
    """`by_condition` holds the accuracy of each episode, or of each row, under each condition.

    Attributes:
        asked: How many answers each class was owed, which `mistakes` are out of.
        examples: How many the task had, if the samples are rows.
        figures: What else was measured on those rows.
    """

    by_condition: dict[str, NDArray[np.float64]]
    ways: int
    mistakes: list[Mistake]
    asked: Counter[str] = field(default_factory=Counter)
    examples: int | None = None
    figures: dict[str, float] = field(default_factory=dict)

    @classmethod
    def pooled(cls, folds: Sequence["EvalResult"]) -> "EvalResult":
        """Their samples together, and the mean of their other figures."""
        first, sizes = folds[0], [len(fold.samples) for fold in folds]
        return cls(
            {
                n: np.concatenate([fold.by_condition[n] for fold in folds])
                for n in first.by_condition
            },
            first.ways,
            [mistake for fold in folds for mistake in fold.mistakes],
            sum((fold.asked for fold in folds), Counter()),
            first.examples,
            {n: float(np.average([f.figures[n] for f in folds], 0, sizes)) for n in first.figures},
        )

    @property
    def samples(self) -> NDArray[np.float64]:
        return np.asarray(np.mean(list(self.by_condition.values()), axis=0))

    @property
    def is_of_rows(self) -> bool:
        return self.examples is not None

    @property
    def score(self) -> float:
        return float(self.samples.mean())

    @property
    def ci95(self) -> float:
        """For rows, Agresti and Coull's."""
        return Interval.of(self.samples, (0.0, 0.0, 1.0, 1.0) * self.is_of_rows).ci95

    @property
    def accuracies(self) -> dict[str, float]:
        return {name: float(values.mean()) for name, values in self.by_condition.items()}

    @property
    def confusions(self) -> Counter[tuple[str, str]]:
        return Counter((mistake.true, mistake.predicted) for mistake in self.mistakes)


def paired(a: EvalResult, b: EvalResult, *, among: NDArray[np.bool_] | None = None) -> Gain:
    """How far `a` is ahead of `b` on the same samples, under the conditions that both met.

    For rows, the interval is Bonett and Price's.
    """
    shared = [name for name in a.by_condition if name in b.by_condition]
    leads = np.mean([a.by_condition[n] - b.by_condition[n] for n in shared], axis=0)
    return Gain(*Interval.of(leads if among is None else leads[among], (-1.0, 1.0) * a.is_of_rows))
