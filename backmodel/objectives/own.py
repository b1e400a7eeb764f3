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
from backmodel.model.backbones import as_served, quickest
from backmodel.objectives.base import Callback, Objective, Tested
from backmodel.objectives.schedule import Schedule
from backmodel.phrases import counted
from backmodel.training import loop
from backmodel.training.finishing import refit_on_rows

MIN_DECISIVE = 300  # rows. With fewer, two models' difference has an interval of over 3 points.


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
        if rows := sum(map(len, split.folds)):
            notes = [
                f"The rows are few, so models are chosen by {len(split.folds)}-fold "
                f"cross-validation, and the last trains on all {rows:,}."
            ]
            if (scored := len(split.test) if split.has_test else rows) < MIN_DECISIVE:
                notes.append(
                    f"{counted(scored, 'row')} to score on are too few to decide by: only a large "
                    "gain will be told from noise. Label more rows to be sure."
                )
            split = replace(split, notes=(*split.notes, *notes))
        return cls(split, held_out.SPEC, Schedule.of(corpus, split))

    def facts(self) -> dict[str, Any]:
        split = self.split
        digest = hashlib.sha256(json.dumps([split.train, split.val, split.test]).encode())
        return {"rows": f"{split} ({digest.hexdigest()[:8]})", "new_labels": len(split.new)}

    def training_part(self, dataset: Dataset) -> tuple[Dataset, Sequence[str]]:
        part = dataset.take(self.split.trial_rows(dataset.corpus))
        return part, list(part.corpus.rows_by_label)

    def defaults(self, named: Mapping[str, Any]) -> dict[str, Any]:
        return self.schedule.recipe(named)

    def scheduled(self, named: Mapping[str, Any]) -> dict[str, Any]:
        return self.schedule.missing(named)

    def validate(self, model: Model, dataset: Dataset) -> EvalResult:
        """The model is given `base`'s calibration."""
        able = [each for each in self.spec.conditions if can_evaluate(type(model.network), each)]
        spec = self.spec.replace({"conditions": able})
        task = held_out.task_for_validation(dataset.corpus, self.split, spec)
        return _quickly(model, task)

    @property
    def folds(self) -> int:
        return len(self.split.folds) or 1

    @property
    def tests_by_folds(self) -> bool:
        return not self.split.has_test

    def rescore(
        self, model: Model, start: Model, dataset: Dataset, fold: int, callback: Callback = None
    ) -> EvalResult:
        """With folds, the model is trained again without the one that it is scored on."""
        if not self.split.folds:
            return super().rescore(model, start, dataset, fold)
        task = held_out.task_for_fold(dataset.corpus, self.split, fold)
        if model.record.step:
            part = dataset.take(task.examples[held_out.OLD_LABELS])
            steps = max(1, round(model.record.step * len(part.corpus) / len(self.split.final_rows)))
            same_blend = {"averaging": model.settings.averaging ** (model.record.step / steps)}
            start = start.with_settings(model.settings.replace(same_blend))
            model = loop.train(
                start, part, list(part.corpus.rows_by_label), steps=steps, callback=callback
            )
        return _quickly(model, task)

    def choose(
        self, start: Model, dataset: Dataset, callback: Callback = None
    ) -> tuple[Model, EvalResult]:
        """Train and score again. The untrained model takes its place only if that is likely better.

        Folds train models of their own, so with no step to choose they need only the settings.
        """
        settings = start.settings
        if self.split.folds and settings.validate_every >= settings.steps:
            model = replace(start, record=replace(start.record, step=settings.steps))
        else:
            model = self.train(start, dataset, callback=callback)
        result = self._rescored(model, start, dataset, callback)
        theirs = self._rescored(untrained := self.baseline(start), start, dataset)
        if paired(theirs, result).is_likely:
            model, result = untrained, theirs
        return replace(model, record=replace(model.record, validation=result.score)), result

    def _rescored(
        self, model: Model, start: Model, dataset: Dataset, callback: Callback = None
    ) -> EvalResult:
        folds = [self.rescore(model, start, dataset, fold, callback) for fold in range(self.folds)]
        return EvalResult.pooled(folds)

    def baseline(self, start: Model) -> Model:
        return base_of(start)

    def finish(
        self, model: Model, start: Model, dataset: Dataset, callback: Callback = None
    ) -> Model:
        return refit_on_rows(start, model, dataset, self.split, callback)

    def test(self, model: Model, start: Model, dataset: Dataset, rescored: EvalResult) -> Tested:
        """All get the same examples. `model` runs in the precision that it is served in."""
        corpus, base = dataset.corpus, Classifier(quickest(self.baseline(start)))
        peers = (
            held_out.by_model(base, corpus.unlabelled),
            held_out.by_logistic_regression(base),
            held_out.by_tf_idf,
        )
        own = self._as_served(model, corpus) if self.split.has_test else rescored
        return Tested(own, *(self._tested(peer, corpus) for peer in peers))

    def _test_tasks(self, corpus: Corpus) -> list[held_out.HeldOutTask]:
        if self.split.has_test:
            return [held_out.task_for_test(corpus, self.split)]
        return [held_out.task_for_fold(corpus, self.split, fold) for fold in range(self.folds)]

    def _tested(self, predict: held_out.Predict, corpus: Corpus) -> EvalResult:
        return EvalResult.pooled(
            [held_out.evaluate(predict, it) for it in self._test_tasks(corpus)]
        )

    def _as_served(self, model: Model, corpus: Corpus) -> EvalResult:
        served = Classifier(as_served(model))
        return self._tested(held_out.by_model(served, corpus.unlabelled), corpus)

    def compare(
        self, model: Model, champion: Model, start: Model, dataset: Dataset
    ) -> tuple[bool, str]:
        if champion.settings.has_fixed_ways or not champion.network.reads_examples:
            return False, "{champion} cannot take a whole label set, so no test is fair"
        corpus = dataset.corpus
        scored = [row for task in self._test_tasks(corpus) for row in task.scored]
        fair = np.array(_not_trained_on(champion, corpus, scored))
        if not fair.any():
            return False, "{champion} may have trained on all the test rows, so no test is fair"
        if self.split.has_test:
            ours = self._as_served(model, corpus)
        else:
            ours = self._rescored(model, start, dataset)
        theirs = self._as_served(champion, corpus)
        gain, overall = paired(ours, theirs, among=fair), paired(ours, theirs)
        rows = counted(int(fair.sum()), "test row")
        reason = f"against {{champion}} it scores {gain}, on {rows} that neither trained on"
        if gain.is_win and overall.is_loss and self.split.has_test:
            # The fair rows may all be of labels that only the winner knows.
            return False, f"{reason}, but {overall} on all the test rows"
        return gain.is_win, reason


def _quickly(model: Model, task: held_out.HeldOutTask) -> EvalResult:
    served = quickest(replace(built_in.like_base(model), trained_texts=frozenset()))
    return held_out.evaluate(held_out.by_model(Classifier(served), task.corpus.unlabelled), task)


def _not_trained_on(model: Model, corpus: Corpus, rows: Sequence[int]) -> list[bool]:
    """With no record of its texts, a model may have trained on any row of its classes."""
    texts = [corpus.texts[row] for row in rows]
    if model.trained_texts is not None:
        return [text_hash(text) not in model.trained_texts for text in texts]
    seen = set(model.record.seen(corpus.rows_by_label))
    return [seen.isdisjoint(corpus.labels_of[text]) for text in texts]
