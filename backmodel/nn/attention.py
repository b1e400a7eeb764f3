"""How alike the words of a query and of a support are (Eq. 4)."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def dot_products(query: Tensor, support: Tensor) -> Tensor:
    """Every query word [Q, T, D] with every support word [Q or 1, S, U, D]: [Q, S, T, U]."""
    products = query @ support.flatten(1, 2).mT
    return torch.unflatten(products, 2, support.shape[1:3]).transpose(1, 2)


def cosines(query: Tensor, support: Tensor) -> Tensor:
    """The `dot_products` of words of unit length."""
    return dot_products(normalize(query, dim=-1), normalize(support, dim=-1))
