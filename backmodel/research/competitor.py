"""What the seven competitors in BACK's paper share: one vector for each text.

In the `tuned` preset it comes from the sentence encoder, which is tuned as it is for BACK. In the
`paper` preset it comes from a small convolutional network over frozen word vectors.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize, one_hot, pad

from backmodel.config import Settings
from backmodel.engine.tokenization import MARKS
from backmodel.nn.encoders.embedding import Embedder
from backmodel.nn.encoders.sentences import pooled_width, read_sentences
from backmodel.nn.network import Network, Scorer
from backmodel.nn.pooling import class_mix, class_softmax, masked_max, masked_mean
from backmodel.nn.tensors import Encoded, Scores, Support, Tokens, Words
from backmodel.research.distances import DISTANCE_WIDTH, distance_table, distances

Classify = Callable[[Encoded], Tensor]

SPANS = (3, 4, 5)  # words that a filter sees
FILTERS = 50  # of each span
LENGTH = 3  # of a sentence encoder's vectors. At 1, distances are too small to serve as logits.
ADDED_RATE = 1e-3  # for the layers on top of a tuned encoder


class Convolution(nn.Module):
    """Each filter's strongest response in a text (Kim 2014)."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(span * inputs, FILTERS) for span in SPANS)

    def forward(self, words: Words, weights: Sequence[Tensor] = ()) -> Tensor:
        """[B, T, D] gives [B, H]. `weights` stand in for `parameters()`, in their order."""
        weights = weights or list(self.parameters())
        padded = pad(words.vectors * words.mask[..., None], (0, 0, 0, max(SPANS) - 1))
        phrases = padded.unfold(1, max(SPANS), 1).mT.flatten(2)  # from each word on
        responses = [
            linear(phrases[..., : kernel.shape[1]], kernel, bias)
            for kernel, bias in zip(weights[::2], weights[1::2], strict=True)
        ]
        return masked_max(torch.cat(responses, -1), words.mask).relu()


class Competitor(Network):
    """Subclasses say how a support set becomes a classifier. `width` is H."""

    reads_names = False
    convolves = True  # in the `paper` preset

    def __init__(self, embedder: Embedder, settings: Settings, entities: bool) -> None:
        super().__init__(embedder, settings, entities)
        self.tunes = settings.preset == "tuned"
        self.width = pooled_width(embedder, entities)
        self.to_entities = nn.ModuleList()
        self.convolution: Convolution | None = None
        if self.tunes:
            embedder.tune_lowest(settings.tuned_layers)
            return
        embedder.requires_grad_(False)
        self.to_entities.extend(distance_table() for _ in MARKS if entities)
        if self.convolves:
            self.width = FILTERS * len(SPANS)
            self.convolution = Convolution(embedder.width + DISTANCE_WIDTH * len(self.to_entities))

    def encode(self, tokens: Tokens) -> tuple[Words, Tensor]:
        if self.tunes:
            states, _, pooled, _ = read_sentences(self.embedder, tokens, self.entities)
            return Words(states, tokens.mask), LENGTH * pooled
        vectors = self.embedder(self.embedder.table(tokens.ids), tokens.mask).float()
        tables = zip(self.to_entities, MARKS, strict=False)
        places = [table(distances(tokens, role)) for table, role in tables]
        words = Words(torch.cat([vectors, *places], -1), tokens.mask)
        if self.convolution:
            return words, self.convolution(words).float()
        return words, masked_mean(vectors, tokens.mask)

    @abstractmethod
    def fit(self, support: Support) -> Classify:
        """What gives queries their logits [Q, N]."""

    def adapt(self, support: Support) -> Scorer:
        classify, weights = self.fit(support), even_weights(support)
        centres = normalize(class_means(support), dim=-1)

        def score(queries: Encoded) -> Scores:
            # Most of these methods score a class only against the others, and this does not.
            relatedness = LENGTH**2 * normalize(queries.pooled, dim=-1) @ centres.T
            each = weights.expand(len(relatedness), -1)
            instances = support.encoded.pooled[None]
            return Scores(classify(queries), relatedness, each, instances, queries.pooled)

        return score

    def optimizer(self) -> torch.optim.Optimizer:
        rate = self.settings.learning_rate
        encoder = [parameter for parameter in self.embedder.parameters() if parameter.requires_grad]
        added = [p for name, p in self.named_parameters() if not name.startswith("embedder.")]
        groups = [
            {"params": encoder, "lr": rate},
            {"params": added, "lr": ADDED_RATE if self.tunes else rate},
        ]
        return torch.optim.Adam(groups, fused=True)


def even_weights(support: Support) -> Tensor:
    """Each support's part in its class, when all of a class's texts count alike: [1, S]."""
    return class_softmax(support.shares.log()[None], support.classes, support.ways)


def class_means(support: Support) -> Tensor:
    """[N, H]"""
    pooled = support.encoded.pooled
    return class_mix(even_weights(support), pooled, support.classes, support.ways)[0]


def targets_of(support: Support, ways: int | None = None) -> Tensor:
    """The supports' classes, one-hot: [S, N], or [S, ways]."""
    return one_hot(support.classes, ways or support.ways).to(support.encoded.pooled.dtype)
