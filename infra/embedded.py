"""Ray and the MLflow UI for one machine. They listen on loopback and contact nothing else."""

import os
import secrets
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from backmodel.registry import Registry
from infra.ray_compat import RAY_WITHOUT_CLIENT_SERVER, START_TIMED_OUT
from infra.services import LOOPBACK, LaunchError, Service, answers, service

START_ATTEMPTS = 3

PRIVATE = {
    # Despite its name, this makes Ray bind to 127.0.0.1 on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # With statistics off, `ray start` still reports that they are off. This leaves it no address.
    "RAY_USAGE_STATS_REPORT_URL": "",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "true",
}

_DEFAULTS = {
    # Workers start when they are needed, not one a core in advance.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    # Draining moves work to other nodes, and there are none.
    "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S": "0",
    # `ray job stop` would kill a sweep after 3 s, before it has closed its MLflow runs.
    "RAY_JOB_STOP_WAIT_TIME_S": "30",
    # On a crowded machine, a process can take minutes to start.
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "240",
    "RAY_gcs_server_port_wait_time_s": "120",
    "RAY_worker_register_timeout_seconds": "240",
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60",
    "RAY_SERVE_HAPROXY_STARTUP_TIMEOUT_S": "120",
    # torch keeps a compiled CPU kernel for every shape of batch, and few shapes come twice.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64",
    "LRU_CACHE_CAPACITY": "16",
    # Ray's processes have dozens of threads, and glibc would give each a heap of its own.
    "MALLOC_ARENA_MAX": "2",
}


@dataclass(frozen=True)
class RayNode:
    """`address` is its cluster's, for `ray.init`. `folder` holds its logs while it runs."""

    address: str
    folder: Path
    service: Service


@contextmanager
def ray_head(
    home: Path,
    *,
    dashboard_port: int | None = None,
    flags: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
) -> Iterator[RayNode]:
    """Start a cluster of one node. It takes jobs only if it has a `dashboard_port`.

    Jobs without `--working-dir` run in this process's folder, with its Python.
    """
    dashboard = ["--include-dashboard=false"]
    if dashboard_port is not None:
        dashboard = [f"--dashboard-host={LOOPBACK}", f"--dashboard-port={dashboard_port}"]
    log = home / "logs/ray.log"
    # Ray gives its node 30 s to start, and no setting gives it longer.
    for _ in range(START_ATTEMPTS):
        earlier = log.stat().st_size if log.exists() else 0
        with ExitStack() as stack:
            try:
                node = stack.enter_context(_head(home, [*dashboard, *flags], environment, log))
            except LaunchError:
                if START_TIMED_OUT in log.read_bytes()[earlier:]:
                    continue
                raise
            yield node
            return
    raise LaunchError(
        f"Ray timed out while starting, {START_ATTEMPTS} times. Try again when this machine has "
        f"more CPU and memory free. Ray's log is {log}."
    )


@contextmanager
def _head(
    home: Path, flags: Sequence[str], environment: Mapping[str, str] | None, log: Path
) -> Iterator[RayNode]:
    # Not under `home`: Ray's sockets go here, and a socket's path has about 100 bytes at most.
    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        command = [
            *(sys.executable, "-P", "-c", RAY_WITHOUT_CLIENT_SERVER),
            *("start", "--head", "--block", "--log-color=false"),
            *(f"--node-ip-address={LOOPBACK}", f"--temp-dir={folder}", "--no-monitor"),
            # Ports that the system picks, so that two clusters never collide.
            *("--port=0", "--min-worker-port=0", "--max-worker-port=0"),
            "--dashboard-agent-listen-port=0",
            *flags,
        ]
        variables = {**ray_environment(home, folder), **(environment or {})}
        with service("Ray", command, environment=variables, log=log) as ray:
            started = folder / "ray_current_cluster"
            ray.wait_until(lambda: started.exists() and bool(started.read_text()))
            yield RayNode(started.read_text(), folder, ray)


@contextmanager
def mlflow_server(
    home: Path,
    store_uri: str,
    port: int,
    *,
    flags: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
) -> Iterator[Service]:
    """Start MLflow's UI and API over `store_uri`. Use `mlflow_answers` to wait for it."""
    command = [
        *(sys.executable, "-m", "mlflow", "server"),
        *(f"--host={LOOPBACK}", f"--port={port}", "--workers=1"),
        f"--artifacts-destination={home / 'artifacts'}",
        *flags,
    ]
    # Its background jobs, which nothing here uses, would take a dozen processes and 2 GB.
    variables = {**os.environ, **PRIVATE, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    variables["MLFLOW_BACKEND_STORE_URI"] = store_uri  # A flag would show its password in `ps`.
    variables.update(environment or {})
    log = home / "logs/mlflow.log"
    with service("MLflow", command, environment=variables, log=log, cwd=home) as server:
        yield server


def mlflow_answers(port: int) -> bool:
    return answers(port, "/health")


def ray_environment(home: Path, folder: Path) -> dict[str, str]:
    """This process's variables, and those that keep Ray to itself, with `folder` as its HOME.

    Ray asks three cloud metadata addresses where it runs, unless HOME holds this file. It does
    not belong in the user's real HOME, so `folder` links to the hidden entries there, which is
    where MLflow, database drivers and cloud clients look for their settings and credentials.
    """
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    for hidden in Path.home().glob(".*"):
        (folder / hidden.name).symlink_to(hidden)
    # Named too, since what is first written while Ray runs has no link, and would end with it.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    defaults = {
        "HF_HOME": cache / "huggingface",
        "AWS_CONFIG_FILE": Path.home() / ".aws/config",
        "AWS_SHARED_CREDENTIALS_FILE": Path.home() / ".aws/credentials",
        "PYTHONUSERBASE": Path.home() / ".local",
    }
    return {
        **_DEFAULTS,
        **{name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"},
        **PRIVATE,
        **{name: str(_path_in(name, default)) for name, default in defaults.items()},
        **_token(),
        **store_variables(),
        "HOME": str(folder),
        "BACKMODEL_HOME": str(home),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
    }


def store_variables() -> dict[str, str]:
    """The variables that name MLflow's stores here, for a process that runs in another folder."""
    return {
        name: Registry(tracking_uri=uri).tracking_uri
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI")
        if (uri := os.environ.get(name))
    }


def _token() -> dict[str, str]:
    """Use the token that this user's `ray` command would send, made now if there is none."""
    if os.environ.get("RAY_AUTH_TOKEN"):
        return {}
    path = _path_in("RAY_AUTH_TOKEN_PATH", Path.home() / ".ray/auth_token")
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A link appears whole or not at all, so two first runs agree on one token.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(32))
            draft.flush()
            path.hardlink_to(draft.name)
    return {"RAY_AUTH_TOKEN_PATH": str(path)}


def _path_in(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()
