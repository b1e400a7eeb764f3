"""A sweep of the bundled example: what Ray and MLflow add to its trials, and what pruning saves."""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna
import torch

from backmodel.data import load_corpus
from backmodel.data.io.location import Location
from backmodel.training.loop import Progress
from benchmarks.bench import Bench
from benchmarks.speed.timing import figure, seconds
from benchmarks.tables import table
from sweeps.config import read_config
from sweeps.search.planning import make_plan
from sweeps.state.ledger import Ledger, sweep_folder
from sweeps.state.plan import build_starts

TRIALS = 20
WORKERS = os.cpu_count() or 1
# The example's own `quick` config validates twice, which leaves ASHA one rung. Then one with three.
STEPS = (20, 80)


def sweep(bench: Bench) -> str:
    rows = []
    for steps in STEPS:
        wall, searching, work, best = bench.result(f"sweep {steps}", partial(_swept, steps))
        rows.append([steps, "TPE and ASHA", best, figure(work)])
        rows[-1] += [f"{s:.0f} ({s * WORKERS / work:.2f})" for s in (searching, wall)]
        work, best = bench.result(f"random search {steps}", partial(_at_random, steps))
        rows.append(["", "Random, no pruning", best, figure(work), "", ""])
    times = ["Trials' own seconds", "Search (× the least)", "Whole command (× the least)"]
    return table(["Steps", "Search", "Best score", *times], rows)


def _swept(steps: int) -> tuple[float, float, float, str]:
    with TemporaryDirectory() as home:
        flags = [f"--trials={TRIALS}", f"--set=steps={steps}", f"--home={home}", "--run=timed"]
        command = [sys.executable, "-m", "backmodel", "sweep", *flags]
        wall = seconds(partial(subprocess.run, command, stdout=sys.stderr, check=True))
        ledger = Ledger.read(sweep_folder(Location.at(Path(home, "sweeps")), "timed"))
    assert ledger is not None
    best = ledger.ranked()[0].best
    assert best is not None
    work = sum(trial.compute_seconds for trial in ledger.trials.values())
    return wall, ledger.sweep.seconds, work, _score(best.score, best.ci95)


def _at_random(steps: int) -> tuple[float, str]:
    with ProcessPoolExecutor(WORKERS, get_context("spawn")) as workers:
        shares = workers.map(partial(_random_trials, steps), range(WORKERS))
        trials = [trial for share in shares for trial in share]
    return sum(work for *_, work in trials), _score(*max(trials)[:2])


def _random_trials(steps: int, worker: int) -> list[tuple[float, float, float]]:
    """One worker's trials: each one's score, interval and seconds."""
    torch.set_num_threads(1)
    config = read_config("quick", {"steps": str(steps)})
    (start,) = build_starts(load_corpus(["example"]), config).values()
    plan, _ = make_plan(["example"], start.dataset, config)
    space = {name: dimension.distribution() for name, dimension in plan.space.items()}
    study, found = optuna.create_study(sampler=optuna.samplers.RandomSampler(worker)), []

    def note(progress: Progress) -> None:
        if progress.done:
            found.append((progress.best.score, progress.best.ci95, progress.seconds))

    for _ in range(worker, TRIALS, WORKERS):
        model = start.model.with_settings(plan.settings(study.ask(space).params))
        plan.objective.train(model, start.dataset, callback=note)
    return found


def _score(score: float, ci95: float) -> str:
    return f"{100 * score:.1f} ± {100 * ci95:.1f}"
