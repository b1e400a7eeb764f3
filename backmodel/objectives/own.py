"""The objective `own`: held-out rows of the user's labels, with old and new labels competing."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from backmodel.classifier import Classifier
from backmodel.config import EvalSpec
from backmodel.data.corpus import Corpus
from backmodel.data.holdout import RowSplit, split_rows
from backmodel.evaluation import held_out
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.episodic import can_evaluate
from backmodel.evaluation.peers import base_of
from backmodel.evaluation.result import EvalResult, paired
from backmodel.model import Model, built_in, text_hash
from backmodel.model.backbones import as_served, on_torch, quickest
from backmodel.objectives.base import Callback, Objective, Tested
from backmodel.objectives.schedule import Schedule
from backmodel.phrases import counted
from backmodel.training.finishing import refit_on_rows


@dataclass(frozen=True)
class OwnLabels(Objective):
    name = "own"
    unit = "Rows"
    finishing_share = 0.25
    trains_on_every_class = True

    split: RowSplit
    schedule: Schedule

    @classmethod
    def of(cls, corpus: Corpus, exam: EvalSpec = EvalSpec()) -> Self:
        split = split_rows(corpus)
        return cls(split, held_out.SPEC, Schedule.of(corpus, split))

    def facts(self) -> dict[str, Any]:
        split = self.split
        digest = hashlib.sha256(json.dumps([split.train, split.val, split.test]).encode())
        return {"rows": f"{split} ({digest.hexdigest()[:8]})", "new_labels": len(split.new)}

    def training_part(self, dataset: Dataset) -> tuple[Dataset, Sequence[str]]:
        part = dataset.take(self.split.trial_rows(dataset.corpus))
        return part, list(part.corpus.rows_by_label)

    def scheduled(self, named: Mapping[str, Any]) -> dict[str, Any]:
        return self.schedule.missing(named)

    def validate(self, model: Model, dataset: Dataset) -> EvalResult:
        """The model is given `base`'s calibration."""
        able = [each for each in self.spec.conditions if can_evaluate(type(model.network), each)]
        spec = self.spec.replace({"conditions": able})
        task = held_out.task_for_validation(dataset.corpus, self.split, spec)
        served = replace(built_in.like_base(model), trained_texts=frozenset())
        return held_out.evaluate(held_out.by_model(Classifier(quickest(served))), task)

    def baseline(self, start: Model) -> Model:
        return base_of(start)

    def finish(
        self, model: Model, start: Model, dataset: Dataset, callback: Callback = None
    ) -> Model:
        return refit_on_rows(start, model, dataset, self.split, callback)

    def test(self, model: Model, start: Model, dataset: Dataset) -> Tested:
        """All three get the same examples. `model` runs in the precision that it is served in."""
        task = held_out.task_for_test(dataset.corpus, self.split)
        base = Classifier(on_torch(self.baseline(start)))
        return Tested(
            held_out.evaluate(held_out.by_model(Classifier(as_served(model))), task),
            held_out.evaluate(held_out.by_model(base), task),
            held_out.evaluate(held_out.by_logistic_regression(base), task),
        )

    def compare(self, model: Model, champion: Model, dataset: Dataset) -> tuple[bool, str]:
        if champion.settings.has_fixed_ways or not champion.network.reads_examples:
            return False, "{champion} cannot take a whole label set, so no test is fair"
        task = held_out.task_for_test(dataset.corpus, self.split)
        fair = np.array(_not_trained_on(champion, dataset.corpus, task.scored))
        if not fair.any():
            return False, "{champion} may have trained on all the test rows, so no test is fair"
        ours, theirs = (
            held_out.evaluate(held_out.by_model(Classifier(as_served(each))), task)
            for each in (model, champion)
        )
        gain, overall = paired(ours, theirs, among=fair), paired(ours, theirs)
        rows = counted(int(fair.sum()), "test row")
        reason = f"against {{champion}} it scores {gain}, on {rows} that neither trained on"
        if gain.is_win and overall.is_clear and not overall.is_win:
            # The fair rows may all be of labels that only the winner knows.
            return False, f"{reason}, but {overall} on all the test rows"
        return gain.is_win, reason


def _not_trained_on(model: Model, corpus: Corpus, rows: Sequence[int]) -> list[bool]:
    """With no record of its texts, a model may have trained on any row of its classes."""
    texts = [corpus.texts[row] for row in rows]
    if model.trained_texts is not None:
        return [text_hash(text) not in model.trained_texts for text in texts]
    seen = set(model.record.seen(corpus.rows_by_label))
    return [seen.isdisjoint(corpus.labels_of[text]) for text in texts]
