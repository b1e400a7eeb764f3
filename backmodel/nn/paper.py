"""BACK as published: the `paper` preset, Eq. 1-16."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from backmodel.config import Settings
from backmodel.nn.attention import Trilinear, both_ways
from backmodel.nn.embedding import Embedder
from backmodel.nn.network import Network, Scorer
from backmodel.nn.pooling import class_softmax, class_sum, masked_max, masked_mean
from backmodel.nn.tensors import Encoded, Role, Scores, Support, Tokens, Words, on

DROPOUT = 0.2
DISTANCE_WIDTH = 5
FARTHEST = 40
GROUP = 12  # supports
MOST_GROUPS = 4


class BiLSTM(nn.Module):
    """Two LSTMs, of which the second starts at each text's last word and not in its padding."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.onward = nn.LSTM(inputs, hidden, batch_first=True)
        self.backward = nn.LSTM(inputs, hidden, batch_first=True)
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        """[B, T, inputs] gives [B, T, 2 hidden]."""
        positions = torch.arange(mask.shape[1], device=mask.device)
        mirror = torch.where(mask, mask.sum(1, keepdim=True) - 1 - positions, positions)
        mirror += mask.shape[1] * torch.arange(len(mask), device=mask.device)[:, None]

        def mirrored(vectors: Tensor) -> Tensor:
            return vectors.flatten(0, 1).index_select(0, mirror.flatten()).view(vectors.shape)

        onward, _ = self.onward(words)
        backward, _ = self.backward(mirrored(words))
        states: Tensor = self.dropout(torch.cat([onward, mirrored(backward)], -1))
        return states


def join(a: Tensor, b: Tensor) -> Tensor:
    """[a : b : a∘b]"""
    a, b = torch.broadcast_tensors(a, b)
    return torch.cat([a, b, a * b], -1)


class PaperBack(Network):
    reads_names = False

    def __init__(self, embedder: Embedder, settings: Settings, entities: bool) -> None:
        super().__init__(embedder.requires_grad_(False), settings, entities)
        d = settings.hidden
        if entities:
            self.to_head = nn.Embedding(2 * FARTHEST + 1, DISTANCE_WIDTH)
            self.to_tail = nn.Embedding(2 * FARTHEST + 1, DISTANCE_WIDTH)
        self.context = BiLSTM(embedder.width + 2 * DISTANCE_WIDTH * entities, d)
        self.trilinear = Trilinear(2 * d)
        self.w1 = nn.Linear(6 * d, d, bias=False)
        self.model_layer = BiLSTM(d if settings.bi_attention else 2 * d, d)
        self.w2 = nn.Linear(12 * d, d, bias=False)
        self.v2 = nn.Linear(d, 1, bias=False)
        self._start_as_a_similarity()

    @torch.no_grad()
    def _start_as_a_similarity(self) -> None:
        """The paper names no starting weights. From small random ones, a∘b is too faint to steer
        by, and the loss stays at chance for thousands of steps. So Eq. 4 starts as a dot product,
        and Eq. 16 starts with a lean towards one.
        """
        self.trilinear.v1.chunk(3)[2].fill_(1)
        for layer in (self.w1, self.w2, self.v2):
            nn.init.kaiming_normal_(layer.weight)
        self.w2.weight.chunk(3, dim=1)[2].add_(self.v2.weight.T)

    def encode(self, tokens: Tokens) -> tuple[Words, Tensor]:
        words = self.embedder(self.embedder.table(tokens.ids), tokens.mask)  # Eq. 1
        if self.entities:
            head = self.to_head(_distances(tokens.roles == Role.HEAD))
            tail = self.to_tail(_distances(tokens.roles == Role.TAIL))
            words = torch.cat([words, head, tail], -1)
        words = self.context(words, tokens.mask)  # Eq. 2-3
        return Words(words, tokens.mask), masked_mean(words, tokens.mask)

    def adapt(self, support: Support) -> Scorer:
        # From Eq. 4 on, everything depends on the query.
        return partial(self._score, support=support)

    def _score(self, queries: Encoded, support: Support) -> Scores:
        classes, ways, query = support.classes, support.ways, queries.padded()
        groups, order = _by_length(support.encoded)
        q_words = query.vectors[:, None]
        if self.settings.bi_attention:
            q_hats, groups = zip(*(self._attend(query, group) for group in groups), strict=True)
            mean = class_softmax(support.shares.log()[None], classes, ways)[..., None, None]
            q_hat = class_sum(mean * torch.cat(q_hats, 1).index_select(1, order), classes, ways)
            q_words = self._fuse(q_words, q_hat)  # Eq. 8-9: the query as each class sees it
        q = self._summarise(Words(q_words, query.mask[:, None])).expand(-1, ways, -1)  # [Q, N, 4d]
        instances = torch.cat([self._summarise(group) for group in groups], 1)
        instances = instances.index_select(1, order).expand(len(q), -1, -1)  # [Q, S, 4d]

        relevance = support.shares.log().expand(len(q), -1)
        if self.settings.instance_attention:
            relevance = relevance + self._h(instances, q[:, classes])  # Eq. 13
        weights = class_softmax(relevance, classes, ways)
        prototypes = class_sum(weights[..., None] * instances, classes, ways)  # Eq. 14
        logits = self._h(prototypes, q)  # Eq. 15
        return Scores(logits, logits, weights, instances)

    def attention(self, query: Words, support: Words) -> Tensor:
        scores: Tensor = self.trilinear(query.vectors, support.vectors)
        return scores

    def _attend(self, query: Words, support: Words) -> tuple[Tensor, Words]:
        """Eq. 4-7 and 10: Q̂ᵏ [Q, S, T, 2d], and supports as each query sees them [Q, S, U, d]."""
        over_query, over_support = both_ways(self.attention(query, support), query, support)
        s_hat = over_query.mT @ query.vectors[:, None]  # Eq. 6
        s_bar = self._fuse(support.vectors, s_hat)  # Eq. 10
        return over_support @ support.vectors, Words(s_bar, support.mask)

    def _fuse(self, words: Tensor, attended: Tensor) -> Tensor:
        """Eq. 9-10. With W₁ cut in three, the words' own part is not worked out for every pair."""
        own, other, both = self.w1.weight.chunk(3, dim=1)
        return (
            linear(words, own) + linear(attended, other) + linear(words * attended, both)
        ).relu()

    def _summarise(self, words: Words) -> Tensor:
        """Eq. 11-12: [Q, ·, T, d] gives [Q, ·, 4d]."""
        shape = words.vectors.shape[:-1]
        mask = words.mask.expand(shape).flatten(0, 1)
        states = self.model_layer(words.vectors.flatten(0, 1), mask)
        pooled = torch.cat([masked_mean(states, mask), masked_max(states, mask)], -1)
        return pooled.view(*shape[:2], -1)

    def _h(self, a: Tensor, b: Tensor) -> Tensor:
        """Eq. 16, which Eq. 13 shares."""
        match: Tensor = self.v2(self.w2(join(a, b)).relu()).squeeze(-1)
        return match

    def optimizer(self) -> torch.optim.Optimizer:
        tuned = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return torch.optim.SGD(tuned, self.settings.learning_rate)

    def floats_per_query(self, support: Support) -> int:
        return len(support.classes) * self.settings.max_tokens * 6 * self.settings.hidden


def _by_length(supports: Encoded) -> tuple[Sequence[Words], Tensor]:
    """Groups [1, ·, U, D] of like length, since a CPU pays for padding, and the way back to the
    supports' own order [S]."""
    windows, order = supports.each_window(), np.argsort(supports.lengths, kind="stable")
    count = np.clip(len(order) // GROUP, 1, MOST_GROUPS if supports.words.is_cpu else 1)
    groups = [windows.take(group).padded() for group in np.array_split(order, count)]
    batched = [Words(group.vectors[None], group.mask[None]) for group in groups]
    return batched, on(supports.words.device, np.argsort(order))


def _distances(entity: Tensor) -> Tensor:
    """Each token's distance from an entity's first token, as an index from 0: [B, T]."""
    positions = torch.arange(entity.shape[1], device=entity.device)
    return (positions - entity.int().argmax(1, keepdim=True)).clamp(-FARTHEST, FARTHEST) + FARTHEST
