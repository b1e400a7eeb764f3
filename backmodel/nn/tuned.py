"""BACK on a sentence encoder that is tuned with it: the `tuned` preset.

    α     = softmax over a class's supports of β cos(q, sᵏ) + prior(kind of k)     Eq. 13
    s     = Σ αₖ sᵏ, in the task's own metric                                      Eq. 14
    mᵏ    = how well the words of q and of support k find each other               Eq. 4-8
    logit = τ (cos(q, s) + w Σ αₖ mᵏ)                                              Eq. 15

The paper's free-form layers learn the training classes and do not transfer from a pretrained
encoder, so here every stage works on similarities, and the encoder does the learning.
"""

import math

import torch
from torch import Tensor, nn

from backmodel.config import Settings
from backmodel.engine.encoder import WORD_SLOTS
from backmodel.engine.evidence.attention import SHARPNESS
from backmodel.engine.names import Kind
from backmodel.nn.attention import dot_products
from backmodel.nn.encoders.embedding import Embedder
from backmodel.nn.encoders.sentences import read_sentences
from backmodel.nn.network import Network, Scorer
from backmodel.nn.pooling import class_softmax, class_sum, masked_mean
from backmodel.nn.prototypes import Prototypes
from backmodel.nn.tensors import Encoded, Scores, Support, Tokens, Words
from backmodel.nn.whitening import Whitening

WORD_WIDTH = 128
TINY = 1e-12
SHORTLIST = 16  # supports whose words a query attends to
FADE = 0.05  # over this much cosine, a support's word match fades out at the shortlist's end

# How many examples each kind of support is worth when training starts.
PRIORS = {
    Kind.EXAMPLE: 1,
    Kind.NAME: 1.2,
    Kind.PROMPT: 1.2,
    Kind.DESCRIPTION: 1.5,
    Kind.RELATED: 0.8,
}


def _logarithm(value: float) -> nn.Parameter:
    return nn.Parameter(torch.tensor(math.log(value)))


class TunedBack(Network):
    def __init__(self, embedder: Embedder, settings: Settings, entities: bool) -> None:
        super().__init__(embedder, settings, entities)
        embedder.tune_lowest(settings.tuned_layers)
        self.project = nn.Linear(embedder.width, min(WORD_WIDTH, embedder.width), bias=False)
        nn.init.orthogonal_(self.project.weight)
        self.log_priors = nn.Parameter(torch.tensor([PRIORS[kind] for kind in Kind]).log())
        self.log_beta = _logarithm(2.5)
        self.log_ridge = _logarithm(0.7)
        self.log_w = _logarithm(0.4)
        self.log_tau = _logarithm(10)
        self.chance_match = nn.Parameter(torch.tensor(0.2))  # what any two texts' words reach

    def encode(self, tokens: Tokens, *, with_inner: bool = False) -> tuple[Words, Tensor]:
        """`with_inner` joins the middle layer's mean to the pooled vector, for the engine."""
        states, mean, pooled, inner = read_sentences(
            self.embedder, tokens, self.entities
        )  # Eq. 1-3
        # Less the text's mean, a word holds what the pooled vector does not already say.
        words = self._merge(self.project(states - mean[:, None]).float(), tokens.mask)
        return words, torch.cat([pooled, inner], -1) if with_inner else pooled

    def _merge(self, words: Tensor, mask: Tensor) -> Words:
        """Bound the cost of attention by summing a long window's tokens into WORD_SLOTS vectors."""
        if mask.shape[1] <= WORD_SLOTS:
            return Words(words, mask)
        positions = WORD_SLOTS * torch.arange(mask.shape[1], device=mask.device)
        slots = positions // mask.sum(1, keepdim=True).clamp(min=WORD_SLOTS)
        slots = slots.clamp(max=WORD_SLOTS - 1)[..., None].expand_as(words)
        merged = torch.zeros_like(words[:, :WORD_SLOTS])
        return Words(merged.scatter_add(1, slots, words * mask[..., None]), mask[:, :WORD_SLOTS])

    def adapt(self, support: Support) -> Scorer:
        classes, ways, pooled = support.classes, support.ways, support.encoded.pooled
        priors = self.log_priors[support.kinds] + support.shares.log()
        whiten = None
        if self.settings.whitening:
            whiten = Whitening.of(support, priors.exp(), self.log_ridge.exp())
        plain = Prototypes(pooled, support)
        whitened = Prototypes(whiten(pooled), support) if whiten else plain

        def score(queries: Encoded) -> Scores:
            similarity = queries.pooled @ pooled.T  # [Q, S]
            relevance = priors.expand_as(similarity)
            if self.settings.instance_attention:
                relevance = relevance + self.log_beta.exp() * similarity
            weights = class_softmax(relevance, classes, ways)  # Eq. 13
            binary = together = plain.cosines(weights, queries.pooled, similarity)  # Eq. 14-15
            if whiten:
                together = whitened.cosines(weights, whiten(queries.pooled))
            if self.settings.bi_attention:
                matches = self._shortlisted_matches(queries, support.encoded, similarity)
                together = together + self.log_w.exp() * class_sum(weights * matches, classes, ways)
            tau = self.log_tau.exp()
            return Scores(tau * together, tau * binary, weights, pooled[None], queries.pooled)

        return score

    def _shortlisted_matches(
        self, queries: Encoded, support: Encoded, similarity: Tensor
    ) -> Tensor:
        """mᵏ above chance for each query's nearest supports, and zero for the others: [Q, S].

        The fade keeps scores continuous when two supports change places at the list's end.
        """
        if similarity.shape[1] <= SHORTLIST:
            everyone = Words(*(part[None] for part in support.padded()))
            return self._match(queries.padded(), everyone) - self.chance_match
        nearest, chosen = similarity.detach().topk(SHORTLIST)  # [Q, M]
        fade = ((nearest - nearest[:, -1:]) / FADE).clamp(max=1)
        matches = self._match(queries.padded(), support.padded(chosen)) - self.chance_match
        return torch.zeros_like(similarity).scatter(1, chosen, fade * matches)

    def _match(self, query: Words, support: Words) -> Tensor:
        """The mean cosine of each side's words with what they attend to in the other: [Q, M].

        Words count by their length, which is how far they pull their text's meaning.
        """
        scores = self.attention(query, support)  # Eq. 4: [Q, M, T, U]
        # Scores are bounded, so the two softmaxes (Eq. 5 and 7) can share one exponential.
        mass = scores.exp() * (query.mask[:, None, :, None] & support.mask[:, :, None, :])
        found = mass * scores
        by_support = found.sum(2) / mass.sum(2).clamp(min=TINY)  # Sⱼ·Ŝⱼ, Eq. 6
        by_query = found.sum(3) / mass.sum(3).clamp(min=TINY)  # Qᵢ·Q̂ᵢ, Eq. 8
        both = masked_mean(by_support[..., None], _lengths(support.vectors) * support.mask)
        both += masked_mean(by_query[..., None], (_lengths(query.vectors) * query.mask)[:, None])
        return both.squeeze(-1) / (2 * SHARPNESS)

    def attention(self, query: Words, support: Words) -> Tensor:
        sharpened = query.vectors * (SHARPNESS / _lengths(query.vectors))[..., None]
        return dot_products(sharpened, support.vectors) / _lengths(support.vectors)[:, :, None, :]

    def optimizer(self) -> torch.optim.Optimizer:
        encoder = [parameter for parameter in self.embedder.parameters() if parameter.requires_grad]
        added = [p for name, p in self.named_parameters() if not name.startswith("embedder.")]
        groups = [
            {"params": encoder, "lr": self.settings.learning_rate},
            {"params": [parameter for parameter in added if parameter.ndim == 2], "lr": 1e-3},
            {"params": [parameter for parameter in added if parameter.ndim < 2], "lr": 2e-3},
        ]
        return torch.optim.AdamW(groups, weight_decay=0, fused=True)

    def floats_per_query(self, support: Support) -> int:
        return 2 * super().floats_per_query(support) + 2 * SHORTLIST * WORD_SLOTS * WORD_WIDTH


def _lengths(vectors: Tensor) -> Tensor:
    lengths: Tensor = torch.linalg.vector_norm(vectors, dim=-1)
    return lengths.clamp(min=1e-4)
