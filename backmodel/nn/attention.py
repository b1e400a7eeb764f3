"""Bi-directional attention between the words of a query and of a support (Eq. 4-8)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from backmodel.nn.tensors import Words


def dot_products(query: Tensor, support: Tensor) -> Tensor:
    """Every query word [Q, T, D] with every support word [Q or 1, S, U, D]: [Q, S, T, U]."""
    products = query @ support.flatten(1, 2).mT
    return torch.unflatten(products, 2, support.shape[1:3]).transpose(1, 2)


def cosines(query: Tensor, support: Tensor) -> Tensor:
    """The `dot_products` of words of unit length."""
    return dot_products(normalize(query, dim=-1), normalize(support, dim=-1))


class Trilinear(nn.Module):
    """Eq. 4: v₁ᵀ[Qᵢ : Sⱼ : Qᵢ∘Sⱼ].

    Cutting v₁ in three turns this into two vectors and one matrix product, so the
    [T, U, 3D] tensor of joined words is never built.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        bound = (3 * width) ** -0.5
        self.v1 = nn.Parameter(torch.empty(3 * width).uniform_(-bound, bound))

    def forward(self, query: Tensor, support: Tensor) -> Tensor:
        """[Q, T, D] and [Q or 1, S, U, D] give [Q, S, T, U]."""
        on_query, on_support, on_product = self.v1.chunk(3)
        return (
            (query @ on_query)[:, None, :, None]
            + (support @ on_support)[:, :, None, :]
            + dot_products(query * on_product, support)
        )


def both_ways(scores: Tensor, query: Words, support: Words) -> tuple[Tensor, Tensor]:
    """Softmaxes of scores [Q, S, T, U]: over query words (Eq. 5), and support words (Eq. 7)."""
    over_query = scores.masked_fill(~query.mask[:, None, :, None], -torch.inf).softmax(2)
    over_support = scores.masked_fill(~support.mask[:, :, None, :], -torch.inf).softmax(3)
    return over_query, over_support
