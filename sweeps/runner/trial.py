"""One trial, on a worker: the ordinary training loop, with a callback that reports to Tune."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from statistics import fmean
from typing import Any

import ray
import torch
from ray import tune

from backmodel.config import Device
from backmodel.data.io.location import Location
from backmodel.errors import BackmodelError
from backmodel.evaluation.result import EvalResult
from backmodel.evaluation.speed import texts_per_second
from backmodel.model import Model, devices
from backmodel.training.loop import Progress
from sweeps.errors import machine_fault
from sweeps.state.ledger import model_folder, read_trial, state_folder
from sweeps.state.models import save
from sweeps.state.plan import BasePlan
from sweeps.state.records import Attempt, Metrics, Trial, Validation

HEARTBEAT_SECONDS = 2
LOSSES_PER_VALIDATION = 10
FAULT_SECONDS = 5  # for a fault of the machine to pass, before the trial is tried again

# Trials of one architecture start from one model, which a worker validates and times only once.
_untrained: dict[tuple[Location, tuple[Any, ...]], tuple[EvalResult, float]] = {}


def run_trial(
    config: dict[str, Any],
    *,
    plan: BasePlan,
    folder: Location,
    starts: dict[Any, Any],
    device: Device,
) -> None:
    """Train trial `config["number"]` from where the ledger has it. `starts` holds object refs.

    A trial that cannot succeed reports why and ends. Any other error is left to Tune, which tries
    again in a new process.
    """
    # Tune gives a pruned trial 2 s to unwind before it fails the next trial in this process.
    os.environ["TUNE_FUNCTION_THREAD_TIMEOUT_S"] = "120"
    trial = read_trial(folder, config["number"])
    if trial is None:
        raise FileNotFoundError(f"This node cannot see {folder}. Give a shared --storage.")
    settings, key, objective, test = plan.assignment(trial)
    start = ray.get(starts[key])
    alike = folder, settings.architecture()
    reporter = Reporter(
        trial, folder, test and (lambda model: test(model, start.dataset, objective.spec))
    )

    def note(progress: Progress) -> None:
        if progress.step == 0 and progress.result and not test:
            if alike not in _untrained:
                speed = texts_per_second(progress.best_model(), start.dataset.corpus)
                _untrained[alike] = progress.result, speed
            reporter.trial = reporter.trial.replace(texts_per_second=_untrained[alike][1])
        reporter(progress)

    try:
        with ExitStack() as stack:
            stack.enter_context(devices.using(device, "This trial reserved a GPU"))
            reporter.trial = reporter.trial.replace(device=devices.name_of(devices.current()))
            resume = None
            if reporter.trial.step:
                resume = stack.enter_context(state_folder(folder, trial).reading())
            objective.train(
                start.model_for(settings),
                start.dataset,
                callback=note,
                resume=resume,
                untrained=_untrained[alike][0] if alike in _untrained else None,
            )
    except (BackmodelError, OSError, MemoryError, RuntimeError) as error:
        if machine_fault(str(error)):
            time.sleep(FAULT_SECONDS)
            raise
        if isinstance(error, BackmodelError):
            reporter.fail(str(error))
        elif _is_out_of_memory(error):
            reporter.fail(f"Out of memory. Lower ways, shots or max_tokens.\n{error}".strip())
        else:
            raise


def _is_out_of_memory(error: Exception) -> bool:
    """On a CPU, torch raises a plain RuntimeError."""
    typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return typed or "DefaultCPUAllocator" in str(error)


def reported_trial(result: dict[str, Any]) -> Trial:
    """The record that a worker sent to the driver."""
    return Trial.model_validate_json(result["record"])


class Reporter:
    """Keeps a trial's record as it trains, and saves its checkpoints at each validation.

    If there is a `test`, the best model takes it before the trial is said to have finished.
    """

    def __init__(
        self, trial: Trial, folder: Location, test: Callable[[Model], dict[str, float]] | None
    ) -> None:
        node = ray.get_runtime_context().get_node_id()
        attempt = Attempt(node=node, pid=os.getpid(), from_step=trial.step)
        self.trial = trial.replace(attempts=(*trial.attempts, attempt))
        self._folder, self._test = folder, test
        self._losses: dict[int, float] = {}
        self._began = time.monotonic() - trial.seconds
        self._reported = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        if progress.loss is not None:
            self._losses[progress.step] = progress.loss
        self.trial = self.trial.replace(
            step=progress.step,
            seconds=time.monotonic() - self._began,
            compute_seconds=progress.seconds,
            texts_seen=progress.texts_seen,
            status="finished" if progress.done else "running",
        )
        if progress.result is not None:
            self._record_validation(progress)
            self._save_checkpoints(progress)
            if progress.done and self._test:
                self.trial = self.trial.replace(results=self._test(progress.best_model()))
            self._report()
        elif time.monotonic() - self._reported > HEARTBEAT_SECONDS:
            self._report()

    def fail(self, cause: str) -> None:
        self.trial = self.trial.replace(status="failed", cause=cause)
        self._report()

    def _record_validation(self, progress: Progress) -> None:
        assert progress.result is not None
        point = Validation(
            **dict(Metrics.of(progress.result)),
            step=progress.step,
            seconds=self.trial.seconds,
            texts_seen=progress.texts_seen,
            timestamp=time.time(),
            losses=_thinned(self._losses),
        )
        self._losses = {}
        self.trial = self.trial.with_validation(point).replace(
            best_step=progress.best_step,
            validation_seconds=self.trial.validation_seconds + progress.validation_seconds,
        )

    def _save_checkpoints(self, progress: Progress) -> None:
        if progress.best_step == progress.step:
            save(progress.best_model(), model_folder(self._folder, self.trial))
        # At step 0 there is nothing to resume from that the settings do not give.
        if progress.step and not progress.done:
            with state_folder(self._folder, self.trial).filling() as path:
                progress.save_state(path)

    def _report(self) -> None:
        """Returns once the driver has taken the record in, and never if it ends the trial."""
        tune.report({"score": self.trial.score, "record": self.trial.model_dump_json()})
        self._reported = time.monotonic()


def _thinned(losses: dict[int, float]) -> dict[int, float]:
    """The mean loss over a few equal stretches of steps, each under its last step."""
    steps = list(losses)
    size = max(1, len(steps) // LOSSES_PER_VALIDATION)
    stretches = [steps[first : first + size] for first in range(0, len(steps), size)]
    return {stretch[-1]: fmean(losses[step] for step in stretch) for stretch in stretches}
