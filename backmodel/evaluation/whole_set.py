"""Scoring a model on a whole label set at once, as it will be used."""

from collections.abc import Callable, Collection, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backmodel.classifier import Classifier
from backmodel.data.corpus import Corpus
from backmodel.engine import metrics
from backmodel.engine.task import BATCH
from backmodel.errors import DataError
from backmodel.model import Model
from backmodel.options import Options
from backmodel.records import Example, Label

COVERAGES = (1.0, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5)


class ScoredRow(NamedTuple):
    """`fit` is the number that `abstain_threshold` is compared with."""

    true: str
    predicted: str
    score: float
    fit: float


def draw_examples(
    corpus: Corpus, shots: int, seed: int, asked: Sequence[int] = ()
) -> list[Example]:
    """Up to `shots` rows of each class, other than the rows `asked`.

    With none set aside, each class keeps a row back to be asked about.
    """
    rng, reserved = np.random.default_rng(seed), set(asked)
    examples = []
    for label, rows in corpus.rows_by_label.items():
        free = [row for row in rows if row not in reserved]
        count = min(shots, len(free) if reserved else max(len(free) - 1, 1))
        examples += [Example(corpus.texts[row], label) for row in rng.permutation(free)[:count]]
    return examples


def answer_rows(
    model: Model,
    corpus: Corpus,
    rows: Sequence[int],
    examples: Sequence[Example],
    labels: Sequence[Label],
    *,
    use_names: bool = True,
    clean: bool = False,
    advance: Callable[[int], None] | None = None,
) -> list[ScoredRow]:
    """Classify rows with the task of `examples` and `labels`, passing over its own examples."""
    given = {example.text for example in examples}
    rows = [row for row in rows if corpus.texts[row] not in given]
    if not rows:
        raise DataError("Every row is one of the examples. Use fewer shots, or other examples.")
    task = Classifier(model).task(tuple(examples), tuple(labels), use_names=use_names, clean=clean)
    options, answers = Options(use_names=use_names, abstain=True, top_k=1), []
    for start in range(0, len(rows), BATCH):
        batch = rows[start : start + BATCH]
        scored = task.predict([corpus.texts[row] for row in batch], options)
        for row, (prediction, fit, _) in zip(batch, scored, strict=True):
            label, score = prediction.scores.popitem()
            is_own = label in corpus.labels_of[corpus.texts[row]]  # A text may have several.
            answers.append(ScoredRow(label if is_own else corpus.labels[row], label, score, fit))
        if advance:
            advance(len(batch))
    return answers


def summarise(model: Model, answers: Sequence[ScoredRow]) -> dict[str, Any]:
    """The figures for all labels, then for those that the model has and has not trained on."""
    true, predicted, *_ = zip(*answers, strict=True)
    by_label = metrics.by_label(true, predicted)
    seen = set(model.record.seen(by_label))

    def summary(labels: Collection[str]) -> dict[str, Any] | None:
        """All labels still compete for the rows of these."""
        if not labels:
            return None
        f1 = fmean(by_label[label]["f1"] for label in labels)
        own = [answer for answer in answers if answer.true in labels]
        return {"macro_f1": f1, "ways": len(labels), **_figures(own)}

    return {
        **(summary(by_label) or {}),
        "seen": summary(seen),
        "unseen": summary(by_label.keys() - seen),
        "labels": {label: {**row, "seen": label in seen} for label, row in by_label.items()},
    }


def _figures(answers: Sequence[ScoredRow]) -> dict[str, Any]:
    true, predicted, scores, fits = zip(*answers, strict=True)
    right = np.equal(true, predicted)
    return {
        **metrics.accuracy(right),
        "rows": len(answers),
        "confusions": metrics.confusions(true, predicted),
        "thresholds": metrics.thresholds(right, np.array(scores)),
        "coverage": _abstaining(right, np.array(fits)),
    }


def _abstaining(right: NDArray[np.bool_], fits: NDArray[np.float64]) -> list[dict[str, float]]:
    thresholds = [0.0, *(np.quantile(fits, 1 - share, method="lower") for share in COVERAGES[1:])]
    return [
        {
            "abstain_threshold": float(threshold),
            "coverage": float((fits >= threshold).mean()),
            "accuracy": float(right[fits >= threshold].mean()),
        }
        for threshold in thresholds
    ]
