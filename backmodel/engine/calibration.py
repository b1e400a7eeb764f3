"""A model's own calibration: its scores as logits that hold for any size of task.

A class with many examples scores higher than one with few, whether or not it is the right one. So
each class's score is scaled and shifted by how much is known of the class.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from backmodel.engine.arrays import Flags, Floats, Indices

MAX_SHOTS = 20  # calibration sees no more, so larger classes are taken to be of this size
MAX_WAYS = 150
FEATURES = 8
CENTRE = 7.0  # about the score that parts related from unrelated before any fitting


class Features(NamedTuple):
    """What calibration knows of each class: [C, FEATURES] each."""

    softmax: Floats
    binary: Floats  # says nothing of the other classes

    @classmethod
    def of(cls, shots: Indices, named: Flags) -> "Features":
        """From each class's number of examples [C], and whether its name counts [C]."""
        shots = shots.clip(max=MAX_SHOTS)
        scarce, one = 1 / (1 + shots), np.ones(len(shots))
        own = [one, scarce, shots == 0, np.log1p(shots) / 3]
        ways = one * math.log(min(len(shots), MAX_WAYS) / 5) / 2
        names = named.any() * one
        softmax = [*own, names, names * scarce, ways, one * scarce.mean()]
        binary = [*own, named * one, named * scarce, 0 * one, 0 * one]
        return cls(*(np.array(each, np.float32).T for each in (softmax, binary)))


class Rescaling(NamedTuple):
    """Turns scores [..., C] into logits. It takes numpy's arrays, or torch's to be fitted."""

    scale: Any
    shift: Any

    @classmethod
    def of(cls, features: Any, weights: Any) -> "Rescaling":
        """From features [..., C, FEATURES] and weights [2 FEATURES]."""
        return cls(math.e ** (features @ weights[:FEATURES]), features @ weights[FEATURES:])

    def __call__(self, scores: Any) -> Any:
        return self.scale * (scores - CENTRE) + self.shift


@dataclass(frozen=True)
class Calibration:
    """The weights of two rescalings: to choose among classes, and to judge each on its own."""

    softmax: tuple[float, ...] = (0.0,) * 2 * FEATURES
    binary: tuple[float, ...] = (0.0,) * 2 * FEATURES
    abstain_threshold: float = 0.05

    def rescalings(self, shots: Indices, named: Flags) -> tuple[Rescaling, Rescaling]:
        features = Features.of(shots, named)
        return (
            Rescaling.of(features.softmax, np.array(self.softmax, np.float32)),
            Rescaling.of(features.binary, np.array(self.binary, np.float32)),
        )
