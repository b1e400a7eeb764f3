"""How well a task does: its accuracy, its thresholds, and the examples whose labels look wrong."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from backmodel.engine import metrics
from backmodel.engine.arrays import Doubles, Flags, Indices, softmax
from backmodel.engine.backbone import Backbone, text_hash
from backmodel.engine.head import Head, LeftOut
from backmodel.engine.names import Kind
from backmodel.engine.supports import Outvoted
from backmodel.options import Options
from backmodel.phrases import counted, listed
from backmodel.records import Prediction, Text

MIN_TESTS = 30  # from which the figures, the calibration and the thresholds come from tests
MAX_ROWS = 30_000  # Each is compared with all the others, so a larger task is sampled.
ENOUGH_EXAMPLES = 20  # of a label, for leaving one out to make little difference
SUSPECT = 0.8  # Under this `score`, an example is more likely hard than mislabelled.
SEVERAL = 0.05  # of rows with several labels or none, from which they are not mere slips

Report = dict[str, Any]


class Graded(NamedTuple):
    """Left-out examples: the label that each was given, its score, its own label's score, and
    the labels that `multi_label` would choose [Q, labels]."""

    rows: Indices
    ways: Indices
    scores: Doubles
    own_scores: Doubles
    chosen: Flags

    def take(self, kept: Flags) -> "Graded":
        return Graded._make(part[kept] for part in self)

    @property
    def right(self) -> Flags:
        return self.own_scores >= self.scores


def grade(head: Head, batches: Iterable[LeftOut]) -> Graded:
    none = np.empty((0, len(head.catch_all)), np.bool_)
    parts = [Graded._make([*np.empty((2, 0), np.int64), *np.empty((2, 0)), none])]
    for rows, terms, truth in batches:
        outputs = head.outputs(terms)
        scores = softmax(outputs.softmax)
        own = (scores[:, head.ways] * truth).max(1)
        parts.append(Graded(rows, scores.argmax(1), scores.max(1), own, outputs.binary >= 0))
    return Graded._make(map(np.concatenate, zip(*parts, strict=True)))


def has_several_labels(rows: Iterable[tuple[str, ...]]) -> bool:
    return fmean([len(labels) != 1 for labels in rows] or [0]) >= SEVERAL


def of_examples(
    backbone: Backbone, head: Head, labels: Sequence[str], outvoted: Sequence[Outvoted]
) -> Report:
    """With no example that can be left out, the figures are None and the lists are empty."""
    items = head.supports.items
    is_multi_label = has_several_labels(it.labels for it in items if it.kind == Kind.EXAMPLE)
    graded = grade(head, head.left_out(MAX_ROWS, only_measured=False))
    by_people = graded.take(~head.supports.taught[graded.rows])
    measured = by_people.take(head.folds.measured[by_people.rows])
    own, best = [items[row].labels for row in measured.rows], [labels[it] for it in measured.ways]
    chosen = [[label] for label in best]
    if is_multi_label:
        chosen = [[labels[way] for way in np.flatnonzero(row).tolist()] for row in measured.chosen]
    suspects = [*_suspects(graded, head, labels, is_multi_label), *map(_outvoted, outvoted)]
    return {
        "source": "examples",
        **_figures(own, chosen, best, is_multi_label),
        "thresholds": metrics.thresholds(measured.right, measured.scores),
        "suspects": sorted(suspects, key=lambda row: -row["score"]),
        "warnings": list(_warnings(backbone, head, labels, by_people, measured)),
    }


def with_too_few_tests(report: Report, tests: int, warnings: Sequence[str]) -> Report:
    said = f"The task has {counted(tests, 'test')}. From {MIN_TESTS}, the figures come from them."
    return {**report, "warnings": [*warnings, *[said] * bool(tests), *report["warnings"]]}


def of_tests(
    backbone: Backbone,
    tests: Mapping[Text, tuple[str, ...]],
    answers: Sequence[Prediction],
    catch_alls: Collection[str],
    options: Options,
    of_examples: Report,
    warnings: Sequence[str],
) -> Report:
    """A test with no label is right if it gets none, or a catch-all."""
    own, best = list(tests.values()), [next(iter(it.scores)) for it in answers]
    scores = np.array([answer.scores[label] for answer, label in zip(answers, best, strict=True)])
    chosen = [
        [label for label in answer.labels if true or label not in catch_alls]
        for true, answer in zip(own, answers, strict=True)
    ]
    right = np.array([it in (true or catch_alls) for true, it in zip(own, best, strict=True)])
    refused = [not given for true, given in zip(own, chosen, strict=True) if not true]
    if seen := sum(text_hash(text) in (backbone.facts.trained_texts or ()) for text in tests):
        said = (
            f"The encoder trained on {counted(seen, 'test')}, so the figures are likely too high."
        )
        warnings = [*warnings, said]
    return {
        "source": "tests",
        **_figures(own, chosen, best, options.multi_label),
        "out_of_scope": {"rows": len(refused), "refused": fmean(refused) if refused else None},
        "thresholds": metrics.thresholds(right, scores),
        "suspects": of_examples["suspects"],
        "warnings": list(warnings),
    }


def _figures(
    own: Sequence[tuple[str, ...]],
    chosen: Sequence[Sequence[str]],
    best: Sequence[str],
    is_multi_label: bool,
) -> Report:
    """With several labels a row is right only with exactly its own, and otherwise with any."""
    if not is_multi_label:
        pairs = zip(own, chosen, strict=True)
        own = [tuple(set(true).intersection(given)) or true[:1] for true, given in pairs]
    right = np.array([set(true) == set(given) for true, given in zip(own, chosen, strict=True)])
    by_label, overall = metrics.of_sets(own, chosen)
    mistakes = [
        (true[0], it) for true, it in zip(own, best, strict=True) if true and it not in true
    ]
    return {
        **(metrics.accuracy(right) if own else {"accuracy": None, "ci95": None}),
        "macro_f1": fmean(row["f1"] for row in by_label.values()) if by_label else None,
        **({"micro_f1": overall["f1"]} if is_multi_label else {}),
        "rows": len(own),
        "labels": by_label,
        "confusions": metrics.confusions([a for a, _ in mistakes], [b for _, b in mistakes]),
    }


def _suspects(
    graded: Graded, head: Head, labels: Sequence[str], is_multi_label: bool
) -> Iterator[Report]:
    """`score` is the suggested label's, when it and the example's own are the only choices.

    Where a second label is rare, it is more likely a slip than meant.
    """
    for row, way, score, own_score in zip(*(part.tolist() for part in graded[:4]), strict=True):
        item, suggested = head.supports.items[row], labels[way]
        others = [label for label in item.labels if label != suggested]
        share = score / (score + own_score)
        is_slip = suggested in item.labels and not is_multi_label
        if others and (share >= SUSPECT or is_slip):
            yield _suspect(item.given.text, others[0], suggested, share)


def _outvoted(it: Outvoted) -> Report:
    return _suspect(it.text.text, it.label, it.winner, it.share)


def _suspect(text: str, label: str, suggested: str, score: float) -> Report:
    return {"text": text, "label": label, "suggested": suggested, "score": score}


def _warnings(
    backbone: Backbone, head: Head, labels: Sequence[str], graded: Graded, measured: Graded
) -> Iterator[str]:
    if taught := int(head.supports.taught.sum()):
        yield f"The figures leave out {counted(taught, 'example')} that a teacher labelled."
    if not len(measured.rows):
        yield "There are too few examples to measure anything. Give each label two that differ."
        return
    sizes = np.bincount(head.ways[head.supports.pairs_of(graded.rows)[1]], minlength=len(labels))
    few = [
        label
        for way, label in enumerate(labels)
        if sizes[way] < ENOUGH_EXAMPLES and (sizes[way] or not head.catch_all[way])
    ]
    examples = int(np.sum(head.supports.kinds == Kind.EXAMPLE))
    if few and examples <= MAX_ROWS:
        yield (
            f"Too few examples in {counted(len(few), 'label')}: {listed(few)}. Below "
            f"{ENOUGH_EXAMPLES} a label the figures are rough, and a label without two that "
            "differ is not measured."
        )
    if used := int(head.folds.trained[measured.rows].sum()):
        certainty = "may have trained" if backbone.facts.trained_texts is None else "trained"
        yield (
            f"The encoder {certainty} on {used:,} of the {len(measured.rows):,} examples measured, "
            "so the figures are likely too high. Add examples that are newer than the model."
        )
    if spared := int(head.folds.trained[graded.rows].sum()) - used:
        yield f"The figures leave out {counted(spared, 'example')} that the encoder trained on."
    if copies := len(graded.rows) - len(measured.rows) - spared:
        yield f"The figures leave out {counted(copies, 'repeat')} of other examples."
    if examples > MAX_ROWS:
        yield f"Only {len(graded.rows):,} of the {examples:,} examples were scored."
