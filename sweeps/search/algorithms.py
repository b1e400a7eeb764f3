"""Optuna's TPE proposes trials and ASHA prunes them. Both begin by reading the ledger.

Tune can restore a sweep by itself, but from a snapshot that lags behind a killed driver, with ASHA
emptied, and to no more trials than it began with. So each run is a new Tune experiment, whose
searcher and scheduler are told all that has happened so far.
"""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from itertools import count
from typing import Any

import optuna
from optuna.pruners import SuccessiveHalvingPruner
from optuna.samplers import TPESampler
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search.optuna import OptunaSearch

from sweeps.runner.trial import reported_trial
from sweeps.search.selection import TOLERANCE
from sweeps.space import Choices, Params
from sweeps.state.plan import Plan
from sweeps.state.records import Trial, best_of

# TPE takes over once this many trials have ended. With a fourth in flight, that is the fifth.
RANDOM_TRIALS = 3
REDUCTION_FACTOR = 2


class Searcher(OptunaSearch):
    """Suggests the default point, then the trials that are to resume, then new points."""

    def __init__(self, plan: Plan, history: Mapping[int, Trial]) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._plan = plan
        points = {n: point for n, point in enumerate(_first_points(plan)) if n not in history}
        points |= {n: trial.params for n, trial in history.items() if not trial.has_ended}
        # Under the old seed, a resumed sweep would draw its first random points again.
        seed = (plan.settings({}).seed + len(history)) % 2**32
        super().__init__(
            {name: dimension.distribution() for name, dimension in plan.space.items()},
            metric="score",
            mode="max",
            points_to_evaluate=list(points.values()),
            sampler=TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed),
        )
        for trial in history.values():
            if trial.has_ended:
                failed = trial.status == "failed"
                self.add_evaluated_point(trial.params, _merit(plan, trial), error=failed)
        self._queued = list(points)
        self._taken = {*history, *points}

    def suggest(self, trial_id: str) -> dict[str, Any]:
        unused = (number for number in count() if number not in self._taken)
        number = self._queued.pop(0) if self._queued else next(unused)
        self._taken.add(number)
        return {"number": number, "params": super().suggest(trial_id)}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        """TPE learns from a trial's best score alone, which it gets when the trial ends."""

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        if error or result is None or (trial := reported_trial(result)).status == "failed":
            super().on_trial_complete(trial_id, None, error=True)
        else:
            super().on_trial_complete(trial_id, {"score": _merit(self._plan, trial)})


class Pruner(FIFOScheduler):
    """Asynchronous successive halving (ASHA) on each trial's best score so far.

    Its rungs are after 1, 2, 4, … validations. The default point always runs to its end, so that
    the winner is measured against it fairly.
    """

    def __init__(self, plan: Plan, history: Mapping[int, Trial]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._plan, self._spared = plan, len(_first_points(plan))
        halving = SuccessiveHalvingPruner(min_resource=1, reduction_factor=REDUCTION_FACTOR)
        self._study = optuna.create_study(direction="maximize", pruner=halving)
        self._trials: defaultdict[int, optuna.Trial] = defaultdict(self._study.ask)
        for trial in history.values():
            for seen in range(1, len(trial.validations) + 1):
                self.is_behind(trial.replace(validations=trial.validations[:seen]))

    def is_behind(self, trial: Trial) -> bool:
        """Report the trial's latest validation, and return whether it is in the weaker half."""
        # A trial that starts again from step 0 reports that step twice.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            self._trials[trial.number].report(_merit(self._plan, trial), len(trial.validations) - 1)
        return self._trials[trial.number].should_prune()

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        record = reported_trial(result)
        behind = record.just_validated and self.is_behind(record)
        return (
            self.STOP
            if record.has_ended or (behind and record.number >= self._spared)
            else self.CONTINUE
        )


def _first_points(plan: Plan) -> list[Params]:
    """The default point. Where speed is preferred, at each number of layers."""
    point = plan.default_point()
    return [point | {"layers": count} for count in _layers(plan)] or [point]


def _merit(plan: Plan, trial: Trial) -> float:
    """The best score so far. Where speed is preferred, fewer layers are allowed their lower one."""
    best = point.score if (point := best_of(trial.validations)) else 0.0
    counts = _layers(plan)
    return best + TOLERANCE * bool(counts and trial.params["layers"] != counts[0])


def _layers(plan: Plan) -> list[int]:
    searched = plan.space.get("layers") if plan.prefer == "speed" else None
    return sorted(map(int, searched.values), reverse=True) if isinstance(searched, Choices) else []
