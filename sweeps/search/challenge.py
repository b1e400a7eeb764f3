"""A winner against the champion, on data that neither trained on.

Reasons say `{champion}` for the champion's name.
"""

import sys

from backmodel.classifier import Classifier
from backmodel.data import Corpus
from backmodel.data.io.location import Location
from backmodel.evaluation.speed import texts_per_second
from backmodel.model import Model
from sweeps.state.models import load
from sweeps.state.plan import Plan, Start

SLOWER = 1.4  # times, from which a difference is more than the timing's noise


def compare(winner: Location, champion: Model, plan: Plan, start: Start) -> tuple[bool, str]:
    """Whether the winner should replace the champion, and why."""
    challenger, champion = load(winner), champion.to_best_device()
    seen = champion.record.seen(start.dataset.corpus.rows_by_label)
    if 2 * len(seen) <= len(champion.record.training_classes):
        return False, "{champion} was trained on another corpus"
    if missing := Classifier(champion).modes - Classifier(challenger).modes:
        return False, f"it cannot serve {' or '.join(sorted(missing))}, and {{champion}} can"
    if (most := challenger.network.max_ways(sys.maxsize)) < champion.network.max_ways(sys.maxsize):
        return False, f"it takes {most} classes at most, and {{champion}} takes more"
    untrained = start.model_for(challenger.settings)
    return plan.objective.compare(challenger, champion, untrained, start.dataset)


def slowdown(winner: Location, champion: Model, corpus: Corpus) -> str | None:
    """A warning, if the winner would be served more slowly than the champion."""
    ours, theirs = (
        texts_per_second(model, corpus) for model in (load(winner), champion.to_best_device())
    )
    if SLOWER * ours > theirs:
        return None
    return f"It is slower than {{champion}}: {ours:,.0f} texts a second, against {theirs:,.0f}."
