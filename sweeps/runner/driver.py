"""The driver of a search or a study: its lock, its cluster, its ledger and its MLflow runs."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from ray.tune.schedulers import TrialScheduler
from ray.tune.search import Searcher
from rich.console import Console

from backmodel.data import ReadOptions
from backmodel.data.io.location import Location
from backmodel.errors import CheckpointError
from backmodel.model import devices
from backmodel.registry import Registry
from infra.launch import connect
from sweeps.config import Budget
from sweeps.errors import SweepError, machine_fault
from sweeps.report.terminal import ProgressTable
from sweeps.runner.cluster import ResourceRequest, Resources, require_shared
from sweeps.runner.tracking import Render, Tracker, attach_report
from sweeps.runner.tuning import has_work, run_trials
from sweeps.space import symbol
from sweeps.state.ledger import REPORT, Ledger, sole_driver, sweep_folder
from sweeps.state.plan import BasePlan, Starts


@dataclass(frozen=True)
class SweepArgs:
    """What a `backmodel sweep` command says of its data, and of where to run."""

    sources: tuple[str, ...]
    read_options: ReadOptions
    run: str | None
    storage: Location
    address: str | None
    request: ResourceRequest


@dataclass(frozen=True)
class Driver:
    plan: BasePlan
    ledger: Ledger
    resources: Resources
    tracker: Tracker
    console: Console

    def run_trials(
        self, starts: Starts, budget: Budget, searcher: Searcher, scheduler: TrialScheduler
    ) -> None:
        """Say what is about to run, and run it."""
        plan, ledger, resources, say = self.plan, self.ledger, self.resources, self.console.print
        name, more = ledger.sweep.name, plan.extended_by
        if not has_work(ledger, budget):
            say(f"{name} has had its {budget}. Raise {more} or --minutes to extend it.")
            return
        ended = sum(trial.has_ended for trial in ledger.trials.values())
        opening = f"Resuming {name}, with {ended} done" if ledger.trials else f"Starting {name}"
        room = f"{slots} at a time" if (slots := resources.slots()) else "once a node has joined"
        say(f"{opening}: up to {budget}, {room}, on {resources} each.")
        if ranges := ", ".join(f"{symbol(key)} {each}" for key, each in plan.space.items()):
            say(f"Searching {ranges}.")
        progress = ProgressTable(self.console, plan, budget, ledger.trials)
        with progress.showing():
            run_trials(plan, starts, ledger, budget, resources, progress, searcher, scheduler)


@contextmanager
def open_driver(
    args: SweepArgs, plan: BasePlan, render: Render, registry: Registry, console: Console
) -> Iterator[Driver]:
    """The block may be stopped anywhere, and run again. However it ends, a report is written."""
    folder = sweep_folder(args.storage, args.run or plan.default_name())
    with ExitStack() as stack:
        try:
            stack.enter_context(sole_driver(folder, registry.home, console.print))
            ledger = Ledger.open(folder, plan)
        except OSError as error:
            raise SweepError(f"Cannot use {folder}: {error}. Give another --storage.") from None
        cluster = stack.enter_context(connect(args.address, home=registry.home))
        for number in (signal.SIGINT, signal.SIGTERM):  # Ctrl-C and `ray job stop` act alike.
            stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        resources = Resources.choose(args.request, may_grow=not cluster.private)
        require_shared(folder)
        stack.enter_context(devices.using("cpu"))  # The driver has reserved no GPU.

        tracker = Tracker(registry, ledger, console.print)
        try:
            with tracker.mirroring(), _running(ledger, render, console):
                yield Driver(plan, ledger, resources, tracker, console)
            tracker.patiently(tracker.sync)
            folder.write(REPORT, render(ledger))
        except KeyboardInterrupt:
            with suppress(Exception):  # MLflow may be away, and the user is waiting.
                attach_report(registry, ledger, render)
            raise
        except (OSError, CheckpointError) as error:
            fault = machine_fault(str(error)) or str(error).partition("\n")[0]
            raise SweepError(
                f"The sweep stopped on a fault of the machine: {fault}. "
                f"Its trials are kept in {folder}. Mend that, and run the same command again."
            ) from None
        tracker.patiently(partial(attach_report, registry, ledger, render))


@contextmanager
def _running(ledger: Ledger, render: Render, console: Console) -> Iterator[None]:
    ledger.update(status="running")
    try:
        yield
    except BaseException as error:
        with suppress(OSError):
            ledger.update(status="failed" if isinstance(error, Exception) else "stopped")
            ledger.folder.write(REPORT, render(ledger))
            console.print(f"The report so far: {ledger.folder}/{REPORT}")
        raise
    ledger.update(status="finished")
