"""Run trials on Ray Tune until the budget is spent, and write what they report to the ledger."""

import logging
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import TrialScheduler
from ray.tune.search import ConcurrencyLimiter, Searcher
from rich.text import Text

from backmodel.objectives import OBJECTIVES
from sweeps.config import Budget
from sweeps.errors import SweepError, machine_fault
from sweeps.report.terminal import ProgressTable
from sweeps.runner.cluster import Activity, Resources
from sweeps.runner.trial import reported_trial, run_trial
from sweeps.state.ledger import Ledger
from sweeps.state.plan import BasePlan, Starts
from sweeps.state.records import Trial

RETRIES = 2  # After a worker dies. Ray does not count a node that its cloud preempted.

_TUNE_SWITCHES = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new one prints a banner even when asked for silence.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Its own takes longer than `ray job stop` allows.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",  # `Resources.demand` is the real limit.
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
}


def has_work(ledger: Ledger, budget: Budget) -> bool:
    has_time = not ledger.ranked() or not _is_out_of_time(ledger.sweep.seconds, ledger, budget)
    return has_time and _trials_left(ledger, budget) != 0


def run_trials(
    plan: BasePlan,
    starts: Starts,
    ledger: Ledger,
    budget: Budget,
    resources: Resources,
    progress: ProgressTable,
    searcher: Searcher,
    scheduler: TrialScheduler,
) -> None:
    """Run what is left of the sweep. On return, as on any exception, no trial is left `running`."""
    os.environ.update(_TUNE_SWITCHES)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)

    shared = {structure: ray.put(start) for structure, start in starts.items()}
    given = {"plan": plan, "folder": ledger.folder, "starts": shared}
    limited = ConcurrencyLimiter(searcher, resources.demand())
    callback = LedgerCallback(plan, ledger, budget, resources, limited, progress)
    try:
        with suppress(_OutOfTime):
            tune.run(
                tune.with_parameters(run_trial, **given, device=resources.device),
                search_alg=limited,
                scheduler=scheduler,
                callbacks=[callback],
                num_samples=_trials_left(ledger, budget),
                resources_per_trial={"cpu": resources.cpus, "gpu": resources.gpus},
                reuse_actors=True,
                max_failures=RETRIES,
                raise_on_failed_trial=False,
                storage_filesystem=ledger.folder.filesystem,
                storage_path=ledger.folder.path,
                name="tune",
                trial_dirname_creator=lambda trial: trial.trial_id,
                verbose=0,
            )
    finally:
        ledger.stop_trials()
        ledger.update(seconds=callback.seconds)
    (ledger.folder / "tune").remove()


class _OutOfTime(Exception):
    pass


class LedgerCallback(tune.Callback):
    """Follows Tune on the driver: keeps the ledger, the clock and the size of the queue.

    The clock runs only while a trial does, so waiting for a node costs none of the budget.
    """

    def __init__(
        self,
        plan: BasePlan,
        ledger: Ledger,
        budget: Budget,
        resources: Resources,
        searcher: ConcurrencyLimiter,
        progress: ProgressTable,
    ) -> None:
        self.seconds = ledger.sweep.seconds
        self._plan, self._ledger, self._budget = plan, ledger, budget
        self._resources, self._searcher, self._progress = resources, searcher, progress
        self._activity = Activity()
        self._ticked = self._last_busy = time.monotonic()

    def on_trial_start(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self._commit(self._record_of(trial).replace(status="running"))

    def on_trial_result(
        self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        record = reported_trial(result)
        if result["done"] and not record.has_ended:
            record = record.replace(status="pruned")
        if record.has_ended or record.just_validated:
            self._commit(record)
        else:
            self._progress.show(record)

    def on_trial_recover(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        record = self._record_of(trial)
        fault = machine_fault(str(trial.get_error()))
        what = (
            f"hit a fault of the machine ({fault})" if fault else "lost its worker or hit an error"
        )
        self._progress.say(f"Trial {record.number} {what}, and will resume.")
        self._commit(record.replace(status="stopped"))

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        if fault := machine_fault(cause := _cause(trial)):  # Every later trial would meet it too.
            raise OSError(fault)
        self._commit(self._record_of(trial).replace(status="failed", cause=cause))

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        now = time.monotonic()
        if now - self._ticked < 1:
            return
        busy = sum(trial.status == "RUNNING" for trial in trials)
        self.seconds += (now - self._ticked) * bool(busy)
        self._ticked = now
        if busy:
            self._activity.announce()
        # Another sweep will free its nodes, which helps only if a trial fits on one.
        if busy or (self._activity.is_another_busy() and self._resources.slots()):
            self._last_busy = now
        if now - self._last_busy > 60 * self._resources.wait_minutes + 2:
            raise SweepError(
                f"No node had {self._resources} free for {self._resources.wait_minutes:g} "
                "minutes. Free or add one, lower --cpus-per-trial or --gpus-per-trial, or raise "
                "--wait-minutes. The same command then resumes."
            )
        has_news = any(t.validations or t.has_ended for t in self._ledger.trials.values())
        if has_news and _is_out_of_time(self.seconds, self._ledger, self._budget):
            raise _OutOfTime
        self._searcher.set_max_concurrency(self._resources.demand())
        # While trials queue, those that run are all that fit: a server may hold part of a node.
        queued = any(trial.status == "PENDING" for trial in trials)
        self._progress.tick(self.seconds, busy if busy and queued else self._resources.slots())

    def _record_of(self, trial: Any) -> Trial:
        number = trial.config["number"]
        params = {name: trial.config["params"][name] for name in self._plan.space}
        return self._ledger.trials.get(number) or self._plan.new_trial(number, params)

    def _commit(self, record: Trial) -> None:
        self._ledger.commit(record)
        self._ledger.update(seconds=self.seconds)
        self._progress.show(record)


def _trials_left(ledger: Ledger, budget: Budget) -> int:
    """How many trials to resume or start, or Tune's -1 for no limit."""
    if budget.trials is None:
        return -1
    return max(0, budget.trials - sum(trial.has_ended for trial in ledger.trials.values()))


def _is_out_of_time(seconds: float, ledger: Ledger, budget: Budget) -> bool:
    share = 1 - OBJECTIVES[ledger.sweep.objective].finishing_share
    return budget.minutes is not None and seconds >= 60 * budget.minutes * share


def _cause(trial: Any) -> str:
    """Why Tune gave up on `trial`: a line for the terminal, and then its last error in full."""
    log = Text.from_ansi(Path(trial.error_file).read_text()).plain
    last = log.rpartition("Failure # ")[2].partition("\n")[2].strip()
    if "died unexpectedly" in last:
        return f"Its worker died {RETRIES + 1} times, as one does when memory runs out.\n{last}"
    return "\n".join([*re.findall(r"^[\w.]+(?:Error|Exception)\b.*", last, re.M)[-1:], last])
