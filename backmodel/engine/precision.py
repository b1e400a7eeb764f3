"""The lowest score from which a task's answers are right as often as was asked.

Tests show that directly. Examples do not, since real traffic also has texts that belong to no
label. How many of those pass a threshold is then judged from unlabelled texts, or else assumed.
"""

import math
from typing import NamedTuple

import numpy as np

from backmodel.engine.arrays import Doubles, Flags
from backmodel.errors import InputError
from backmodel.phrases import counted

Z = 1.282  # The left-out examples must show the precision with 90% confidence,
Z_OF_TESTS = 0.524  # and tests, which are far fewer, with 70%.
MIN_TRAFFIC = 20  # unlabelled texts, to judge by
# With nothing to go on: this share of the traffic is out of scope, and scores like this lowest
# share of the examples.
OUT_OF_SCOPE, LIKE_THE_LOWEST = 0.3, 0.14


class OutOfReachError(InputError):
    """No threshold gives the precision."""


class Curve(NamedTuple):
    """For each score, highest first: the precision that can be promised from it up.

    Examples that the encoder trained on, or that a teacher labelled, are nearly all right at any
    threshold. If it `is_flattered` by those, no more is promised than a score itself says.
    """

    scores: Doubles
    assured: Doubles
    source: str  # such as "200 tests"
    is_flattered: bool = False

    @classmethod
    def of_tests(cls, scores: Doubles, right: Flags) -> "Curve":
        return cls(*_assured(scores, right, Z_OF_TESTS), counted(len(scores), "test"))

    @classmethod
    def of_examples(cls, scores: Doubles, right: Flags, traffic: Doubles) -> "Curve":
        """`traffic` has the best scores of unlabelled texts."""
        scores, assured = _assured(scores, right, Z)
        if not len(scores):
            return cls(scores, assured, "")
        # Other texts may score under every example.
        answered = np.append(np.arange(1, len(scores) + 1) / len(scores), 1)
        scores, assured = np.append(scores, 0), np.append(assured, assured[-1])
        passing = (1 - (1 - answered) / LIKE_THE_LOWEST).clip(min=0) * OUT_OF_SCOPE
        in_scope = answered / (answered + passing / (1 - OUT_OF_SCOPE))
        if len(traffic) >= MIN_TRAFFIC:
            # The traffic that scores as the examples' better half does is taken to be in scope.
            passing = (len(traffic) - np.sort(traffic).searchsorted(scores) + 1) / len(traffic)
            middle = len(scores) // 2
            excess = passing / answered * answered[middle] / passing[middle]
            noise = 1 + 1 / math.sqrt(len(traffic) * passing[middle])
            in_scope = np.where(answered > answered[middle], np.minimum(noise / excess, 1), 1)
            in_scope = np.minimum.accumulate(in_scope)
        return cls(scores, assured * in_scope, counted(len(right), "left-out example"))

    def min_score(self, precision: float) -> float:
        scores, assured, source, is_flattered = self
        if (enough := np.flatnonzero(assured >= precision)).size:
            found = float(scores[enough[-1]]) if enough[-1] + 1 < len(scores) else 0.0
            return max(found, precision * is_flattered)
        if not len(scores):
            problem = "it is measured on the task's examples, and no label has two. Add some, or"
        else:
            best = int(assured.argmax())
            most, coverage = math.floor(100 * assured[best]) / 100, (best + 1) / len(scores)
            problem = (
                f"{source} support at most {most:g}, with {coverage:.0%} of "
                f"them answered. Ask for that, add {source.split()[-1]}, or"
            )
        raise OutOfReachError("precision", f"{problem} set `min_score`.")


def _assured(scores: Doubles, right: Flags, z: float) -> tuple[Doubles, Doubles]:
    """Wilson's lower bound."""
    order = np.argsort(-scores, kind="stable")
    scores, answered = scores[order], np.arange(1, len(order) + 1)
    share = np.cumsum(right[order]) / answered
    spread = z * np.sqrt(share * (1 - share) / answered + (z / answered / 2) ** 2)
    assured = (share + z**2 / answered / 2 - spread) / (1 + z**2 / answered)
    assured[:-1][scores[:-1] == scores[1:]] = 0  # No threshold parts equal scores.
    return scores, assured
