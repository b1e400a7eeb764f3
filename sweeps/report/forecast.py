"""How long a sweep has to go, going by the trials so far."""

from collections.abc import Collection
from math import inf
from statistics import fmean

from sweeps.config import Budget
from sweeps.state.ledger import FINALISTS
from sweeps.state.records import Trial

SHARE_BEFORE_PRUNING = 0.35  # Of its steps, what a trial runs on average. Used until three end.
FINAL_EVALUATIONS = 8
SETTLING_SECONDS = 25


def seconds_left(
    trials: Collection[Trial],
    validate_every: int,
    budget: Budget,
    spent: float,
    workers: int,
    prunes: bool = True,
    folds: int = 1,
) -> float | None:
    """None until a trial has been timed over a few steps."""
    timed = list(filter(_is_timed, trials))
    if not timed:
        return None
    # Only a worker's first trial validates at step 0.
    evaluation = max(trial.validations[0].seconds for trial in timed)
    full = {trial.number: _full_length(trial, validate_every, evaluation) for trial in timed}
    ended = [trial.seconds for trial in timed if trial.has_ended]
    share = SHARE_BEFORE_PRUNING if prunes else 1
    typical = fmean(ended) if len(ended) >= 3 else share * fmean(full.values())

    limits = []
    if budget.minutes:
        limits.append(60 * budget.minutes - spent)
    if budget.trials:
        # Few trials run to their last step. One that outlasts the others may reach the next rung.
        longest = typical if prunes else inf
        open_ = [
            max(0, min(full.get(t.number, typical), max(longest, 2 * t.seconds)) - t.seconds)
            for t in trials
            if not t.has_ended
        ]
        work = sum(open_) + typical * max(0, budget.trials - len(trials))
        refit = fmean(full.values()) * any(trial.scheduled for trial in timed)  # under `own`
        finalists = min(budget.trials, FINALISTS + 1)
        cross_validation = refit * finalists * (folds - 1) / max(1, workers)
        ending = FINAL_EVALUATIONS * evaluation + cross_validation + refit
        limits.append(max([work / max(1, workers), *open_]) + ending)
    return max(0, min(limits))


def _is_timed(trial: Trial) -> bool:
    """A process's first step takes seconds longer than the rest, so a few quick ones mislead."""
    if not trial.validations or trial.step < min(3, trial.steps):
        return False
    return len(trial.validations) > 1 or trial.has_ended or trial.seconds > SETTLING_SECONDS


def _full_length(trial: Trial, validate_every: int, evaluation: float) -> float:
    """What `trial` takes if it is not pruned."""
    opening, every = trial.validations[0].seconds, trial.scheduled.get("validate_every")
    training = max(0, trial.seconds - opening - evaluation * (len(trial.validations) - 1))
    validations = trial.steps / int(every or validate_every)
    return opening + training * trial.steps / max(1, trial.step) + evaluation * validations
