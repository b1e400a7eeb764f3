"""The frozen baseline: an untrained sentence encoder, and the cosine to each class's mean."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from backmodel.engine.names import Kind
from backmodel.errors import SettingsError
from backmodel.nn.network import Network, Scorer
from backmodel.nn.pooling import class_mix, class_softmax, masked_mean
from backmodel.nn.tensors import Encoded, Scores, Support, Tokens, Words

TEMPERATURE = 20

# The name, as typed, counts as two examples.
WORTH = {Kind.EXAMPLE: 1.0, Kind.NAME: 2, Kind.PROMPT: 0, Kind.DESCRIPTION: 2, Kind.RELATED: 1}


class Frozen(Network):
    def encode(self, tokens: Tokens) -> tuple[Words, Tensor]:
        states = self.embedder(self.embedder.table(tokens.ids), tokens.mask)
        return Words(states, tokens.mask), normalize(masked_mean(states, tokens.mask), dim=-1)

    def adapt(self, support: Support) -> Scorer:
        classes, ways, pooled = support.classes, support.ways, support.encoded.pooled
        worth = pooled.new_tensor([WORTH[kind] for kind in Kind])[support.kinds] * support.shares
        weights = class_softmax(worth.log()[None], classes, ways)
        means = normalize(class_mix(weights, pooled, classes, ways), dim=-1)  # [1, N, H]

        def score(queries: Encoded) -> Scores:
            logits = TEMPERATURE * queries.pooled @ means[0].T
            each = weights.expand(len(logits), -1)
            return Scores(logits, logits, each, pooled[None], queries.pooled)

        return score

    def optimizer(self) -> torch.optim.Optimizer:
        raise SettingsError("The frozen baseline has nothing to train. Use method=back.")
