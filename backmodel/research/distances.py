"""Each word's distance from a relation's entities, for layers on frozen words."""

import torch
from torch import Tensor, nn

from backmodel.engine.tokenization import Role
from backmodel.nn.tensors import Tokens

DISTANCE_WIDTH = 5
MAX_DISTANCE = 40


def distance_table() -> nn.Embedding:
    return nn.Embedding(2 * MAX_DISTANCE + 1, DISTANCE_WIDTH)


def distances(tokens: Tokens, role: Role) -> Tensor:
    """Each token's distance from an entity's first token, as a row of `distance_table`: [B, T]."""
    positions = torch.arange(tokens.ids.shape[1], device=tokens.ids.device)
    first = (tokens.roles == role).int().argmax(1, keepdim=True)
    return (positions - first).clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE
