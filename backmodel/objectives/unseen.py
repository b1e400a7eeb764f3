"""The objective `unseen`: small episodes of classes that a model never trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from backmodel.config import EvalSpec
from backmodel.data.corpus import Corpus
from backmodel.data.splits import MIN_WAYS, ClassSplit, split_classes
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.episodic import evaluate, fitted_to
from backmodel.evaluation.result import EvalResult, paired
from backmodel.model import Model
from backmodel.model.built_in import like_base
from backmodel.objectives.base import Callback, Objective, Tested
from backmodel.phrases import folded
from backmodel.training import finishing


@dataclass(frozen=True)
class UnseenClasses(Objective):
    name = "unseen"
    unit = "Classes"
    finishing_share = 0.1
    trains_on_every_class = False

    split: ClassSplit

    @classmethod
    def of(cls, corpus: Corpus, exam: EvalSpec = EvalSpec()) -> Self:
        return cls(split_classes(corpus), exam)

    def facts(self) -> dict[str, Any]:
        return {"classes": self.split, **self.spec.facts()}

    def training_part(self, dataset: Dataset) -> tuple[Dataset, Sequence[str]]:
        # A held-out class spelt another way is still that class.
        others = set(map(folded, self.split.val + self.split.test))
        return dataset, [label for label in self.split.train if folded(label) not in others]

    def validate(self, model: Model, dataset: Dataset) -> EvalResult:
        """The model is given `base`'s calibration."""
        return evaluate(like_base(model), dataset, self.split.val, fitted_to(model, self.spec))

    def baseline(self, start: Model) -> Model:
        return start.frozen_baseline()

    def finish(
        self, model: Model, start: Model, dataset: Dataset, callback: Callback = None
    ) -> Model:
        return finishing.finish(model, dataset, self.split.val)

    def test(self, model: Model, start: Model, dataset: Dataset, rescored: EvalResult) -> Tested:
        result = evaluate(model, dataset, self.split.test, self.spec)
        met = self.limited_to(result).spec
        return Tested(result, evaluate(self.baseline(start), dataset, self.split.test, met))

    def compare(
        self, model: Model, champion: Model, start: Model, dataset: Dataset
    ) -> tuple[bool, str]:
        seen = champion.record.seen(dataset.corpus.rows_by_label)
        if 2 * len(seen) <= len(self.split.train):
            return False, "{champion} was trained on another corpus"
        classes = [label for label in self.split.val if label not in seen]
        if len(classes) < MIN_WAYS:
            return False, "{champion} was trained on these validation classes, so no test is fair"
        fresh = self.fresh(2)  # Episodes that the model was not chosen on.
        tokenized = Dataset.build(dataset.corpus, champion.tokenizer)
        theirs = evaluate(champion, tokenized, classes, fitted_to(champion, fresh.spec))
        ours = evaluate(model, dataset, classes, fitted_to(champion, fresh.limited_to(theirs).spec))
        gain = paired(ours, theirs)
        return gain.is_win, f"against {{champion}} it scores {gain}"
