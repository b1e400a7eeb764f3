"""Run the whole path on one machine. The sweep and the server are started by name."""

import os
import shlex
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from types import FrameType
from typing import NamedTuple, NoReturn

from backmodel.data import ReadOptions
from backmodel.data.label_set import read_for_import
from backmodel.data.named import EXAMPLE
from backmodel.registry import Registry
from backmodel.tasks import champions
from backmodel.tasks.database import URI_VARIABLE, locate
from backmodel.tasks.edits import EditTerms
from backmodel.tasks.errors import ConflictError
from backmodel.tasks.records import PREFIX
from backmodel.tasks.store import TaskStore
from infra.direct_port import direct_port_variables
from infra.embedded import PRIVATE, mlflow_answers, mlflow_server, ray_head
from infra.experiment import EXPERIMENT, runs_page
from infra.services import LOOPBACK, LaunchError, Service, answers, require_port, service

_JOB = "sweeps/gamma_lambda.py"
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Ports(NamedTuple):
    model: int
    mlflow: int
    dashboard: int


def run(
    registry: Registry,
    tasks_uri: str | None,
    ports: Ports,
    sweep_flags: Sequence[str],
    always_sweep: bool,
) -> None:
    """Serve until a signal arrives or a part fails. Either way, every process is ended."""
    has_own_ui = registry.tracking_uri.startswith(("http:", "https:", "databricks"))
    _require(ports, with_mlflow=not has_own_ui)
    for stop in _STOP_SIGNALS:
        signal.signal(stop, _stop)
    _say(f"Starting Ray and MLflow. State and logs are in {registry.home}.")
    registry.client  # noqa: B018 (creates the store, before three processes open it at once)
    names = champions.DEFAULT_NAME, champions.name_of(EXAMPLE)
    is_first = not (always_sweep or any(map(registry.champion, names)))
    if is_first:
        _store_example(TaskStore(tasks_uri, registry.home))
        # Flags that the user gave come later, and so overrule these.
        sweep_flags = [f"--data={PREFIX}{EXAMPLE}", "--config=first", *sweep_flags]

    with ExitStack() as stack:
        parts = []
        if not has_own_ui:
            ui = mlflow_server(registry.home, registry.tracking_uri, ports.mlflow)
            parts.append(stack.enter_context(ui))
        state = _state(registry, tasks_uri) | direct_port_variables(ports.model)
        head = stack.enter_context(
            ray_head(registry.home, dashboard_port=ports.dashboard, environment=state)
        )
        for part in parts:
            part.wait_until(lambda: mlflow_answers(ports.mlflow))
        parts.append(head.service)
        variables = {**os.environ, **PRIVATE, **state, "RAY_ADDRESS": head.address}
        addresses = _addresses(ports, None if has_own_ui else registry.experiment(EXPERIMENT))

        _say(f"\n{addresses}\n\n{_job_hint(ports)}\n")
        # The server prints its own addresses. Ctrl-C is the ordinary way to end it.
        parts.append(stack.enter_context(_backmodel("serve", [f"--port={ports.model}"], variables)))
        with suppress(KeyboardInterrupt):
            while not answers(ports.model, "/healthz"):  # A trial would take the server's CPU.
                _watch(parts)
            if always_sweep or is_first:
                _sweep(sweep_flags, variables, parts)
            while True:
                _watch(parts)


def _require(ports: Ports, with_mlflow: bool) -> None:
    flags = {"--port": ports.model, "--dashboard-port": ports.dashboard}
    if with_mlflow:
        flags["--mlflow-port"] = ports.mlflow
    if len(set(flags.values())) < len(flags):
        raise LaunchError(f"{', '.join(flags)} must all differ.")
    for flag, port in flags.items():
        require_port(port, flag)


def _state(registry: Registry, tasks_uri: str | None) -> dict[str, str]:
    """The home and the stores as variables, which also reach the jobs that users submit."""
    store = {} if registry.embedded else {"MLFLOW_TRACKING_URI": registry.tracking_uri}
    tasks = locate(tasks_uri, registry.home).render_as_string(hide_password=False)
    return {"BACKMODEL_HOME": str(registry.home), URI_VARIABLE: tasks, **store}


def _store_example(store: TaskStore) -> None:
    """So that a newcomer has a task to measure and correct. One that is there is left alone."""
    example = read_for_import(EXAMPLE, ReadOptions()).as_edit()
    with suppress(ConflictError):
        store.edit(EXAMPLE, example, EditTerms("The bundled example", 0), create=True)


def _sweep(flags: Sequence[str], variables: Mapping[str, str], parts: Sequence[Service]) -> None:
    _say("Sweeping meanwhile. The server will switch to a winner that is promoted.")
    with _backmodel("sweep", flags, variables) as sweep:
        while sweep.process.poll() is None:
            _watch(parts)
        if sweep.process.returncode != 0:
            _say("The sweep failed, for the reason above. The server keeps the model that it has.")


def _backmodel(
    command: str, flags: Sequence[str], variables: Mapping[str, str]
) -> AbstractContextManager[Service]:
    program = [sys.executable, "-u", "-P", "-m", "backmodel", command, *flags]
    return service(f"`backmodel {command}`", program, environment=variables)


def _watch(parts: Sequence[Service]) -> None:
    for part in parts:
        part.check()
    time.sleep(0.25)


def _addresses(ports: Ports, experiment: str | None) -> str:
    ray = f"  Ray       http://{LOOPBACK}:{ports.dashboard}"
    if experiment is None:
        return ray
    return f"  MLflow    {runs_page(f'http://{LOOPBACK}:{ports.mlflow}', experiment)}\n{ray}"


def _job_hint(ports: Ports) -> str:
    """How to send this head a sweep. The token needs no mention: `ray` finds it by itself."""
    ray = shlex.quote(str(Path(sys.executable).with_name("ray")))
    job = _JOB if Path(_JOB).exists() else "-- backmodel sweep"
    return (
        "To send this Ray a sweep, from another terminal:\n"
        f"  export RAY_API_SERVER_ADDRESS=http://{LOOPBACK}:{ports.dashboard}\n"
        f"  {ray} job submit {job}"
    )


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    # A second Ctrl-C must not cut the clean-up short.
    for stop in _STOP_SIGNALS:
        signal.signal(stop, signal.SIG_IGN)
    with suppress(OSError):  # After SIGHUP there is no terminal.
        os.write(sys.stderr.fileno(), b"\nStopping...\n")
    raise KeyboardInterrupt


def _say(message: str) -> None:
    print(message, flush=True)
