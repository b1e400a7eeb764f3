"""MLflow as a mirror of the ledger: one parent run for the sweep, and one child for each trial.

A thread compares the two and sends what MLflow lacks. Runs are found by their tags, and metrics
carry the ledger's timestamps, so sending something twice changes nothing. That one rule is what
survives an outage and a killed driver, and trials never wait for the server.
"""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from backmodel.errors import RegistryError
from backmodel.registry import NoSuchModelError, Registry
from infra.experiment import EXPERIMENT
from sweeps.errors import SweepError
from sweeps.runner.logged import as_metrics, axes, curves, figures_of, milliseconds, trial_tags
from sweeps.state.ledger import Ledger
from sweeps.state.records import Sweep, Trial

Result = TypeVar("Result")
Render = Callable[[Ledger], str]

VERSIONS = f"{EXPERIMENT} versions"  # the experiment that has a run for each registered model
OUTAGE_MINUTES = 15  # How long a sweep that has its winner waits for the server.

_FAILURES = (RegistryError, MlflowException, SQLAlchemyError, OSError)
_RUN_STATUS = {"running": "RUNNING", "stopped": "KILLED", "failed": "FAILED"}


class Tracker:
    def __init__(self, registry: Registry, ledger: Ledger, tell: Callable[[str], None]) -> None:
        os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
        self._registry, self._ledger, self._tell = registry, ledger, tell
        self._lock = threading.Lock()
        # By trial number, with None for the parent. Both are forgotten after any failure.
        self._run_ids: dict[int | None, str] = {}
        self._sent: dict[int | None, Any] = {}

    @contextmanager
    def mirroring(self) -> Iterator[None]:
        """Keep MLflow up to date while the block runs, and try once more when it ends."""
        ending = threading.Event()
        thread = threading.Thread(target=self._follow, args=(ending,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            ending.set()
            thread.join(timeout=20)

    def sync(self) -> str:
        """Bring MLflow level with the ledger, and return the id of the parent run."""
        with self._lock:
            try:
                sweep, trials = self._ledger.sweep, self._ledger.trials
                if not self._run_ids:
                    self._find_runs(sweep)
                for trial in trials.values():
                    self._send_trial(sweep, trial)
                self._send_sweep(sweep)
                return self._run_ids[None]
            except BaseException:
                self._run_ids, self._sent = {}, {}
                raise

    def patiently(self, action: Callable[[], Result]) -> Result:
        """Call `action`, which must be safe to repeat, waiting out any outage on the way."""
        for _ in range(2):
            with suppress(*_FAILURES):
                return action()
            self._wait_for_server()
        try:
            return action()
        except _FAILURES as error:
            raise SweepError(f"{error} The trials are kept: run the same command again.") from error

    def _follow(self, ending: threading.Event) -> None:
        away = last = False
        while not last:
            last = ending.wait(1)
            try:
                self.sync()
            except _FAILURES:
                if not away:
                    self._tell("MLflow does not answer. The sweep goes on, and will catch it up.")
                away = True
            else:
                if away:
                    self._tell("MLflow is back, and up to date.")
                away = False

    def _wait_for_server(self) -> None:
        deadline = time.monotonic() + 60 * OUTAGE_MINUTES
        while time.monotonic() < deadline:
            with suppress(RegistryError):
                self._registry.experiment(EXPERIMENT)
                return
            time.sleep(2)
        raise SweepError(
            f"MLflow has not answered for {OUTAGE_MINUTES} minutes. The trials are kept: when it "
            "is back, run the same command again."
        )

    def _find_runs(self, sweep: Sweep) -> None:
        self._experiment = self._registry.experiment(EXPERIMENT)
        for run in self._search(f"tags.sweep_id = '{sweep.id}'"):
            number = int(run.data.tags["trial"]) if "trial" in run.data.tags else None
            trial = None if number is None else self._ledger.trials.get(number)
            # A failed trial that is tried again starts its curves anew. And MLflow's client
            # repeats a request whose answer was lost, which leaves two runs.
            is_stale = trial is not None and run.info.start_time != milliseconds(trial.started)
            if is_stale or self._run_ids.setdefault(number, run.info.run_id) != run.info.run_id:
                self._registry.client.delete_run(run.info.run_id)
        if None not in self._run_ids:
            self._create(None, sweep.name, {}, sweep.started)

    def _search(self, query: str) -> Iterator[Run]:
        token = None
        while True:
            page = self._registry.client.search_runs([self._experiment], query, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _create(self, number: int | None, name: str, tags: dict[str, str], started: float) -> None:
        sweep = self._ledger.sweep
        tags = {"sweep": sweep.name, "sweep_id": sweep.id, **tags}
        run = self._registry.client.create_run(self._experiment, milliseconds(started), tags, name)
        self._run_ids[number] = run.info.run_id

    def _send_trial(self, sweep: Sweep, trial: Trial) -> None:
        won = sweep.verdict is not None and sweep.verdict.winner.trial == trial.number
        sent, sent_won = self._sent.get(trial.number, (None, None))
        if (sent, sent_won) == (trial, won):
            return
        if trial.number not in self._run_ids:
            tags = {"trial": str(trial.number), "mlflow.parentRunId": self._run_ids[None]}
            name = f"{sweep.name} {trial.number:02} {trial.name}"
            self._create(trial.number, name, tags, trial.started)

        settings = sweep.settings_of(trial).as_dict()
        metrics = [] if sent else axes(settings, trial)
        for point in trial.validations[len(sent.validations) if sent else 0 :]:
            metrics += curves(trial, point)
        ended = trial.validations[-1].timestamp if trial.validations else None
        results = {"result_" + re.sub(r"\W+", "_", k): v for k, v in trial.results.items()}
        metrics += as_metrics(results, ended or trial.started, trial.best_step)
        fingerprint = trial.fingerprint or sweep.fingerprint
        params = {} if sent else {**settings, "data_fingerprint": fingerprint}
        self._send(trial.number, metrics, params, trial_tags(trial, won), trial.status, ended)
        self._sent[trial.number] = (trial, won)

    def _send_sweep(self, sweep: Sweep) -> None:
        news = (sweep.status, sweep.verdict, sweep.release)
        if self._sent.get(None) == news:
            return
        # A range under the name `gamma` would make that axis categorical for every trial.
        params = {f"search.{k}" if k in sweep.space else k: v for k, v in sweep.facts.items()}
        params["data_fingerprint"] = sweep.fingerprint
        tags = {
            "data": ", ".join(sweep.sources),
            "status": sweep.status,
            "objective": sweep.objective,
        }
        metrics = []
        if verdict := sweep.verdict:
            tags["winner_trial"] = str(
                "untrained" if verdict.winner.trial is None else verdict.winner.trial
            )
            metrics = as_metrics(figures_of(verdict), verdict.timestamp, 0)
        if release := sweep.release:
            tags["registered"] = f"models:/{release.name}/{release.version}"
            tags["figures_describe"] = f"models:/{release.name}/{release.tested_version}"
        self._send(None, metrics, params, tags, sweep.status, None)
        self._sent[None] = news

    def _send(
        self,
        number: int | None,
        metrics: list[Metric],
        params: Mapping[str, Any],
        tags: Mapping[str, str],
        status: str,
        ended: float | None,
    ) -> None:
        client, run_id = self._registry.client, self._run_ids[number]
        client.log_batch(
            run_id,
            metrics,
            [Param(name, str(value)) for name, value in params.items()],
            [RunTag(name, value[:5000]) for name, value in tags.items()],
            synchronous=True,
        )
        if status == "running":
            client.update_run(run_id, "RUNNING")
        else:
            end = milliseconds(ended or time.time())
            client.set_terminated(run_id, _RUN_STATUS.get(status, "FINISHED"), end)


def version_run(registry: Registry, ledger: Ledger, title: str) -> str:
    """A run with the winner's settings and figures, which a later winner will not overwrite."""
    sweep, client = ledger.sweep, registry.client
    assert sweep.verdict
    tags = {"sweep": sweep.name, "data": ", ".join(sweep.sources)}
    run_id = str(client.create_run(registry.experiment(VERSIONS), None, tags, title).info.run_id)
    settings = sweep.settings_of(ledger.winner(sweep.verdict)).as_dict()
    params = {**settings, "best_step": sweep.verdict.winner.step}
    client.log_batch(
        run_id,
        as_metrics(figures_of(sweep.verdict), sweep.verdict.timestamp, 0),
        [Param(name, str(value)) for name, value in params.items()],
        synchronous=True,
    )
    client.set_terminated(run_id)
    return run_id


def attach_report(registry: Registry, ledger: Ledger, render: Render) -> None:
    """Log the report on the parent run, the one with a `data` tag, and on its winner's version.

    MLflow has no login, so this copy quotes no texts.
    """
    sweep, client, page = ledger.sweep, registry.client, render(ledger.without_texts())
    query = f"tags.sweep_id = '{sweep.id}' and tags.data != ''"
    runs = {run.info.run_id for run in client.search_runs([registry.experiment(EXPERIMENT)], query)}
    if sweep.release and sweep.status == "finished":
        with suppress(NoSuchModelError):
            version = registry.resolve(f"models:/{sweep.release.name}/{sweep.release.version}")
            if version.tags.get("sweep_run") in runs:
                runs.add(version.run_id)
    for run_id in runs:
        client.log_text(run_id, page, "report.html")
