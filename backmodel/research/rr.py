"""Ridge regression (Bertinetto et al. 2019): a linear classifier, solved for in closed form.

The solve is differentiable, so the encoder learns vectors that a few examples can regress on.
"""

import math

import torch
from torch import Tensor, nn

from backmodel.config import Settings
from backmodel.nn.encoders.embedding import Embedder
from backmodel.nn.tensors import Support
from backmodel.research.competitor import Classify, Competitor, targets_of


def solve_ridge(vectors: Tensor, support: Support, penalty: Tensor | float) -> Tensor:
    """The W [H, N] that minimises ‖XW − Y‖² + penalty ‖W‖², for the supports' vectors X [S, H].

    With fewer supports than dimensions, Woodbury's identity gives it from the smaller system.
    """
    counts = support.shares.sqrt()[:, None]
    x, y = counts * vectors, counts * targets_of(support)
    ridge = penalty * torch.eye(min(x.shape), device=x.device)
    weights: Tensor
    if len(x) < x.shape[1]:
        weights = x.T @ torch.linalg.solve_ex(x @ x.T + ridge, y).result
    else:
        weights = torch.linalg.solve_ex(x.T @ x + ridge, x.T @ y).result
    return weights


class Ridge(Competitor):
    def __init__(self, embedder: Embedder, settings: Settings, entities: bool) -> None:
        super().__init__(embedder, settings, entities)
        self.log_penalty = nn.Parameter(torch.tensor(0.0))
        self.log_scale = nn.Parameter(torch.tensor(math.log(5)))  # from predictions to logits

    def regress(self, vectors: Tensor, support: Support) -> Tensor:
        """The matrix [H, N] that turns a query's vector into logits."""
        return self.log_scale.exp() * solve_ridge(vectors, support, self.log_penalty.exp())

    def fit(self, support: Support) -> Classify:
        weights = self.regress(support.encoded.pooled, support)
        return lambda queries: queries.pooled @ weights
