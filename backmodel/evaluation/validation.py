"""The two objectives: held-out rows of the user's `own` labels, or episodes of `unseen` classes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

from backmodel.config import EvalSpec, Settings
from backmodel.data.corpus import Corpus
from backmodel.data.holdout import RowSplit
from backmodel.data.splits import ClassSplit
from backmodel.errors import SettingsError
from backmodel.evaluation import episodic, held_out
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.remembering import Remembering
from backmodel.evaluation.result import EvalResult
from backmodel.model import Model, built_in
from backmodel.model.methods import network_type
from backmodel.phrases import folded

Split = RowSplit | ClassSplit
ObjectiveName = Literal["own", "unseen"]


def choose_objective(
    asked: ObjectiveName | None,
    corpus: Corpus,
    models: Iterable[Settings],
    *,
    has_holdout: bool,
    has_exam: bool = False,
) -> tuple[ObjectiveName, list[str]]:
    """The objective for training these models, and what a user should be told of the choice."""
    if has_holdout and asked == "unseen":
        raise SettingsError(
            "--holdout gives rows, and --objective unseen tests on classes. Drop one."
        )
    asked, models = "own" if has_holdout else asked, list(models)
    unable = [each.method for each in models if not _takes_whole_label_sets(each)]
    if asked == "own" and unable:
        raise SettingsError(
            f"{unable[0]} cannot take a whole label set with its examples, which --objective own "
            "scores. Give --objective unseen, or another method."
        )
    if asked == "own" and has_exam:
        return asked, [
            "The config's [exam] describes episodes, so --objective own does not use it."
        ]
    if asked or corpus.given_splits or has_exam:
        return asked or "unseen", []
    # The paper's BACK runs an LSTM over every pair of a query and a support.
    if unfit := unable + ["The paper preset"] * any(each.preset == "paper" for each in models):
        return "unseen", [f"{unfit[0]} is made for small episodes, so the objective is unseen."]
    return "own", []


def _takes_whole_label_sets(settings: Settings) -> bool:
    return network_type(settings).reads_examples and not settings.has_fixed_ways


def training_part(dataset: Dataset, split: Split) -> tuple[Dataset, Sequence[str]]:
    """The rows and the classes that a model may learn from."""
    if isinstance(split, RowSplit):
        part = dataset.take(split.trial_rows(dataset.corpus))
        return part, list(part.corpus.rows_by_label)
    # A held-out class spelt another way is still that class.
    others = set(map(folded, split.val + split.test))
    return dataset, [label for label in split.train if folded(label) not in others]


def validate(model: Model, dataset: Dataset, split: Split, spec: EvalSpec) -> EvalResult:
    """Score a model that is not yet calibrated. On rows, it is given `base`'s."""
    if isinstance(split, ClassSplit):
        return episodic.evaluate(model, dataset, split.val, episodic.fitted_to(model, spec))
    able = [each for each in spec.conditions if episodic.can_evaluate(type(model.network), each)]
    task = held_out.task_for_validation(dataset.corpus, split, spec.replace({"conditions": able}))
    served = replace(built_in.like_base(model), trained_texts=frozenset())
    return held_out.evaluate(held_out.by_model(Remembering.of(served, mixed=True)), task)
