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

    into: Tensor  # [H, rank]
    back: Tensor  # [rank, H]

    @classmethod
    def of(cls, support: Support, weights: Tensor, ridge: Tensor) -> "Whitening":
        """A square root of (I + scatter / ridge)⁻¹. Supports count in the scatter by `weights` [S].

        With scatter = AᵀA and LLᵀ = AAᵀ + ridge I, one root is I − AᵀL⁻ᵀ(L + √ridge I)⁻¹A. All
        roots give the same cosines. This one needs no SVD, which is slow and stalls a GPU.
        """
        with torch.no_grad():
            pooled, classes = support.encoded.pooled, support.classes
            shares = class_softmax(weights.log()[None], classes, support.ways)
            means = class_mix(shares, pooled, classes, support.ways)[0]
            a = (pooled - CENTRING * means[classes]) * weights.sqrt()[:, None]
            if len(a) > a.shape[1]:
                a = torch.linalg.qr(a, mode="r").R  # the same scatter, in H rows
            gram, eye = a @ a.T, torch.eye(len(a), device=a.device)
        # The mean variance keeps the ridge in proportion when there are thousands of supports.
        ridge = ridge + gram.trace() / a.shape[1]
        lower = torch.linalg.cholesky_ex(gram + ridge * eye).L
        into = torch.linalg.solve_triangular(lower, a, upper=False).T
        return cls(into, torch.linalg.solve_triangular(lower + ridge.sqrt() * eye, a, upper=False))

    def __call__(self, vectors: Tensor) -> Tensor:
        """[B, H] gives unit vectors [B, H]."""
        return normalize(vectors - vectors @ self.into @ self.back, dim=-1)
