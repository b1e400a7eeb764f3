"""A study from start to end: plan, train and test every trial, report."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from rich.console import Console

from backmodel.data import load_corpus
from backmodel.registry import Registry
from infra.experiment import EXPERIMENT
from sweeps.errors import SweepError
from sweeps.runner.driver import SweepArgs, open_driver
from sweeps.state.ledger import Ledger
from sweeps.state.records import Trial
from sweeps.study.config import StudyConfig
from sweeps.study.plan import plan_study
from sweeps.study.report import render


def run_study(
    args: SweepArgs, config: StudyConfig, registry: Registry, console: Console
) -> tuple[Ledger, str]:
    """Run whatever is left of the study. Returns its ledger, and the id of its MLflow run."""
    registry.experiment(EXPERIMENT)  # A wrong store is refused before any work is done.
    corpora = [load_corpus(source, args.read_options, registry.home) for source in args.sources]
    plan, starts, notes = plan_study(args.sources, corpora, config)
    for note in notes:
        console.print(note)
    size = len(plan.cells) * config.seeds
    budget = replace(config.budget, trials=min(size, config.budget.trials or size))

    with open_driver(args, plan, render, registry, console) as driver:
        searcher = OrderedSearcher(range(size), driver.ledger.trials)
        driver.run_trials(starts, budget, searcher, FIFOScheduler())
        trials = driver.ledger.trials.values()
        if all(trial.status == "failed" for trial in trials):
            raise SweepError(f"Every trial failed. The first: {next(iter(trials)).cause}")
        run_id = driver.tracker.patiently(driver.tracker.sync)
    return driver.ledger, run_id


class OrderedSearcher(tune.search.Searcher):
    """Suggests, in order, each trial that has not ended."""

    def __init__(self, numbers: Iterable[int], history: Mapping[int, Trial]) -> None:
        super().__init__(metric="score", mode="max")
        self._waiting = [n for n in numbers if n not in history or not history[n].has_ended]

    def suggest(self, trial_id: str) -> dict[str, Any]:
        return {"number": self._waiting.pop(0), "params": {}}

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        """No result changes what comes next."""
