"""BACK as published: the `paper` preset, Eq. 1-16.

Where the paper is silent:

- dₛ is d. Padding is masked in both softmaxes, both poolings and the backward LSTMs.
- The LSTMs start with no biases, and with larger input weights than torch's. Eq. 4 starts as a dot
  product, and Eq. 16 leans towards one.
- For relations, each word gets an embedding of its distance to the head, and one to the tail.
"""

import copy
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from backmodel.config import Settings
from backmodel.engine.tokenization import Role
from backmodel.nn.attention import cosines, dot_products
from backmodel.nn.encoders.embedding import Embedder, WordVectors
from backmodel.nn.network import Network, Scorer
from backmodel.nn.pooling import class_softmax, class_sum, masked_max, masked_mean
from backmodel.nn.tensors import Encoded, Scores, Support, Tokens, Words, to_device
from backmodel.research.distances import DISTANCE_WIDTH, distance_table, distances
from backmodel.research.lstm import BiLSTM

DROPOUT = 0.2
GROUP = 12  # supports
MAX_GROUPS = 4
SIMPLER_FORMS = {"dot": dot_products, "cosine": cosines}  # of Eq. 4


class Trilinear(nn.Module):
    """Eq. 4: v₁ᵀ[Qᵢ : Sⱼ : Qᵢ∘Sⱼ].

    Cutting v₁ in three turns this into two vectors and one matrix product, so the
    [T, U, 3D] tensor of joined words is never built.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        bound = (3 * width) ** -0.5
        self.v1 = nn.Parameter(torch.empty(3 * width).uniform_(-bound, bound))

    def forward(self, query: Tensor, support: Tensor) -> Tensor:
        """[Q, T, D] and [Q or 1, S, U, D] give [Q, S, T, U]."""
        on_query, on_support, on_product = self.v1.chunk(3)
        return (
            (query @ on_query)[:, None, :, None]
            + (support @ on_support)[:, :, None, :]
            + dot_products(query * on_product, support)
        )


def both_ways(scores: Tensor, query: Words, support: Words) -> tuple[Tensor, Tensor]:
    """Softmaxes of scores [Q, S, T, U]: over query words (Eq. 5), and support words (Eq. 7)."""
    over_query = scores.masked_fill(~query.mask[:, None, :, None], -torch.inf).softmax(2)
    over_support = scores.masked_fill(~support.mask[:, :, None, :], -torch.inf).softmax(3)
    return over_query, over_support


def join(a: Tensor, b: Tensor) -> Tensor:
    """[a : b : a∘b]"""
    a, b = torch.broadcast_tensors(a, b)
    return torch.cat([a, b, a * b], -1)


def _h(a: Tensor, b: Tensor, w2: nn.Module, v2: nn.Module) -> Tensor:
    """Eq. 16, which Eq. 13 shares."""
    match: Tensor = v2(w2(join(a, b)).relu()).squeeze(-1)
    return match


class PaperBack(Network):
    reads_names = False

    def __init__(self, embedder: Embedder, settings: Settings, entities: bool) -> None:
        super().__init__(embedder.requires_grad_(False), settings, entities)
        d = settings.hidden
        if settings.centre_vectors and isinstance(embedder, WordVectors):
            embedder.centre()
        if entities:
            self.to_head, self.to_tail = distance_table(), distance_table()
        self.context = BiLSTM(embedder.width + 2 * DISTANCE_WIDTH * entities, d, DROPOUT)
        self.trilinear = Trilinear(2 * d)
        self.w1 = nn.Linear(6 * d, d, bias=False)
        self.model_layer = BiLSTM(d if settings.bi_attention else 2 * d, d, DROPOUT)
        self.w2 = nn.Linear(12 * d, d, bias=False)
        self.v2 = nn.Linear(d, 1, bias=False)
        self._start_as_a_similarity()
        self.own_match = None  # Eq. 13's own W₂ and v₂, in the ablation that does not share them
        if not settings.shared_matching:
            self.own_match = nn.ModuleList(copy.deepcopy([self.w2, self.v2]))

    @torch.no_grad()
    def _start_as_a_similarity(self) -> None:
        """The paper names no starting weights. From small random ones, a∘b is too faint to steer
        by, and the loss stays at chance for thousands of steps. So the LSTMs start with states that
        follow their inputs, Eq. 4 starts as a dot product, and Eq. 16 with a lean towards one.
        """
        for layer in (self.context, self.model_layer):
            layer.listen_to_inputs()
        self.trilinear.v1.chunk(3)[2].fill_(1)
        for matrix in (self.w1, self.w2, self.v2):
            nn.init.kaiming_normal_(matrix.weight)
        self.w2.weight.chunk(3, dim=1)[2].add_(self.v2.weight.T)

    def encode(self, tokens: Tokens) -> tuple[Words, Tensor]:
        words = self.embedder(self.embedder.table(tokens.ids), tokens.mask)  # Eq. 1
        if self.entities:
            head = self.to_head(distances(tokens, Role.HEAD))
            tail = self.to_tail(distances(tokens, Role.TAIL))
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

        shared = self.w2, self.v2
        relevance = support.shares.log().expand(len(q), -1)
        if self.settings.instance_attention:
            relevance = relevance + _h(
                instances, q[:, classes], *self.own_match or shared
            )  # Eq. 13
        weights = class_softmax(relevance, classes, ways)
        prototypes = class_sum(weights[..., None] * instances, classes, ways)  # Eq. 14
        logits = _h(prototypes, q, *shared)  # Eq. 15
        return Scores(logits, logits, weights, instances, q.mean(1))

    def attention(self, query: Words, support: Words) -> Tensor:
        form = SIMPLER_FORMS.get(self.settings.word_similarity, self.trilinear)
        scores: Tensor = form(query.vectors, support.vectors)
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

    def optimizer(self) -> torch.optim.Optimizer:
        tuned = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return torch.optim.SGD(tuned, self.settings.learning_rate)

    def floats_per_query(self, support: Support) -> int:
        words = self.settings.max_tokens
        return len(support.classes) * words * max(6 * self.settings.hidden, 3 * words)


def _by_length(supports: Encoded) -> tuple[Sequence[Words], Tensor]:
    """Groups [1, ·, U, D] of like length, since a CPU pays for padding, and the way back to the
    supports' own order [S]."""
    windows, order = supports.each_window(), np.argsort(supports.lengths, kind="stable")
    count = np.clip(len(order) // GROUP, 1, MAX_GROUPS if supports.words.is_cpu else 1)
    groups = [windows.take(group).padded() for group in np.array_split(order, count)]
    batched = [Words(group.vectors[None], group.mask[None]) for group in groups]
    return batched, to_device(supports.words.device, np.argsort(order))
