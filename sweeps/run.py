"""A sweep from start to end: plan, search, judge, register, report."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.console import Console

from backmodel.data import ReadOptions, load_corpus
from backmodel.registry import Registry
from infra.launch import connect
from sweeps.champion import Registrar
from sweeps.cluster import Request, Resources, require_shared
from sweeps.config import Config
from sweeps.errors import SweepError
from sweeps.judging import judge
from sweeps.ledger import Ledger, sole_driver, sweep_folder
from sweeps.plan import Plan, Starts, build_starts, make_plan, structure
from sweeps.records import Release, Verdict
from sweeps.report import render
from sweeps.space import symbol
from sweeps.storage import Folder
from sweeps.terminal import Board
from sweeps.tracking import EXPERIMENT, Tracker, attach_report
from sweeps.tuning import has_work, run_trials


@dataclass(frozen=True)
class Job:
    """One `backmodel sweep` command."""

    sources: tuple[str, ...]
    read_options: ReadOptions
    config: Config
    run: str | None
    storage: Folder
    address: str | None
    request: Request
    name: str
    promote: bool
    refit: bool


@dataclass(frozen=True)
class Outcome:
    ledger: Ledger
    verdict: Verdict
    release: Release
    run_id: str


def run_sweep(job: Job, registry: Registry, console: Console) -> Outcome:
    """Run `job`, or whatever is left of it. It may be interrupted anywhere, and run again."""
    registry.champion(job.name)  # A wrong name or store is refused before any work is done.
    registry.experiment(EXPERIMENT)
    plan, starts = _prepare(job, registry.home, console)
    folder = sweep_folder(job.storage, job.run or plan.default_name())
    with ExitStack() as stack:
        try:
            stack.enter_context(sole_driver(folder, registry.home, console.print))
            ledger = Ledger.open(folder, plan)
        except OSError as error:
            raise SweepError(f"Cannot use {folder}: {error}. Give another --storage.") from None
        cluster = stack.enter_context(connect(job.address, home=registry.home))
        for number in (signal.SIGINT, signal.SIGTERM):  # Ctrl-C and `ray job stop` act alike.
            stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        resources = Resources.choose(job.request, may_grow=not cluster.private)
        require_shared(folder)

        tracker = Tracker(registry, ledger, console.print)
        with tracker.mirroring(), _running(ledger):
            _search(job, plan, starts, ledger, resources, console)
            verdict = _judge(plan, starts, ledger, resources, console)
            start = starts[structure(plan.settings(ledger.trials[verdict.winner.trial].params))]
            run_id = tracker.patiently(tracker.sync)
            if job.refit:
                console.print("Refitting the winner on all classes.")
            registrar = Registrar(
                registry, run_id, job.name, plan, start, ledger, verdict, resources
            )
            release = tracker.patiently(
                partial(registrar.release, refit=job.refit, promote=job.promote)
            )
            ledger.update(release=release)
        tracker.patiently(tracker.sync)
        page = render(ledger)
        folder.write("report.html", page)
        tracker.patiently(partial(attach_report, registry, ledger.sweep, page))
    return Outcome(ledger, verdict, release, run_id)


def _prepare(job: Job, home: Path, console: Console) -> tuple[Plan, Starts]:
    """Read and tokenise the data, once, and fit the search to it."""
    corpus = load_corpus(job.sources, job.read_options, home)
    starts = build_starts(corpus, job.config)
    plan, notes = make_plan(job.sources, next(iter(starts.values())).dataset, job.config)
    console.print(f"Read {len(corpus):,} rows. Classes: {plan.facts()['classes']}.")
    for note in notes:
        console.print(note)
    return plan, starts


@contextmanager
def _running(ledger: Ledger) -> Iterator[None]:
    ledger.update(status="running")
    try:
        yield
    except BaseException as error:
        ledger.update(status="failed" if isinstance(error, Exception) else "stopped")
        raise
    ledger.update(status="finished")


def _search(
    job: Job, plan: Plan, starts: Starts, ledger: Ledger, resources: Resources, console: Console
) -> None:
    budget, name = job.config.budget, ledger.sweep.name
    if not has_work(ledger, budget):
        console.print(f"{name} has had its {budget}. Raise --trials or --minutes to extend it.")
        return
    ended = sum(trial.has_ended for trial in ledger.trials.values())
    opening = f"Resuming {name}, with {ended} done" if ledger.trials else f"Starting {name}"
    room = f"{slots} at a time" if (slots := resources.slots()) else "once a node has joined"
    console.print(f"{opening}: up to {budget}, {room}, on {resources} each.")
    ranges = ", ".join(f"{symbol(key)} {dimension}" for key, dimension in plan.space.items())
    console.print(f"Searching {ranges}.")
    board = Board(console, plan, budget, ledger.trials)
    with board.showing():
        run_trials(plan, starts, ledger, budget, resources, board)


def _judge(
    plan: Plan, starts: Starts, ledger: Ledger, resources: Resources, console: Console
) -> Verdict:
    finalists, earlier = ledger.finalists(), ledger.sweep.verdict
    if not finalists:
        causes = [trial.cause for trial in ledger.trials.values() if trial.cause]
        raise SweepError(
            f"No trial succeeded, so nothing was registered and the champion stands. "
            f"The first failure: {causes[0] if causes else 'none was recorded.'}"
        )
    entries = {(trial.number, trial.best_step) for trial in finalists}
    if earlier and entries == {(each.trial, each.step) for each in earlier.finalists}:
        return earlier
    console.print(f"Scoring {len(finalists)} finalists on fresh episodes, and testing the winner.")
    verdict = resources.run(judge, plan, starts, ledger.folder, finalists, earlier)
    ledger.crown(verdict)
    return verdict
