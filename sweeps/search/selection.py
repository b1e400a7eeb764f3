"""Choose a winner that is not luck, then test it, once.

The best of many scores on one sample is partly chance. So the finalists are scored again, on fresh
validation data, and that decides.
"""

import time
from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import Any

from backmodel.data import Corpus
from backmodel.data.io.location import Location
from backmodel.evaluation.result import EvalResult, paired
from backmodel.model import Model
from backmodel.training.finishing import refit
from sweeps.state.ledger import model_folder, winner_folder
from sweeps.state.models import load, save
from sweeps.state.plan import Plan, Start, Starts, structure
from sweeps.state.records import Comparison, Confusion, Finalist, Metrics, Trial, Verdict

TOLERANCE = 0.01  # the accuracy that `--prefer speed` may give up
CONFUSIONS = 10
TEXTS_PER_CONFUSION = 3
CHARACTERS_PER_TEXT = 300


def select_winner(
    plan: Plan, starts: Starts, folder: Location, trials: Sequence[Trial], earlier: Verdict | None
) -> Verdict:
    """Choose among `trials`, and leave the winner, ready to serve, in its `winner_folder`.

    If `earlier` had the same winner, its test figures stand: no model is tested twice.
    """
    fresh = plan.objective.fresh()
    start_of = {t.number: starts[structure(plan.settings(t.params))] for t in trials}
    results = {
        t.number: fresh.validate(load(model_folder(folder, t)), start_of[t.number].dataset)
        for t in trials
    }
    winner, *others = ranked(plan, trials, results)
    start, result = start_of[winner.number], results[winner.number]
    baseline = fresh.limited_to(result).validate(fresh.baseline(start.model), start.dataset)

    if earlier and (earlier.winner.trial, earlier.winner.step) == (winner.number, winner.best_step):
        tested = {name: getattr(earlier, name) for name in ("test", "logistic", "confusions")}
    else:
        out = winner_folder(folder, winner.number, winner.best_step)
        tested = _finish_and_test(plan, start, load(model_folder(folder, winner)), out)
    return Verdict(
        timestamp=time.time(),
        finalists=tuple(_finalist(t, results[t.number], result) for t in (winner, *others)),
        validation=_comparison(result, baseline),
        **tested,
    )


def ranked(plan: Plan, trials: Sequence[Trial], results: Mapping[int, EvalResult]) -> list[Trial]:
    """From the winner down, on the conditions that all of them met."""
    shared = set.intersection(*(set(result.by_condition) for result in results.values()))
    scores = {n: fmean(it.accuracies[name] for name in shared) for n, it in results.items()}
    best = sorted(trials, key=lambda trial: -scores[trial.number])
    if plan.prefer != "speed":
        return best

    def speed(trial: Trial) -> float:
        """Trials of one architecture differ in speed only by chance."""
        own = plan.settings(trial.params).architecture()
        alike = (each for each in trials if plan.settings(each.params).architecture() == own)
        return median(each.texts_per_second or 0.0 for each in alike)

    near = [trial for trial in best if scores[trial.number] >= scores[best[0].number] - TOLERANCE]
    winner = max(near, key=speed)
    return [winner, *(trial for trial in best if trial is not winner)]


def refit_winner(start: Start, winner: Location, out: Location) -> None:
    """Train the winner's settings again, on every class, for as many steps as it did best with."""
    model = load(winner)
    save(refit(start.model_for(model.settings), model, start.dataset), out)


def _finish_and_test(plan: Plan, start: Start, model: Model, out: Location) -> dict[str, Any]:
    """The `Verdict`'s fields that come from test data."""
    save(model := plan.objective.finish(model, start.model_for(model.settings), start.dataset), out)
    result, baseline, logistic = plan.objective.test(model, start.model, start.dataset)
    return {
        "test": _comparison(result, baseline),
        "logistic": logistic and _comparison(result, logistic),
        "confusions": _confusions(result, start.dataset.corpus),
    }


def _finalist(trial: Trial, own: EvalResult, winners: EvalResult) -> Finalist:
    ahead = paired(winners, own)
    return Finalist(
        trial=trial.number, step=trial.best_step, metrics=Metrics.of(own), winner_ahead=ahead
    )


def _comparison(result: EvalResult, baseline: EvalResult) -> Comparison:
    gain = paired(result, baseline)
    return Comparison(winner=Metrics.of(result), baseline=Metrics.of(baseline), gain=gain)


def _confusions(result: EvalResult, corpus: Corpus) -> tuple[Confusion, ...]:
    confusions = []
    for (true, predicted), count in result.confusions.most_common(CONFUSIONS):
        rows = dict.fromkeys(row for row, *pair in result.mistakes if pair == [true, predicted])
        texts = [corpus.texts[row].text[:CHARACTERS_PER_TEXT] for row in rows]
        examples, out_of = tuple(texts[:TEXTS_PER_CONFUSION]), result.asked[true]
        confusions.append(
            Confusion(true=true, predicted=predicted, count=count, out_of=out_of, texts=examples)
        )
    return tuple(confusions)
