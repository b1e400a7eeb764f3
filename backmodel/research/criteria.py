"""What ARR, fine-tuning and the relatedness networks train on, in place of plain episodes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from backmodel.engine.arrays import Indices, runs
from backmodel.engine.names import Kind
from backmodel.evaluation.dataset import Dataset
from backmodel.model import Model
from backmodel.nn.tensors import to_device
from backmodel.research.arr import AttentiveRidge
from backmodel.research.competitor import ADDED_RATE, Competitor
from backmodel.research.pairs import PairSampler
from backmodel.research.relatedness import Relatedness
from backmodel.training.criteria import Criterion, Episodes

BATCH = 64  # texts, where there are no episodes


class CountedEpisodes(Episodes):
    """Episodes for a network that knows how frequent each token is in the training classes.

    An episode's own classes are left out of the count, as unseen classes will be.
    """

    def __init__(self, model: Model, dataset: Dataset, classes: Sequence[str]) -> None:
        super().__init__(model, dataset, classes)
        assert isinstance(model.network, AttentiveRidge)
        self._frequencies = model.network.frequencies
        self._tokens = {label: self._tokens_of(label) for label in classes}
        self._counts = self._count(classes)
        self._tell(self._counts)

    def loss(self, number: int, generator: torch.Generator) -> tuple[Tensor, int]:
        self._tell(self._counts - self._count(self.episode(number).classes))
        return super().loss(number, generator)

    def _tokens_of(self, label: str) -> tuple[Indices, Indices]:
        texts = self.dataset.tokens.take(self.dataset.corpus.rows_by_label[label])
        return np.unique(texts.ids[runs(texts.starts, texts.lengths)], return_counts=True)

    def _count(self, classes: Sequence[str]) -> Indices:
        counts = np.zeros(len(self._frequencies), np.int64)
        for label in classes:
            tokens, times = self._tokens[label]
            counts[tokens] += times
        return counts

    def _tell(self, counts: Indices) -> None:
        frequencies = (counts / max(1, counts.sum())).astype(np.float32)
        self._frequencies.copy_(to_device(self.model.device, frequencies))


class Classes(Criterion):
    """Ordinary supervised learning of all the training classes, under a head that is not kept."""

    def __init__(self, model: Model, dataset: Dataset, classes: Sequence[str]) -> None:
        super().__init__(model, dataset, classes)
        assert isinstance(model.network, Competitor)
        self.aux_params["head"] = torch.zeros(
            model.network.width, len(classes), device=model.device
        )

    def optimizer(self) -> torch.optim.Optimizer:
        optimizer = super().optimizer()
        # Faster than the encoder, which has little to learn from until the head means something.
        optimizer.add_param_group({"params": self.aux_params.parameters(), "lr": 10 * ADDED_RATE})
        return optimizer

    def loss(self, number: int, generator: torch.Generator) -> tuple[Tensor, int]:
        rng, rows = np.random.default_rng([self.settings.seed, number]), []
        targets = rng.integers(len(self.classes), size=BATCH)
        for target in targets:
            members = self.dataset.corpus.rows_by_label[self.classes[target]]
            rows.append(members[rng.integers(len(members))])
        logits = self._encode(rows).pooled @ self.aux_params["head"]
        return cross_entropy(logits, to_device(self.model.device, targets)), BATCH


class Pairs(Criterion):
    """Binary cross-entropy on texts with labels: half of them true, and half unrelated."""

    def __init__(self, model: Model, dataset: Dataset, classes: Sequence[str]) -> None:
        super().__init__(model, dataset, classes)
        self._sampler = PairSampler(dataset.corpus, classes)

    def loss(self, number: int, generator: torch.Generator) -> tuple[Tensor, int]:
        network = self.model.network
        assert isinstance(network, Relatedness)
        rng = np.random.default_rng([self.settings.seed, number])
        pairs = self._sampler.draw(BATCH, rng)
        names = [[self._name(label, rng) for label in pair[1:]] for pair in pairs]
        distinct, places = np.unique(names, return_inverse=True)
        labels = self._encode(distinct.tolist()).pooled[to_device(self.model.device, places)]
        logits = network.relate(self._encode([pair.row for pair in pairs]), labels)  # [B, 2]
        truth = to_device(self.model.device, [1.0, 0.0]).expand_as(logits)
        return binary_cross_entropy_with_logits(logits, truth), BATCH

    def _name(self, label: str, rng: np.random.Generator) -> int:
        """The label's name or its description, as a position among the data set's texts."""
        texts = [text for text, kind in self.dataset.names[label, False] if kind != Kind.PROMPT]
        return texts[rng.integers(len(texts))]
