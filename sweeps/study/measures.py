"""What is measured of a study's model, once its best step has been chosen on validation classes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from backmodel import Classifier
from backmodel.config import Condition, EvalSpec
from backmodel.data import Corpus
from backmodel.data.splits import ClassSplit
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.episodic import can_evaluate, evaluate
from backmodel.model import Model
from backmodel.records import Label
from backmodel.research.pairs import PairSampler
from backmodel.training.calibration import calibrate
from sweeps.study.config import Protocol, Tree

MAX_TEXTS = 4000  # that test episodes draw on
PAIRED_TEXTS = 16  # scored at once, each against all of their labels


class Transfer(NamedTuple):
    """A corpus that no model trains on, and words related to each of its labels."""

    corpus: Corpus
    tree: Tree


@dataclass(frozen=True)
class Evaluator:
    """`held_out` has rows of the training classes that no model trains on."""

    protocol: Protocol
    split: ClassSplit
    held_out: Corpus | None
    transfers: Mapping[str, Transfer]

    def __call__(self, model: Model, dataset: Dataset, spec: EvalSpec) -> dict[str, float]:
        """Accuracies, each under its column's name. What the model cannot do is left out."""
        figures = dict(self._episodes(model, dataset, spec))
        if not model.network.reads_names:
            return figures
        if self.held_out:
            model, count = calibrate(model, dataset, self.split.val), self.protocol.pairs
            seen = list(self.held_out.rows_by_label)
            figures["pairs, seen labels"] = pair_accuracy(model, self.held_out, seen, count)
            unseen = pair_accuracy(model, dataset.corpus, self._classes, count)
            figures["pairs, unseen labels"] = unseen
        for name, (corpus, tree) in self.transfers.items():
            figures[f"{name}, names"] = _accuracy(model, corpus, dict.fromkeys(tree, ()))
            figures[f"{name}, tree"] = _accuracy(model, corpus, tree)
        return figures

    @property
    def _classes(self) -> Sequence[str]:
        return self.split.test if self.protocol.split == "test" else self.split.val

    def _episodes(
        self, model: Model, dataset: Dataset, spec: EvalSpec
    ) -> Iterator[tuple[str, float]]:
        """Every model gets the same episodes, and none was chosen on them."""
        protocol, network = self.protocol, model.network
        conditions = [
            condition for condition in spec.conditions if can_evaluate(type(network), condition)
        ]
        for ways in (ways for ways in protocol.ways if network.max_ways(ways) == ways):
            fresh = EvalSpec(
                ways=ways,
                conditions=tuple(conditions),
                episodes=protocol.episodes,
                queries=protocol.queries * ways,
                texts=MAX_TEXTS,
                seed=spec.seed + 1,
            )
            result = evaluate(model, dataset, self._classes, fresh)
            for condition in conditions:
                if condition.name in result.accuracies:
                    yield _column(result.ways, condition), result.accuracies[condition.name]


def _column(ways: int, condition: Condition) -> str:
    names = ", with names" if condition.use_names and condition.shots else ""
    return f"{ways}-way {condition.shots}-shot{names}"


def pair_accuracy(model: Model, corpus: Corpus, classes: Sequence[str], count: int) -> float:
    """The share of `count` pairs, half of them related, that fall on the right side of 0.5."""
    pairs = PairSampler(corpus, classes).draw(-(-count // 2), np.random.default_rng(0))
    classifier, right = Classifier(model), []
    for start in range(0, len(pairs), PAIRED_TEXTS):
        batch = pairs[start : start + PAIRED_TEXTS]
        names = {name for pair in batch for name in (pair.related, pair.unrelated)}
        labels = [Label(name, corpus.descriptions.get(name)) for name in names]
        texts = [corpus.texts[pair.row] for pair in batch]
        predictions = classifier.classify(texts, labels=labels, multi_label=True)
        for pair, prediction in zip(batch, predictions, strict=True):
            right += [pair.related in prediction.labels, pair.unrelated not in prediction.labels]
    return float(np.mean(right))


def _accuracy(model: Model, corpus: Corpus, tree: Tree) -> float:
    """How often the best label is the true one."""
    labels = [Label(name, related=words) for name, words in tree.items()]
    predictions = Classifier(model).classify(corpus.texts, labels=labels, top_k=1)
    pairs = zip(predictions, corpus.labels, strict=True)
    return float(np.mean([prediction.label == true for prediction, true in pairs]))
