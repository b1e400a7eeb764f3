"""Choose a winner that is not luck, then test it, once.

The best of many scores on one sample is partly chance. So the finalists are scored again, on fresh
validation data or by cross-validation, and that decides. On rows, the untrained model is one.
Few rows give noisy scores, so the default settings win unless a rival is likely better.
"""

import time
from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import Any

from backmodel.data import Corpus
from backmodel.data.io.location import Location
from backmodel.evaluation.result import EvalResult, paired
from backmodel.objectives import Objective
from backmodel.training.finishing import refit
from sweeps.runner.cluster import Resources
from sweeps.state.ledger import model_folder, winner_folder
from sweeps.state.models import load, save
from sweeps.state.plan import Plan, Start, Starts, structure
from sweeps.state.records import Comparison, Confusion, Finalist, Metrics, Trial, Verdict

TOLERANCE = 0.01  # the accuracy that `--prefer speed` may give up
CONFUSIONS = 10
TEXTS_PER_CONFUSION = 3
CHARACTERS_PER_TEXT = 300


def select_winner(
    plan: Plan,
    starts: Starts,
    folder: Location,
    trials: Sequence[Trial],
    earlier: Verdict | None,
    resources: Resources,
) -> Verdict:
    """Choose among `trials`, and leave the winner, ready to serve, in its `winner_folder`.

    If `earlier` had the same winner, its test figures stand: no model is tested twice.
    """
    objective = plan.objective
    start_of = {t.number: starts[structure(plan.settings(t.params))] for t in trials}
    found = _rescored(
        objective, [(start_of[t.number], model_folder(folder, t)) for t in trials], resources
    )
    results = dict(zip(start_of, found, strict=True))
    order = ranked(plan, trials, results)
    best, start = order[0], start_of[order[0].number]
    on_rows = objective.trains_on_every_class
    met = objective if on_rows else objective.limited_to(results[best.number])
    [baseline] = _rescored(met, [(start, None)], resources)

    entries: list[tuple[int | None, int, EvalResult]] = [
        (t.number, t.best_step, results[t.number]) for t in order
    ]
    if on_rows:
        lead = paired(baseline, results[best.number])
        is_ahead = lead.is_likely and lead.mean > TOLERANCE * (plan.prefer == "speed")
        entries.insert(0 if is_ahead else len(entries), (None, 0, baseline))
    number, step, result = entries[0]
    if earlier and (earlier.winner.trial, earlier.winner.step) == (number, step):
        kept = ("test", "logistic", "tf_idf", "confusions", "tests_by_folds")
        tested = {name: getattr(earlier, name) for name in kept}
    else:
        saved = None if number is None else model_folder(folder, best)
        out = winner_folder(folder, number, step)
        tested = resources.run(_finish_and_test, objective, start, saved, result, out)
    return Verdict(
        timestamp=time.time(),
        finalists=tuple(
            Finalist(trial=n, step=at, metrics=Metrics.of(own), winner_ahead=paired(result, own))
            for n, at, own in entries
        ),
        validation=_comparison(result, baseline),
        folds=objective.folds if objective.folds > 1 else 0,
        **tested,
    )


def _rescored(
    objective: Objective, models: Sequence[tuple[Start, Location | None]], resources: Resources
) -> list[EvalResult]:
    """Folds need training, so they are spread over the cluster."""
    folds = objective.folds
    calls = [(objective, start, saved, fold) for start, saved in models for fold in range(folds)]
    if folds > 1:
        parts = resources.spread(_rescore, calls)
    else:
        parts = [resources.run(_rescore, *arguments) for arguments in calls]
    return [EvalResult.pooled(parts[at : at + folds]) for at in range(0, len(parts), folds)]


def _rescore(objective: Objective, start: Start, saved: Location | None, fold: int) -> EvalResult:
    model = load(saved) if saved else objective.baseline(start.model)
    return objective.rescore(model, start.model_for(model.settings), start.dataset, fold)


def ranked(plan: Plan, trials: Sequence[Trial], results: Mapping[int, EvalResult]) -> list[Trial]:
    """From the winner down, on the conditions that all of them met."""
    shared = set.intersection(*(set(result.by_condition) for result in results.values()))
    scores = {n: fmean(it.accuracies[name] for name in shared) for n, it in results.items()}
    best = sorted(trials, key=lambda trial: -scores[trial.number])
    if plan.prefer != "speed":
        is_noisy = plan.folds > 1 and 0 in results
        if is_noisy and not paired(results[best[0].number], results[0]).is_likely:
            best.sort(key=lambda trial: trial.number != 0)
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


def _finish_and_test(
    objective: Objective, start: Start, saved: Location | None, rescored: EvalResult, out: Location
) -> dict[str, Any]:
    """The `Verdict`'s fields that come from test data."""
    model = load(saved) if saved else objective.baseline(start.model)
    save(model := objective.finish(model, start.model_for(model.settings), start.dataset), out)
    result, baseline, logistic, tf_idf = objective.test(model, start.model, start.dataset, rescored)
    return {
        "test": _comparison(result, baseline),
        "logistic": logistic and _comparison(result, logistic),
        "tf_idf": tf_idf and _comparison(result, tf_idf),
        "confusions": _confusions(result, start.dataset.corpus),
        "tests_by_folds": objective.tests_by_folds,
    }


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
