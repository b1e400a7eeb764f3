"""The training objective (Eq. 17-20)."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from backmodel.nn.tensors import Scores


def draw_negatives(classes: Tensor, generator: torch.Generator) -> Tensor:
    """For each support [S], the index of a random support of another class."""
    noise = torch.rand(len(classes), len(classes), generator=generator).to(classes.device)
    return noise.masked_fill(classes[:, None] == classes, -1).argmax(1)


def margin_loss(scores: Scores, classes: Tensor, negatives: Tensor, gamma: float) -> Tensor:
    """Eq. 19: a prototype should be nearer its own supports than another class's, by γ.

    Prototypes differ from query to query, so the mean is over queries too.
    """
    prototypes = scores.prototypes[:, classes]  # [Q, S, H]
    own = (prototypes - scores.instances).square().sum(-1)
    other = (prototypes - scores.instances[:, negatives]).square().sum(-1)
    return (gamma + own - other).relu().mean()


def back_loss(
    scores: Scores,
    targets: Tensor,
    classes: Tensor,
    negatives: Tensor,
    gamma: float,
    lambda_: float,
) -> Tensor:
    """Eq. 20: cross-entropy (Eq. 17-18), plus λ times the margin loss."""
    margin = margin_loss(scores, classes, negatives, gamma)
    return cross_entropy(scores.logits, targets) + lambda_ * margin
