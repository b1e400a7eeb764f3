"""Showing a network where a relation's entities are.

A tuned encoder gets marks, as in "@ Ada @ was born in # London #": tokens that it already knows do
this far better than a learned embedding.
"""

import torch
from torch import Tensor

from backmodel.engine.tokenization import MARKS
from backmodel.nn.tensors import Tokens, to_device

EXTRA_TOKENS = 2 * len(MARKS)


def fenced(tokens: Tokens) -> tuple[Tokens, Tensor]:
    """The windows with a mark on each side of each span, and where their tokens went [B, T]."""
    (count, width), device = tokens.ids.shape, tokens.ids.device
    roles = to_device(device, [role for role in MARKS for _ in range(2)])
    sides = to_device(device, [-1, 1] * len(MARKS))
    spans = tokens.roles[:, None] == roles[:, None]  # [B, marks, T]
    positions = torch.arange(width, device=device).float().expand(count, width)
    outermost = (positions[:, None] * sides[:, None]).masked_fill(~spans, -torch.inf).amax(-1)

    present = spans.any(-1)
    ids = torch.cat([tokens.ids, tokens.marks[roles] * present], 1)
    mask = torch.cat([tokens.mask, present], 1)
    all_roles = torch.cat([tokens.roles, roles * present], 1)
    places = torch.cat([positions, sides * (outermost + 0.25)], 1).masked_fill(~mask, torch.inf)
    order = places.argsort(dim=1, stable=True)
    ids, mask, all_roles = (part.gather(1, order) for part in (ids, mask, all_roles))
    return Tokens(ids, mask, all_roles, tokens.marks), order.argsort(dim=1)[:, :width]
