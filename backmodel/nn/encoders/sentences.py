"""Reading texts with a sentence encoder, as every method does in the `tuned` preset."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from backmodel.engine.tokenization import MARKS
from backmodel.nn.encoders.embedding import Embedder
from backmodel.nn.encoders.entities import fenced
from backmodel.nn.pooling import masked_mean
from backmodel.nn.tensors import Tokens


class Sentences(NamedTuple):
    states: Tensor  # [B, T, D]
    mean: Tensor  # [B, D]
    pooled: Tensor  # [B, H], of unit length: the text's vector, then each entity's mean
    inner: Tensor  # [B, D], the mean of the encoder's middle layer


def pooled_width(embedder: Embedder, entities: bool) -> int:
    return embedder.readout.width + embedder.width * len(MARKS) * entities


def read_sentences(embedder: Embedder, tokens: Tokens, entities: bool) -> Sentences:
    read, places = fenced(tokens) if entities else (tokens, None)
    last, middle = embedder.with_middle(embedder.table(read.ids), read.mask)
    states = last.float()
    mean = masked_mean(states, read.mask)
    parts = [embedder.readout(states, read.mask, mean)]
    if places is not None:
        for role in MARKS:
            span = read.roles == role
            parts.append(torch.where(span.any(1, True), masked_mean(states, span), mean))
        states = states.take_along_dim(places[..., None], 1)
    pooled = normalize(torch.cat([normalize(part, dim=-1) for part in parts], -1), dim=-1)
    return Sentences(states, mean, pooled, masked_mean(middle.detach().float(), read.mask))
