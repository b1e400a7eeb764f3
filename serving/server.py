"""Run the application in the foreground, on a private Ray unless there is a cluster to join."""

import io
import json
import logging
import os
import re
import shlex
import signal
import threading
from contextlib import ExitStack, redirect_stdout, suppress

import ray
import typer
from ray import serve
from ray.exceptions import RayActorError, RayError
from ray.serve.exceptions import RayServeException

from backmodel.config import BUILT_IN_MODELS
from backmodel.errors import CheckpointError
from backmodel.registry import Registry
from infra.direct_port import direct_port, direct_port_variables
from infra.embedded import START_ATTEMPTS
from infra.launch import connect
from infra.ray_compat import http_options, uses_haproxy
from infra.services import LaunchError, free_port, require_port, url_host
from serving.api.access import KEY_VARIABLE, Access, Keys
from serving.api.samples import EXAMPLES, LABELS, TEXT
from serving.app import APPLICATION, build
from serving.config import ServerConfig
from serving.replica.models import model_stamp
from serving.replica.task_file import TaskFile, require_distinct_names


def serve_until_stopped(
    config: ServerConfig, host: str, port: int, address: str | None, metrics_port: int | None
) -> None:
    """Serve until SIGINT or SIGTERM. Mistakes that need no Ray to be seen are raised first."""
    Access(Keys.from_environment(), host).require_protection(config.allow_anonymous)
    require_port(port, "--port", host)
    if metrics_port:
        require_port(metrics_port, "--metrics-port")
    logging.getLogger("ray.serve").disabled = True
    _check(config)
    # One replica on a private Ray needs no proxy. `up` starts its Ray in the same way.
    is_private = not (address or os.environ.get("RAY_ADDRESS"))
    is_alone = is_private and config.most_replicas == 1 and not uses_haproxy()
    variables = direct_port_variables(port) if is_alone else {}
    is_direct = is_alone or direct_port() == port

    typer.echo(f"Starting to serve {config.model} …")
    with (
        suppress(KeyboardInterrupt),
        ExitStack() as until_exit,
        connect(
            address, home=config.home, environment=variables, metrics_port=metrics_port
        ) as cluster,
    ):
        for stop in (signal.SIGINT, signal.SIGTERM):  # A script's `&` hands SIGINT down ignored.
            signal.signal(stop, signal.default_int_handler)
        if cluster.private:
            _require_resources(config)
        try:
            # Serve starts its proxy all the same.
            _deploy(config, host, free_port() if is_direct else port)
            typer.echo(_welcome(port if is_direct else None))
            threading.Event().wait()
        finally:
            # Ray prints the orderly end of Serve's controller as a failed task.
            until_exit.enter_context(redirect_stdout(io.StringIO()))
            _undeploy()


def _check(config: ServerConfig) -> None:
    """Raise if a task file cannot be read, or there is no such model. It loads no model."""
    require_distinct_names(config)
    label_sets = [TaskFile(name, config, {}).read() for name in config.tasks]
    stamp = model_stamp(Registry(config.home, config.tracking_uri), config.model)
    if not stamp and config.model not in BUILT_IN_MODELS:
        raise CheckpointError(
            f"There is no model at {config.model}. Give --model a folder that `backmodel train` "
            "wrote, an address such as models:/back@champion, or 'base'."
        )
    if stamp == "base":
        typer.echo("There is no champion yet, so base answers until a sweep makes one.", err=True)
    for warning in (warning for it in label_sets if it for warning in it.warnings):
        typer.echo(f"Warning: {warning}", err=True)


def _require_resources(config: ServerConfig) -> None:
    """Ray would wait for ever for a GPU. Only another cluster might yet grow one."""
    if config.reserved_gpus and not ray.cluster_resources().get("GPU"):
        raise LaunchError("This machine has no GPU. Leave out --gpus-per-replica and --device.")


def _deploy(config: ServerConfig, host: str, port: int) -> None:
    for _ in range(START_ATTEMPTS):
        try:
            serve.start(http_options={"host": host, "port": port})
            serve.run(build(config.as_dict()), name=APPLICATION)
            return
        except (RayActorError, TimeoutError) as error:
            # Serve kills a proxy that is slow to start, fails this call, and starts another.
            cause = str(error).partition("\n")[0]
        except RuntimeError as error:
            # Serve hands back a replica's failure only as the text of its traceback.
            causes = re.findall(r"^(?:backmodel|serving)[\w.]*Error: (.+)", str(error), re.M)
            raise LaunchError(causes[-1] if causes else str(error)) from None
    raise LaunchError(
        f"Ray Serve failed to start, {START_ATTEMPTS} times: {cause} Try again when the machine "
        "has more CPU and memory free."
    )


def _undeploy() -> None:
    """Let requests in flight finish, and free the port unless other applications use it."""
    with suppress(RayError, RayServeException):  # Serve may never have started.
        serve.delete(APPLICATION)
        if not serve.status().applications:
            serve.shutdown()


def _welcome(port: int | None) -> str:
    # A cluster where Serve was already running keeps its own host and port.
    options = http_options()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(options.host or "", options.host or "")
    url = f"http://{url_host(host)}:{port or options.port}"
    node = ray.nodes()[0]
    key = f' -H "Authorization: Bearer ${KEY_VARIABLE}"' if Keys.from_environment().api else ""
    curls = [
        f"\n\ncurl {url}/v1/{route}{key} -H 'Content-Type: application/json' "
        f"-d {shlex.quote(json.dumps({'texts': [TEXT], **given}))}"
        for route, given in (
            ("episodic", {"examples": EXAMPLES}),
            ("zero-shot", {"labels": LABELS}),
        )
    ]
    return (
        f"\n  Try it    {url}/"
        f"\n  API       {url}/docs"
        f"\n  Metrics   http://{node['NodeManagerAddress']}:{node['MetricsExportPort']}/metrics"
        f" (with Ray's token){''.join(curls)}"
        "\n\nCtrl-C stops the server."
    )
