"""What a training step draws from the data, and the loss on it. Each network names its own."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from backmodel.data.episodes import Episode, TrainingSampler
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.pool import Pool
from backmodel.model import Model
from backmodel.model.matching import gather_support
from backmodel.nn.losses import back_loss, draw_negatives
from backmodel.nn.tensors import Encoded, to_device

PAPER_QUERIES = 5  # by default: in all for BACK, and of each class for its competitors


class Criterion(ABC):
    """A step's data depends on the seed and the step's number alone, so training can resume.

    Attributes:
        aux_params: Weights that are trained with the network, and are no part of the model.
    """

    def __init__(self, model: Model, dataset: Dataset, classes: Sequence[str]) -> None:
        self.model, self.dataset, self.classes = model, dataset, classes
        self.settings = model.settings
        self.aux_params = nn.ParameterDict()

    @abstractmethod
    def loss(self, number: int, generator: torch.Generator) -> tuple[Tensor, int]:
        """The loss of this step, and how many rows it read."""

    def optimizer(self) -> torch.optim.Optimizer:
        return self.model.network.optimizer()

    def _encode(self, texts: Sequence[int]) -> Encoded:
        return self.model.encode(self.dataset.tokens.take(texts, first_window=True), mixed=True)


class Episodes(Criterion):
    """Cross-entropy on an episode's queries, and for BACK the margin loss (Eq. 20)."""

    def __init__(self, model: Model, dataset: Dataset, classes: Sequence[str]) -> None:
        super().__init__(model, dataset, classes)
        settings = self.settings
        self._sampler = TrainingSampler(
            *(dataset.corpus, classes, settings.ways, settings.shots, settings.seed),
            has_names=model.has_head,
        )

    def episode(self, number: int) -> Episode:
        ways, is_back = self._sampler.ways, self.settings.method == "back"
        if self.settings.preset == "tuned":
            return self._sampler.draw(number, ways)
        queries = self.settings.queries or PAPER_QUERIES * (1 if is_back else ways)
        return self._sampler.draw(number, queries)

    def loss(self, number: int, generator: torch.Generator) -> tuple[Tensor, int]:
        episode = self.episode(number)
        with self.model.mixed_precision():
            pool = Pool(self.model, self.dataset, [episode])
        losses = [
            share * self._loss(pool, kept, use_names, generator)
            for view, use_names, share in self._views(episode)
            if len((kept := self._supported(view)).classes) > 1 and kept.query_rows
        ]
        return torch.stack(losses or [0 * pool.encoded.pooled.sum()]).sum(), len(episode.rows)

    def _supported(self, view: Episode) -> Episode:
        """Without the classes that have no support in it, since a catch-all's name is not one."""
        kept = [
            way
            for way, label in enumerate(view.classes)
            if view.support[way] or self.dataset.names[label, False]
        ]
        return Episode._make([part[way] for way in kept] for part in view)

    def _views(self, episode: Episode) -> Iterator[tuple[Episode, bool, float]]:
        """Where encoding is nearly all of a step's cost, many tasks from one episode's texts.

        Each comes with whether names count, and its share of the loss: a third for zero-shot, and
        the rest for the rotations, with and without names in turn.
        """
        rotations = list(episode.rotations()) if self.settings.preset == "tuned" else [episode]
        if not self.model.network.reads_names:
            yield from ((rotation, False, 1 / len(rotations)) for rotation in rotations)
            return
        for turn, rotation in enumerate(rotations):
            yield rotation, turn % 2 == 1 or not all(rotation.support), 2 / 3 / len(rotations)
        everything = [[*s, *q] for s, q in zip(episode.support, episode.queries, strict=True)]
        yield Episode(episode.classes, [[] for _ in everything], everything), True, 1 / 3

    def _loss(
        self, pool: Pool, episode: Episode, use_names: bool, generator: torch.Generator
    ) -> Tensor:
        support = gather_support(pool.encoded, pool.sources(episode, use_names=use_names))
        scores = self.model.network.adapt(support)(pool.queries(episode))
        targets = to_device(self.model.device, episode.targets)
        scores = replace(scores, logits=self._without_other_labels(scores.logits, episode))
        if self.settings.method != "back":
            return cross_entropy(scores.logits, targets)
        negatives = draw_negatives(support.classes, generator)
        gamma, lambda_ = self.settings.gamma, self.settings.lambda_
        return back_loss(scores, targets, support.classes, negatives, gamma, lambda_)

    def _without_other_labels(self, logits: Tensor, episode: Episode) -> Tensor:
        """A query's other labels are not wrong answers."""
        corpus = self.dataset.corpus
        owed = [corpus.labels_of[corpus.texts[row]] for row in episode.query_rows]
        if max(map(len, owed)) == 1:
            return logits
        others = np.array([[label in own for label in episode.classes] for own in owed])
        others[range(len(owed)), episode.targets] = False
        return logits.masked_fill(to_device(logits.device, others), -torch.inf)
