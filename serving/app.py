"""The Ray Serve deployment. A Serve config names its application as `serving.app:build`."""

import asyncio
import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import ray
from fastapi import FastAPI
from ray import serve
from ray.serve.exceptions import RayServeException
from ray.util.metrics import Counter, Gauge, Histogram
from starlette.types import ASGIApp, Receive, Scope, Send

from infra.direct_port import direct_port
from infra.embedded import store_variables
from infra.ray_compat import SharedValues, confine_replica, http_options, uses_haproxy
from serving.api.access import Access, Keys
from serving.api.application import create_api
from serving.config import ServerConfig
from serving.log import logger, open_log
from serving.messages import Status
from serving.metrics import SCORE_BUCKETS, Metrics, Series, Update
from serving.replica.service import Service
from serving.replica.task_file import require_distinct_names

APPLICATION = "backmodel"
DEPLOYMENT = "classifier"

# Each of these may be the `route_prefix` of an application that is scaled apart from the rest.
_APART = ("/v1/episodic", "/v1/zero-shot", "/hf", "/cohere")
_SURVEY_SECONDS = 10
_MIN_THREADS = 2


def build(args: Mapping[str, Any]) -> serve.Application:
    """Build the application from the settings of `ServerConfig`."""
    config = ServerConfig.of(args).anchored()
    require_distinct_names(config)
    deployment = serve.deployment(
        serve.ingress()(Replica),
        name=DEPLOYMENT,
        ray_actor_options={"num_cpus": config.cpus_per_replica, "num_gpus": config.reserved_gpus},
        autoscaling_config={
            "min_replicas": config.min_replicas,
            "max_replicas": config.most_replicas,
            "target_ongoing_requests": 8,
            "upscale_delay_s": 10,
        },
        # Far more than the replica's own queue holds, so that the 429 is ours.
        max_ongoing_requests=512 + config.limits.queue,
        max_queued_requests=256,
        backpressure_config={"status_code": 429, "retry_after_s": 1},
        graceful_shutdown_timeout_s=config.limits.seconds,
        max_surge_percent=100,
    )
    limits = {name: it for name, it in os.environ.items() if name.startswith("BACKMODEL_MAX_")}
    variables = store_variables() | limits
    application: serve.Application = deployment.bind(config, Keys.from_environment(), variables)
    return application


class Replica:
    """`keys` and `variables` are from the process that built the application.

    The node's own come second.
    """

    def __init__(self, config: ServerConfig, keys: Keys, variables: Mapping[str, str]) -> None:
        confine_replica()
        os.environ.update(variables, **_thread_variables(config.cpus_per_replica))
        open_log(config.home)
        own = Keys.from_environment()
        # Checked here, since a Serve config that names no host listens on every interface.
        # HAProxy mode always does.
        host = "0.0.0.0" if uses_haproxy() else http_options().host
        self._access = Access(Keys(keys.api or own.api, keys.admin or own.admin), host or "")
        self._access.require_protection(config.allow_anonymous)
        self._application = serve.get_replica_context().app_name
        self._service = Service(config, Metrics(_exported), SharedValues())
        self._service.start()
        # Not Serve's `reconfigure`, which pauses a replica for the load and hangs it on a failure.
        self._service.follow(until=threading.Event())
        if config.model not in (models := self._service.models.current):
            # In HAProxy mode, only errors are flushed.
            logger.error("Waiting for the model. %s", self._service.models.watch.problem)
            while config.model not in models and self._has_stand_in():
                time.sleep(config.poll_seconds)

    def __serve_build_asgi_app__(self) -> FastAPI:
        api = create_api(self._service, self._access, self._survey)
        api.add_middleware(_with_whole_paths)
        return api

    async def status(self) -> Status:
        return self._service.status()

    def _has_stand_in(self) -> bool:
        """Whether others answer for as long as this replica does not start.

        If none do, it starts with no model, to say why. KubeRay may have an older cluster.
        """
        replicas = serve.status().applications[self._application].deployments[DEPLOYMENT]
        return "RUNNING" in replicas.replica_states or "RAY_CLUSTER_NAME" in os.environ

    async def _survey(self) -> list[tuple[str, Status]]:
        """Each live replica that follows the same model, with its application's name."""
        own, found = self._service.status(), []
        if not direct_port():
            for name, it in (await asyncio.to_thread(serve.status)).applications.items():
                if DEPLOYMENT in it.deployments:
                    found += [(name, status) for status in await _statuses(name)]
        alike = [it for it in found if it[1].facts["source"] == own.facts["source"]]
        return alike or [(self._application, own)]


async def _statuses(application: str) -> list[Status]:
    with suppress(TimeoutError, RayServeException):
        handle = await asyncio.to_thread(serve.get_deployment_handle, DEPLOYMENT, application)
        replies = await handle.broadcast("status").results_async(
            timeout_s=_SURVEY_SECONDS, return_exceptions=True
        )
        return [reply for reply in replies if isinstance(reply, Status)]
    return []


def _with_whole_paths(app: ASGIApp) -> ASGIApp:
    """Serve mounts an application under its `route_prefix`, which our routes already have."""

    async def unmounted(scope: Scope, receive: Receive, send: Send) -> None:
        for prefix in _APART:
            scope["root_path"] = scope.get("root_path", "").removesuffix(prefix)
        await app(scope, receive, send)

    return unmounted


def _exported(name: str, series: Series) -> Update:
    """Ray adds the prefix `ray_`."""
    name, (kind, description, tags) = f"backmodel_{name}", series
    if kind == "histogram":
        return Histogram(name, description, SCORE_BUCKETS, tags).observe
    return (
        Gauge(name, description, tags).set
        if kind == "gauge"
        else Counter(name, description, tags).inc
    )


def _thread_variables(reserved: float) -> dict[str, str]:
    """Ray gives a fraction of a CPU one thread. A machine's only replica borrows all its cores."""
    cores = ray.cluster_resources()["CPU"] if direct_port() else reserved
    threads = min(max(_MIN_THREADS, int(cores)), os.cpu_count() or 1)
    # Threads that spin while they wait would take the core from whoever did reserve it.
    return {"OMP_NUM_THREADS": str(threads), "OMP_WAIT_POLICY": "PASSIVE"}
