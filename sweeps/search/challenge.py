"""A winner against the champion, on data that neither trained on.

Reasons say `{champion}` for the champion's name.
"""

import sys
from collections.abc import Sequence

import numpy as np

from backmodel.classifier import Classifier
from backmodel.data import Corpus
from backmodel.data.holdout import RowSplit
from backmodel.data.io.location import Location
from backmodel.data.splits import MIN_WAYS, ClassSplit
from backmodel.evaluation import held_out
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.episodic import evaluate, fitted_to
from backmodel.evaluation.result import paired
from backmodel.evaluation.speed import texts_per_second
from backmodel.model import Model, text_hash
from backmodel.model.quantization import fastest
from backmodel.phrases import counted
from sweeps.search.selection import fresh, limited_to
from sweeps.state.models import load
from sweeps.state.plan import Plan
from sweeps.state.records import Gain

SLOWER = 1.4  # times, from which a difference is more than the timing's noise


def compare(winner: Location, champion: Model, plan: Plan, dataset: Dataset) -> tuple[bool, str]:
    """Whether the winner should replace the champion, and why."""
    challenger, champion, split = load(winner), champion.to_best_device(), plan.split
    trained, seen = (
        champion.record.training_classes,
        champion.record.seen(dataset.corpus.rows_by_label),
    )
    # Under `own`, a label set may have grown to any size since.
    if 2 * len(seen) <= max(len(trained), len(split.train) * isinstance(split, ClassSplit)):
        return False, "{champion} was trained on another corpus"
    if missing := Classifier(champion).modes - Classifier(challenger).modes:
        return False, f"it cannot serve {' or '.join(sorted(missing))}, and {{champion}} can"
    if (most := challenger.network.max_ways(sys.maxsize)) < champion.network.max_ways(sys.maxsize):
        return False, f"it takes {most} classes at most, and {{champion}} takes more"
    if isinstance(split, RowSplit):
        return _on_rows(challenger, champion, dataset.corpus, split)

    classes = [label for label in split.val if label not in seen]
    if len(classes) < MIN_WAYS:
        return False, "{champion} was trained on these validation classes, so no test is fair"
    spec = fitted_to(champion, fresh(plan.spec, 2))  # Episodes that the winner was not chosen on.
    theirs = evaluate(champion, Dataset.build(dataset.corpus, champion.tokenizer), classes, spec)
    gain = Gain.of(paired(evaluate(challenger, dataset, classes, limited_to(spec, theirs)), theirs))
    return gain.is_win, f"against {{champion}} it scores {gain}"


def slowdown(winner: Location, champion: Model, corpus: Corpus) -> str | None:
    """A warning, if the winner would be served more slowly than the champion."""
    ours, theirs = (
        texts_per_second(fastest(model), corpus)
        for model in (load(winner), champion.to_best_device())
    )
    if SLOWER * ours > theirs:
        return None
    return f"It is slower than {{champion}}: {ours:,.0f} texts a second, against {theirs:,.0f}."


def _on_rows(
    challenger: Model, champion: Model, corpus: Corpus, split: RowSplit
) -> tuple[bool, str]:
    if champion.settings.has_fixed_ways or not champion.network.reads_examples:
        return False, "{champion} cannot take a whole label set, so no test is fair"
    task = held_out.task_for_test(corpus, split)
    fair = np.array(_not_trained_on(champion, corpus, task.scored))
    if not fair.any():
        return False, "{champion} may have trained on all the test rows, so no test is fair"
    ours, theirs = (
        held_out.evaluate(held_out.by_model(fastest(model)), task)
        for model in (challenger, champion)
    )
    gain, overall = Gain.of(paired(ours, theirs, among=fair)), Gain.of(paired(ours, theirs))
    rows = counted(int(fair.sum()), "test row")
    reason = f"against {{champion}} it scores {gain}, on {rows} that neither trained on"
    if gain.is_win and overall.is_clear and not overall.is_win:
        # The fair rows may all be of labels that only the winner knows.
        return False, f"{reason}, but {overall} on all the test rows"
    return gain.is_win, reason


def _not_trained_on(model: Model, corpus: Corpus, rows: Sequence[int]) -> list[bool]:
    """With no record of its texts, a model may have trained on any row of its classes."""
    known = model.trained_texts
    texts = [corpus.texts[row] for row in rows]
    if known is not None:
        return [text_hash(text) not in known for text in texts]
    seen = set(model.record.seen(corpus.rows_by_label))
    return [seen.isdisjoint(corpus.labels_of[text]) for text in texts]
