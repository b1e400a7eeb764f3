"""Reductions that skip padding, and reductions over each class's supports."""

import torch
from torch import Tensor
from torch.nn import functional


def masked_mean(vectors: Tensor, weights: Tensor) -> Tensor:
    """[..., T, D] averaged under a mask or weights [..., T]. With no weight at all, zero."""
    weights = weights.to(vectors.dtype)
    return (vectors * weights[..., None]).sum(-2) / weights.sum(-1, keepdim=True).clamp(min=1e-9)


def masked_max(vectors: Tensor, mask: Tensor) -> Tensor:
    return vectors.masked_fill(~mask[..., None], -torch.inf).amax(-2)


def class_sum(values: Tensor, classes: Tensor, ways: int) -> Tensor:
    """[Q, S, ...] summed over each class's supports: [Q, N, ...]."""
    totals = values.new_zeros(len(values), ways, *values.shape[2:])
    if values.ndim == 2:  # `index_add` would go down the columns, several times slower
        return totals.scatter_add(1, classes.expand_as(values), values)
    return totals.index_add(1, classes, values)


def class_softmax(logits: Tensor, classes: Tensor, ways: int) -> Tensor:
    """A softmax of [Q, S] over each class's supports."""
    owners, peaks = classes.expand_as(logits), logits.new_full((len(logits), ways), -torch.inf)
    peaks.scatter_reduce_(1, owners, logits.detach(), "amax")
    weights = (logits - peaks.gather(1, owners)).exp()
    return weights / class_sum(weights, classes, ways).gather(1, owners)


def class_mix(weights: Tensor, vectors: Tensor, classes: Tensor, ways: int) -> Tensor:
    """`class_sum` of weights [Q, S] times vectors [S, H], without building [Q, S, H]."""
    queries, supports = weights.shape
    device = weights.device
    firsts = torch.searchsorted(classes, torch.arange(ways, device=device))
    offsets = firsts + supports * torch.arange(queries, device=device)[:, None]
    index = torch.arange(supports, device=device).repeat(queries)
    mixed = functional.embedding_bag(
        index, vectors, offsets.flatten(), mode="sum", per_sample_weights=weights.flatten()
    )
    return mixed.view(queries, ways, -1)
