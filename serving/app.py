"""The Serve application. A Serve config names it as `serving.app:build`."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ray import serve

from backmodel.errors import SettingsError
from backmodel.tasks.errors import StoreError
from backmodel.tasks.store import TaskStore
from infra.embedded import store_variables
from serving.api.access import Keys
from serving.api.ingress import Ingress
from serving.config import ServerConfig
from serving.replica.deployment import MAX_ONGOING_REQUESTS, Replica
from serving.replica.task_file import name_clash

APPLICATION = "backmodel"


def build(args: Mapping[str, Any]) -> serve.Application:
    """Build the application from the settings of `ServerConfig`."""
    config = ServerConfig.of(args).anchored()
    require_distinct_names(config)
    ingress = serve.deployment(
        serve.ingress()(Ingress),
        name="ingress",
        # It only waits for the others, and a sweep can use the share of a core.
        ray_actor_options={"num_cpus": 0},
        # Far more than the replicas' queues hold, so that they fill first and the 429 is ours.
        max_ongoing_requests=512 + 2 * config.limits.queue,
        max_queued_requests=256,
        backpressure_config={"status_code": 429, "retry_after_s": 1},
        max_surge_percent=100,
    )
    application: serve.Application = ingress.bind(
        config,
        Keys.from_environment(),
        _variables(),
        episodic=_replicas("episodic", config),
        zero_shot=_replicas("zero-shot", config.replace({"tasks": {}})),
    )
    return application


def require_distinct_names(config: ServerConfig) -> None:
    """Replicas only report a clash, so that storing a task never keeps one from starting."""
    if config.tasks:
        with suppress(StoreError):
            if problem := name_clash(config, TaskStore(config.tasks_uri, config.home).heads()):
                raise SettingsError(problem)


def _replicas(name: str, config: ServerConfig) -> serve.Application:
    deployment = serve.deployment(
        Replica,
        name=name,
        ray_actor_options={
            "num_cpus": config.cpus_per_replica,
            "num_gpus": config.reserved_gpus,
        },
        autoscaling_config={
            "min_replicas": config.min_replicas,
            "max_replicas": max(config.min_replicas, config.max_replicas),
            "target_ongoing_requests": MAX_ONGOING_REQUESTS // 4,
            "upscale_delay_s": 10,
        },
        max_ongoing_requests=MAX_ONGOING_REQUESTS,
        max_queued_requests=config.limits.queue,
        graceful_shutdown_timeout_s=config.limits.seconds,
        max_surge_percent=100,
    )
    return deployment.bind(config, _variables())


def _variables() -> dict[str, str]:
    limits = {name: it for name, it in os.environ.items() if name.startswith("BACKMODEL_MAX_")}
    return store_variables() | limits
