"""What a task's left-out examples say of it: its accuracy, its thresholds and its wrong labels."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from backmodel.engine import metrics
from backmodel.engine.arrays import Flags
from backmodel.engine.head import Graded, Head
from backmodel.engine.names import Kind
from backmodel.engine.supports import Outvoted
from backmodel.errors import InputError
from backmodel.phrases import counted, listed

MAX_ROWS = 30_000  # Each is compared with all the others, so a larger task is sampled.
ENOUGH_EXAMPLES = 20  # of a label, for leaving one out to make little difference
SEVERAL = 0.05  # of examples with several labels or none, from which they are not mere slips
Z = 1.282  # `precision` holds with 90% confidence


def measure(
    head: Head, labels: Sequence[str], outvoted: Sequence[Outvoted], is_recorded: bool
) -> dict[str, Any]:
    """With no example that can be left out, the figures are None and the lists are empty."""
    supports = head.supports
    counts = supports.label_counts[supports.kinds == Kind.EXAMPLE]
    is_multi_label = bool(len(counts) and np.mean(counts != 1) >= SEVERAL)
    parts, chosen = [head.grade(())], [np.empty((0, len(labels)), np.bool_)]
    for batch in head.left_out(MAX_ROWS, only_measured=False):
        parts.append(head.grade([batch]))
        if is_multi_label:
            chosen.append(head.outputs(batch.terms).binary[head.folds.measured[batch.rows]] >= 0)
    graded = Graded(*map(np.concatenate, zip(*parts, strict=True)))
    measured = graded.take(head.folds.measured[graded.rows])
    own = [supports.items[row].labels for row in measured.rows]
    predicted = [labels[way] for way in measured.ways]
    pairs = [
        (it if it in true else true[0], it) for true, it in zip(own, predicted, strict=True) if true
    ]
    true, given = [label for label, _ in pairs], [label for _, label in pairs]
    if is_multi_label:
        right, by_label, more = _of_sets(own, np.concatenate(chosen), labels)
    else:
        right, by_label, more = measured.right, metrics.by_label(true, given), {}
    suspects = [*_suspects(graded, head, labels, is_multi_label), *map(_outvoted, outvoted)]
    return {
        **(metrics.accuracy(right) if own else {"accuracy": None, "ci95": None}),
        "macro_f1": fmean(row["f1"] for row in by_label.values()) if by_label else None,
        **more,
        "rows": len(own),
        "labels": by_label,
        "confusions": metrics.confusions(true, given),
        "thresholds": metrics.thresholds(measured.right, measured.scores),
        "suspects": sorted(suspects, key=lambda row: -row["score"]),
        "warnings": list(_warnings(head, labels, graded, measured, is_recorded)),
    }


def min_score_for(precision: float, sample: Graded) -> float:
    """The lowest score from which the left-out examples show, beyond chance, this precision."""
    order = np.argsort(-sample.scores, kind="stable")
    scores, answered = sample.scores[order], np.arange(1, len(order) + 1)
    share = np.cumsum(sample.right[order]) / answered
    spread = Z * np.sqrt(share * (1 - share) / answered + (Z / answered / 2) ** 2)
    assured = (share + Z**2 / answered / 2 - spread) / (1 + Z**2 / answered)  # Wilson's bound
    assured[:-1][scores[:-1] == scores[1:]] = 0  # No threshold parts equal scores.
    if (enough := np.flatnonzero(assured >= precision)).size:
        return float(scores[enough[-1]]) if enough[-1] + 1 < len(scores) else 0.0
    if not len(scores):
        problem = "it is measured on the task's examples, and no label has two. Add examples, or"
    else:
        best = int(assured.argmax())
        most, coverage = math.floor(100 * assured[best]) / 100, answered[best] / len(scores)
        problem = (
            f"{counted(len(scores), 'left-out example')} support at most {most:g}, with "
            f"{coverage:.0%} of them answered. Ask for that, add examples, or"
        )
    raise InputError("precision", f"{problem} set `min_score`.")


def _of_sets(
    own: Sequence[tuple[str, ...]], chosen: Flags, labels: Sequence[str]
) -> tuple[Flags, dict[str, dict[str, float]], dict[str, float]]:
    """With several labels an example, it is right only with exactly its own."""
    truth, places = np.zeros_like(chosen), {label: way for way, label in enumerate(labels)}
    for row, its in enumerate(own):
        truth[row, [places[label] for label in its]] = True
    counts = np.array([truth.sum(0), chosen.sum(0), (truth & chosen).sum(0)])
    each = zip(labels, counts.T.tolist(), strict=True)
    by_label = {label: metrics.of_label(*its) for label, its in each if its[0]}
    micro_f1 = metrics.of_label(*counts.sum(1).tolist())["f1"]
    return np.asarray((truth == chosen).all(1)), by_label, {"micro_f1": micro_f1}


def _suspects(
    graded: Graded, head: Head, labels: Sequence[str], is_multi_label: bool
) -> Iterator[dict[str, Any]]:
    """`score` is the suggested label's, when it and the example's own are the only choices.

    Where a second label is rare, it is more likely a slip than meant.
    """
    for row, way, score, own_score in zip(*(part.tolist() for part in graded), strict=True):
        item, suggested = head.supports.items[row], labels[way]
        others = [label for label in item.labels if label != suggested]
        if others and (score > own_score or not is_multi_label):
            yield _suspect(item.given.text, others[0], suggested, score / (score + own_score))


def _outvoted(it: Outvoted) -> dict[str, Any]:
    return _suspect(it.text.text, it.label, it.winner, it.share)


def _suspect(text: str, label: str, suggested: str, score: float) -> dict[str, Any]:
    return {"text": text, "label": label, "suggested": suggested, "score": score}


def _warnings(
    head: Head, labels: Sequence[str], graded: Graded, measured: Graded, is_recorded: bool
) -> Iterator[str]:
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
    is_sampled = examples > MAX_ROWS
    if few and not is_sampled:
        yield (
            f"Too few examples in {counted(len(few), 'label')}: {listed(few)}. Below "
            f"{ENOUGH_EXAMPLES} a label the figures are rough, and a label without two that "
            "differ is not measured."
        )
    if used := int(head.folds.trained[measured.rows].sum()):
        certainty = "trained on" if is_recorded else "may have trained on"
        yield (
            f"The encoder {certainty} {used:,} of the {len(measured.rows):,} examples measured, "
            "so the figures are likely too high. Add examples that are newer than the model."
        )
    if spared := int(head.folds.trained[graded.rows].sum()) - used:
        yield f"The figures leave out {counted(spared, 'example')} that the encoder trained on."
    if copies := len(graded.rows) - len(measured.rows) - spared:
        yield f"The figures leave out {counted(copies, 'repeat')} of other examples."
    if is_sampled:
        yield f"Only {len(graded.rows):,} of the {examples:,} examples were scored."
