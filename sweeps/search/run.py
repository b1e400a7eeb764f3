"""A search from start to end: plan, search, select, register, report."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rich.console import Console

from backmodel.data.holdout import load_with_holdout, sole_task, with_traffic
from backmodel.objectives import choose_objective
from backmodel.phrases import counted
from backmodel.registry import Registry
from backmodel.tasks import champions
from infra.experiment import EXPERIMENT
from sweeps.config import Config
from sweeps.errors import SweepError
from sweeps.report import render
from sweeps.runner.cluster import Resources
from sweeps.runner.driver import SweepArgs, open_driver
from sweeps.search.algorithms import Pruner, Searcher
from sweeps.search.champion import Registrar
from sweeps.search.encoders import with_distilled
from sweeps.search.planning import make_plan, with_layers
from sweeps.search.selection import select_winner
from sweeps.state.ledger import Ledger, find_begun
from sweeps.state.plan import Plan, Starts, build_starts, structure
from sweeps.state.records import Release, Verdict


@dataclass(frozen=True)
class SearchResult:
    ledger: Ledger
    verdict: Verdict
    release: Release
    run_id: str


def run_search(
    args: SweepArgs,
    config: Config,
    registry: Registry,
    console: Console,
    *,
    objective: str | None,
    holdout: str | None,
    name: str | None,
    promote: bool,
    refit: bool,
) -> SearchResult:
    """Run whatever is left of the search, and register its winner as `name`.

    By default, the winner of a stored task is offered to that task alone.
    """
    task = sole_task(args.sources)
    name = name or champions.name_of(task)
    registry.champion(name)  # A wrong name or store is refused before any work is done.
    registry.experiment(EXPERIMENT)
    args, plan, starts = _plan(args, config, objective, holdout, registry.home, console)
    if refit and plan.objective.trains_on_every_class:
        console.print("--refit does nothing here: the winner is trained on every label anyway.")
        refit = False

    with open_driver(args, plan, render, registry, console) as driver:
        ledger, resources, tracker = driver.ledger, driver.resources, driver.tracker
        starts = with_distilled(plan, starts, ledger, resources, console.print)
        searcher, pruner = Searcher(plan, ledger.trials), Pruner(plan, ledger.trials)
        driver.run_trials(starts, config.budget, searcher, pruner)
        verdict = _select(plan, starts, ledger, resources, console)
        start = starts[structure(plan.settings(ledger.winner(verdict).params))]
        run_id = tracker.patiently(tracker.sync)
        if refit:
            console.print("Refitting the winner on all classes.")
        registrar = Registrar(registry, run_id, name, plan, start, ledger, verdict, resources)
        release = tracker.patiently(partial(registrar.release, refit=refit, promote=promote))
        if release.champion and task and task == champions.task_of(name):
            store = args.read_options.tasks_uri
            unused = champions.follow(task, release.version, store, registry.home)
            release = release.replace(warning=unused or release.warning)
        ledger.update(release=release)
        tracker.patiently(partial(registrar.describe, release))
    return SearchResult(ledger, verdict, release, run_id)


def _plan(
    args: SweepArgs,
    config: Config,
    asked: str | None,
    holdout: str | None,
    home: Path,
    console: Console,
) -> tuple[SweepArgs, Plan, Starts]:
    """If the command has begun a sweep already, these are that sweep's name and plan."""
    corpus = load_with_holdout(args.sources, holdout, args.read_options, home)
    objective, notes = choose_objective(
        asked, corpus, config.models(), has_holdout=bool(holdout), has_exam=config.has_exam
    )
    if objective == "own":
        corpus = with_traffic(corpus, args.sources, args.read_options, home)
    starts = build_starts(corpus, config)
    config, about_layers = with_layers(config, starts)
    if asked or holdout:
        config = replace(config, explicit=config.explicit | {"objective"})
    plan, about_settings = make_plan(
        args.sources, next(iter(starts.values())).dataset, config, objective
    )
    notes += [*about_settings, *about_layers]
    if begun := find_begun(args.storage, args.run, plan):
        plan, args = plan.as_stored(begun, corpus), replace(args, run=begun.name)
    split = plan.objective.split
    console.print(f"Read {len(corpus):,} rows. {plan.objective.unit}: {split}.")
    for note in (*corpus.warnings, *split.notes, *notes):
        console.print(note)
    return args, plan, starts


def _select(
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
    if earlier and entries == {(each.trial, each.step) for each in earlier.finalists} - {(None, 0)}:
        return earlier
    scored = counted(len(finalists), "finalist")
    how = "by cross-validation" if plan.objective.folds > 1 else "on fresh data"
    console.print(f"Scoring {scored} {how}, then finishing and testing the winner.")
    verdict = select_winner(plan, starts, ledger.folder, finalists, earlier, resources)
    ledger.record_verdict(verdict)
    return verdict
