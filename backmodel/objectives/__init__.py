"""The two objectives: held-out rows of the user's `own` labels, or episodes of `unseen` classes."""

from collections.abc import Iterable

from backmodel.config import Settings
from backmodel.data.corpus import Corpus
from backmodel.errors import SettingsError
from backmodel.model.methods import network_type
from backmodel.objectives.base import Objective
from backmodel.objectives.own import OwnLabels
from backmodel.objectives.unseen import UnseenClasses

__all__ = ["OBJECTIVES", "Objective", "OwnLabels", "UnseenClasses", "choose_objective"]

OBJECTIVES: dict[str, type[Objective]] = {"own": OwnLabels, "unseen": UnseenClasses}


def choose_objective(
    asked: str | None,
    corpus: Corpus,
    models: Iterable[Settings],
    *,
    has_holdout: bool,
    has_exam: bool = False,
) -> tuple[str, list[str]]:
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
