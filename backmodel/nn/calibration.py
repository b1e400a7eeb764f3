"""Turning a network's scores into probabilities that hold for any size of task.

A class with many examples scores higher than one with few, whether or not it is the right one. So
each class's score is scaled and shifted by how much is known of the class. Among classes with the
same number of examples the map is the same, and the best class stays the best.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

MAX_SHOTS = 20  # calibration sees no more, so larger classes are taken to be of this size
MAX_WAYS = 150
FEATURES = 8
CENTRE = 7.0  # about the score that parts related from unrelated before any fitting


class Features(NamedTuple):
    """What calibration knows of each class: [N, FEATURES] each."""

    softmax: Tensor
    binary: Tensor  # says nothing of the other classes

    @classmethod
    def of(cls, shots: Tensor, named: Tensor) -> "Features":
        """From each class's number of examples [N], and whether its name counts [N]."""
        shots = shots.float().clamp(max=MAX_SHOTS)
        scarce, one = 1 / (1 + shots), torch.ones_like(shots)
        own = [one, scarce, (shots == 0).float(), shots.log1p() / 3]
        ways = (one * min(len(shots), MAX_WAYS) / 5).log() / 2
        names = named.any() * one
        softmax = [*own, names, names * scarce, ways, one * scarce.mean()]
        binary = [*own, named * one, named * scarce, 0 * one, 0 * one]
        return cls(torch.stack(softmax, -1), torch.stack(binary, -1))


def rescale(scores: Tensor, features: Tensor, weights: Tensor) -> Tensor:
    """Scores [..., N] with features [..., N, F] and weights [2 F] give logits [..., N]."""
    scale, shift = weights.chunk(2)
    return (features @ scale).exp() * (scores - CENTRE) + features @ shift


@dataclass(frozen=True)
class Calibration:
    """The weights of `rescale`."""

    softmax: tuple[float, ...] = (0.0,) * 2 * FEATURES
    binary: tuple[float, ...] = (0.0,) * 2 * FEATURES
    abstain_threshold: float = 0.05
