"""What a training step draws from the data, and the loss on it. Each network names its own."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from backmodel.baselines.arr import AttentiveRidge
from backmodel.baselines.competitor import ADDED_RATE, Competitor
from backmodel.data.episodes import Episode, TrainingSampler
from backmodel.data.pairs import PairSampler
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.pool import Pool
from backmodel.inference.matching import gather_support
from backmodel.model import Model
from backmodel.nn.losses import back_loss, draw_negatives
from backmodel.nn.relatedness import Relatedness
from backmodel.nn.tensors import Encoded, Indices, Kind, runs, to_device

PAPER_QUERIES = 5  # by default: in all for BACK, and of each class for its competitors
BATCH = 64  # texts, where there are no episodes


class Objective(ABC):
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


class Episodes(Objective):
    """Cross-entropy on an episode's queries, and for BACK the margin loss (Eq. 20)."""

    def __init__(self, model: Model, dataset: Dataset, classes: Sequence[str]) -> None:
        super().__init__(model, dataset, classes)
        settings = self.settings
        self._sampler = TrainingSampler(
            dataset.corpus, classes, settings.ways, settings.shots, settings.seed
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
            share * self._loss(pool, view, use_names, generator)
            for view, use_names, share in self._views(episode)
        ]
        return torch.stack(losses).sum(), len(episode.rows)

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
            yield rotation, turn % 2 == 1, 2 / 3 / len(rotations)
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


class Classes(Objective):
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


class Pairs(Objective):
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


OBJECTIVES: dict[str, type[Objective]] = {
    "episodes": Episodes,
    "counted episodes": CountedEpisodes,
    "classes": Classes,
    "pairs": Pairs,
}
