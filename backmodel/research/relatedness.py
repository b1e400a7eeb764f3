"""Whether a text and a label are related: the three networks of Pushp and Srivastava 2017.

A label is the mean of its words' vectors. With a category tree, its relatedness is the mean over
its name and its related words. There is one hidden layer, without which the first two would
rank labels alike for every text.
"""

from abc import abstractmethod

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from backmodel.config import Settings
from backmodel.engine.calibration import CENTRE
from backmodel.engine.names import Kind
from backmodel.nn.encoders.embedding import Embedder
from backmodel.nn.network import Network, Scorer
from backmodel.nn.pooling import class_softmax, class_sum, masked_mean
from backmodel.nn.tensors import Encoded, Scores, Support, Tokens, Words


class Relatedness(Network):
    reads_examples = False
    reads_prompts = False
    criterion = "backmodel.research.criteria:Pairs"

    def __init__(self, embedder: Embedder, settings: Settings, entities: bool, inputs: int) -> None:
        super().__init__(embedder.requires_grad_(False), settings, entities)
        # With no hidden layer, [text : label] would score as a text's part plus a label's part,
        # and every text would rank the labels alike.
        self.head = nn.Sequential(
            nn.Linear(inputs, settings.hidden), nn.ReLU(), nn.Linear(settings.hidden, 1)
        )

    def encode(self, tokens: Tokens) -> tuple[Words, Tensor]:
        vectors = self.embedder(self.embedder.table(tokens.ids), tokens.mask).float()
        return Words(vectors, tokens.mask), masked_mean(vectors, tokens.mask)

    @abstractmethod
    def features(self, texts: Encoded, labels: Tensor) -> Tensor:
        """What the fully connected layers are given, for labels [Q, S, D]: [Q, S, ·]."""

    def relate(self, texts: Encoded, labels: Tensor) -> Tensor:
        """The logit that each text is related to each of its labels [Q, S, D]: [Q, S]."""
        logits: Tensor = self.head(self.features(texts, labels)).squeeze(-1)
        return logits

    def adapt(self, support: Support) -> Scorer:
        classes, ways, labels = support.classes, support.ways, support.encoded.pooled
        worth = support.shares * (support.kinds != Kind.PROMPT)
        weights = class_softmax(worth.log()[None], classes, ways)

        def log_mean(logs: Tensor) -> Tensor:
            return class_sum(weights * logs.double().exp(), classes, ways).log().float()

        def score(queries: Encoded) -> Scores:
            pairs = self.relate(queries, labels.expand(len(queries.pooled), -1, -1))
            # The logit of the mean probability, once a blank calibration has taken CENTRE off.
            logits = log_mean(logsigmoid(pairs)) - log_mean(logsigmoid(-pairs)) + CENTRE
            each = weights.expand(len(logits), -1)
            return Scores(logits, logits, each, labels[None], queries.pooled)

        return score

    def optimizer(self) -> torch.optim.Optimizer:
        tuned = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return torch.optim.Adam(tuned, self.settings.learning_rate, fused=True)

    def floats_per_query(self, support: Support) -> int:
        return len(support.classes) * 2 * (self.embedder.width + self.settings.hidden)


class MeanOfWords(Relatedness):
    """Architecture 1: [the mean of the words : label]."""

    def __init__(self, embedder: Embedder, settings: Settings, entities: bool) -> None:
        super().__init__(embedder, settings, entities, 2 * embedder.width)

    def features(self, texts: Encoded, labels: Tensor) -> Tensor:
        return torch.cat([texts.pooled[:, None].expand_as(labels), labels], -1)


class LstmThenLabel(Relatedness):
    """Architecture 2: [the last state of an LSTM over the words : label]."""

    def __init__(self, embedder: Embedder, settings: Settings, entities: bool) -> None:
        super().__init__(embedder, settings, entities, settings.hidden + embedder.width)
        self.lstm = nn.LSTM(embedder.width, settings.hidden, batch_first=True)

    def features(self, texts: Encoded, labels: Tensor) -> Tensor:
        last = _last_state(self.lstm, texts.padded())
        return torch.cat([last[:, None].expand(-1, labels.shape[1], -1), labels], -1)


class LabelAtEveryWord(Relatedness):
    """Architecture 3: the last state of an LSTM over [word : label]."""

    def __init__(self, embedder: Embedder, settings: Settings, entities: bool) -> None:
        super().__init__(embedder, settings, entities, settings.hidden)
        self.lstm = nn.LSTM(2 * embedder.width, settings.hidden, batch_first=True)

    def features(self, texts: Encoded, labels: Tensor) -> Tensor:
        words, mask = texts.padded()
        pairs = torch.cat(torch.broadcast_tensors(words[:, None], labels[:, :, None]), -1)
        masks = mask.repeat_interleave(labels.shape[1], 0)
        last = _last_state(self.lstm, Words(pairs.flatten(0, 1), masks))
        return last.view(*labels.shape[:2], -1)

    def floats_per_query(self, support: Support) -> int:
        return self.settings.max_tokens * super().floats_per_query(support)


def _last_state(lstm: nn.LSTM, words: Words) -> Tensor:
    """At each text's last word, and not at the end of its padding: [B, T, D] gives [B, hidden]."""
    states: Tensor = lstm(words.vectors)[0]
    return states.take_along_dim(words.mask.sum(1)[:, None, None] - 1, 1).squeeze(1)
