"""MAML (Finn et al. 2017): starting weights that a few gradient steps adapt to any task.

The steps adapt the head and, in the `paper` preset, the convolution. Training differentiates
through them, to the second order.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from backmodel.config import Settings
from backmodel.nn.encoders.embedding import Embedder
from backmodel.nn.tensors import Encoded, Support
from backmodel.research.competitor import Classify, Competitor

STEPS = 5
RATES = {"tuned": 1.0, "paper": 0.1}


class Maml(Competitor):
    def __init__(self, embedder: Embedder, settings: Settings, entities: bool) -> None:
        super().__init__(embedder, settings, entities)
        self.head = nn.Parameter(torch.zeros(settings.ways, self.width))
        self.bias = nn.Parameter(torch.zeros(settings.ways))

    def fit(self, support: Support) -> Classify:
        shares = support.shares / support.shares.sum()
        on_supports = self._learner(support.encoded)

        def loss(weights: list[Tensor]) -> Tensor:
            return shares @ cross_entropy(on_supports(weights), support.classes, reduction="none")

        weights: list[Tensor] = [self.head[: support.ways], self.bias[: support.ways]]
        weights += self.convolution.parameters() if self.convolution else ()
        for _ in range(STEPS):
            steps = zip(weights, torch.func.grad(loss)(weights), strict=True)
            weights = [now - RATES[self.settings.preset] * slope for now, slope in steps]
        return lambda queries: self._learner(queries)(weights)

    def _learner(self, texts: Encoded) -> Callable[[list[Tensor]], Tensor]:
        """The texts' logits, as a function of the head, its bias and any filters."""
        if (convolution := self.convolution) is None:
            return lambda weights: linear(texts.pooled, *weights)
        words = texts.padded()
        return lambda weights: linear(convolution(words, weights[2:]), *weights[:2])

    def floats_per_query(self, support: Support) -> int:
        return 6 * self.settings.max_tokens * self.embedder.width
