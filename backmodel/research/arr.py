"""Attention from distributional signatures, then ridge regression (Bao et al. 2020).

A text's vector is a weighted mean of its words. The weights come from two statistics of each word,
and never from the word itself, so what is learned about them carries over to new classes.
"""

import torch
from torch import Tensor, nn

from backmodel.config import Settings
from backmodel.nn.encoders.embedding import Embedder
from backmodel.nn.pooling import masked_mean
from backmodel.nn.tensors import Encoded, Support, Tokens, Words
from backmodel.research.competitor import Classify
from backmodel.research.distances import DISTANCE_WIDTH
from backmodel.research.lstm import BiLSTM
from backmodel.research.rr import Ridge, solve_ridge

COMMON = 1e-3  # a word of this frequency has half the general importance of an unseen one
HIDDEN = 25
DROPOUT = 0.1
LEAST_ENTROPY = 0.05


class AttentiveRidge(Ridge):
    criterion = "backmodel.research.criteria:CountedEpisodes"
    convolves = False
    frequencies: Tensor  # [vocabulary], in training classes that are not the task's own

    def __init__(self, embedder: Embedder, settings: Settings, entities: bool) -> None:
        super().__init__(embedder, settings, entities)
        self.register_buffer("frequencies", torch.zeros(embedder.table.num_embeddings))
        self.generator = BiLSTM(2 + DISTANCE_WIDTH * len(self.to_entities), HIDDEN, DROPOUT)
        self.to_weight = nn.Linear(2 * HIDDEN, 1, bias=False)

    def encode(self, tokens: Tokens) -> tuple[Words, Tensor]:
        """Each word's vector ends with its general importance."""
        words, pooled = super().encode(tokens)
        general = COMMON / (COMMON + self.frequencies[tokens.ids])
        return Words(torch.cat([words.vectors, general[..., None]], -1), words.mask), pooled

    def fit(self, support: Support) -> Classify:
        words = support.encoded.padded()
        with torch.no_grad():
            means = masked_mean(words.vectors[..., : self.embedder.width], words.mask)
            rough = solve_ridge(means, support, 1.0)
        weights = self.regress(self._weighted_mean(words, rough), support)

        def classify(queries: Encoded) -> Tensor:
            return self._weighted_mean(queries.padded(), rough) @ weights

        return classify

    def word_weights(self, signatures: Tensor, mask: Tensor) -> Tensor:
        """[B, T, ·] gives [B, T], which sums to one over each text."""
        scores: Tensor = self.to_weight(self.generator(signatures, mask)).squeeze(-1)
        return scores.masked_fill(~mask, -torch.inf).softmax(1)

    def _weighted_mean(self, words: Words, rough: Tensor) -> Tensor:
        """A word is specific to the task if `rough` [D, N] is sure of its class from it alone."""
        vectors, general = words.vectors.tensor_split([self.embedder.width], -1)
        chances = (vectors.detach() @ rough).softmax(-1)
        specific = 1 / torch.special.entr(chances).sum(-1, keepdim=True).clamp(min=LEAST_ENTROPY)
        weights = self.word_weights(torch.cat([general, specific], -1), words.mask)
        return masked_mean(vectors, weights)

    def floats_per_query(self, support: Support) -> int:
        return self.settings.max_tokens * (self.embedder.width + 2 * support.ways + 8 * HIDDEN)
