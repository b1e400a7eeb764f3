"""Meta networks (Munkhdalai and Yu 2017): fast weights, written from the supports' gradients.

There are two kinds. One matrix for the whole task joins the slow one that makes keys. One matrix
for each support is kept in a memory under that support's key. A query reads the memory by its own
key, and what it reads joins the slow head.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from backmodel.config import Settings
from backmodel.nn.encoders.embedding import Embedder
from backmodel.nn.tensors import Encoded, Support
from backmodel.research.competitor import Classify, Competitor, targets_of

KEY_WIDTH = 32
HIDDEN = 20
MAX_SAMPLES = 10  # supports whose gradients shape the task's fast weights
FAINT = 7  # a gradient under e⁻⁷ has no sign to speak of


def log_and_sign(gradients: Tensor) -> Tensor:
    """Gradients of any size, as two numbers each from about −1 to 1 (Andrychowicz et al. 2016)."""
    size = gradients.abs().log().clamp(min=-FAINT) / FAINT
    return torch.stack([size, (gradients * math.exp(FAINT)).clamp(-1, 1)], -1)


class MetaNet(Competitor):
    def __init__(self, embedder: Embedder, settings: Settings, entities: bool) -> None:
        super().__init__(embedder, settings, entities)
        self.to_key = nn.Linear(self.width, KEY_WIDTH, bias=False)
        self.head = nn.Linear(self.width, settings.ways, bias=False)
        self.log_sharpness = nn.Parameter(torch.tensor(math.log(10)))
        # Its only use is to give the keys a loss, so it is random, and stays so.
        self.key_head = nn.Linear(KEY_WIDTH, settings.ways, bias=False).requires_grad_(False)
        # Both writers see one weight's gradient at a time.
        self.task_reader = nn.LSTM(2, HIDDEN)
        self.task_writer = nn.Linear(HIDDEN, 1, bias=False)
        self.example_writer = nn.Sequential(nn.Linear(2, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1))
        nn.init.zeros_(self.task_writer.weight)

    def gradients(self, support: Support) -> tuple[Tensor, Tensor]:
        """Of each support's cross-entropy, to the slow weights: `to_key`'s, from a few supports
        [·, KEY_WIDTH, H], and the head's [S, N, H]. They are inputs, not differentiated again."""
        with torch.no_grad():
            vectors, targets = support.encoded.pooled, targets_of(support)
            head, key_head = (layer.weight[: support.ways] for layer in (self.head, self.key_head))
            errors = (vectors @ head.T).softmax(1) - targets
            key_errors = ((self.to_key(vectors) @ key_head.T).softmax(1) - targets) @ key_head
            few = slice(None, None, math.ceil(len(vectors) / MAX_SAMPLES))
            return key_errors[few, :, None] * vectors[few, None], errors[..., None] * vectors[
                :, None
            ]

    def fit(self, support: Support) -> Classify:
        of_keys, of_head = self.gradients(support)
        states, _ = self.task_reader(log_and_sign(of_keys).flatten(1, 2))
        to_key = self.to_key.weight + self.task_writer(states[-1]).view_as(self.to_key.weight)
        memory = self.example_writer(log_and_sign(of_head)).squeeze(-1)  # [S, N, H]
        keys = normalize(support.encoded.pooled @ to_key.T, dim=-1)

        def classify(queries: Encoded) -> Tensor:
            cosines = normalize(queries.pooled @ to_key.T, dim=-1) @ keys.T
            attention = (self.log_sharpness.exp() * cosines + support.shares.log()).softmax(1)
            heads = self.head.weight[: support.ways] + torch.tensordot(attention, memory, 1)
            return torch.einsum("qnh,qh->qn", heads, queries.pooled)

        return classify
