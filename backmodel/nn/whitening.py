"""A metric for one task, in closed form, from the supports of all its classes."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from backmodel.nn.pooling import class_mix, class_softmax
from backmodel.nn.tensors import Support

# Taking away most of the class's mean, not all, also damps what every class has in common.
# That is all there is to go on when each class has one support.
CENTRING = 0.7


class Whitening(NamedTuple):
    """Shrinks the directions in which texts differ without their class differing."""

    directions: Tensor  # [rank, H]
    scales: Tensor  # [rank], from 0 to 1

    @classmethod
    def of(cls, support: Support, weights: Tensor, ridge: Tensor) -> "Whitening":
        """(I + scatter / ridge)^-½, where supports count in the scatter by `weights` [S]."""
        with torch.no_grad():
            pooled, classes = support.encoded.pooled, support.classes
            shares = class_softmax(weights.log()[None], classes, support.ways)
            means = class_mix(shares, pooled, classes, support.ways)[0]
            spread = (pooled - CENTRING * means[classes]) * weights.sqrt()[:, None]
            _, singular, directions = torch.linalg.svd(spread, full_matrices=False)
            variances = singular.square()
        # The mean variance keeps the ridge in proportion when there are thousands of supports.
        return cls(
            directions, (1 + variances / (ridge + variances.sum() / pooled.shape[1])).rsqrt()
        )

    def __call__(self, vectors: Tensor) -> Tensor:
        """[B, H] gives unit vectors [B, H]."""
        change = (vectors @ self.directions.T * (self.scales - 1)) @ self.directions
        return normalize(vectors + change, dim=-1)
