"""The ingress's way to the replicas, with a time-out, retries and a bounded queue."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ray.exceptions import RayActorError
from ray.serve.exceptions import BackPressureError, DeploymentUnavailableError
from ray.serve.handle import DeploymentHandle

from backmodel.errors import RegistryError
from backmodel.registry import Registry
from serving.api.limits import enforce
from serving.api.merging import Merger
from serving.config import ServerConfig
from serving.messages import Answer, Job, Status
from serving.refusals import Refusal

# Replicas edit no task, so any call is safe to repeat. The bound is for a job that is itself
# what kills its replicas.
_ATTEMPTS = 3
_SURVEY_SECONDS = 10
_FIRST_SURVEY_SECONDS = 2


class Dispatcher:
    def __init__(self, config: ServerConfig, handles: Mapping[str, DeploymentHandle[Any]]) -> None:
        self.config = config
        self.limits = config.limits
        self._handles = handles
        self._mergers = {name: Merger(partial(self._classify, name)) for name in handles}
        self._started: set[str] = set()  # the deployments that have had a replica

    async def classify(self, deployment: str, job: Job) -> Answer:
        """Have one of a deployment's replicas answer `job`, or raise a `Refusal`."""
        enforce(self.limits, job)
        if job.is_brief:
            return await self._mergers[deployment].classify(job)
        return await self._classify(deployment, job)

    async def call(self, deployment: str, method: str, *args: object) -> Any:
        """What a method of one of a deployment's replicas returns, unless that is a `Refusal`."""
        try:
            async with asyncio.timeout(self.limits.seconds):
                await self._require_model(deployment)
                return await self._ask(deployment, method, args)
        except TimeoutError:
            problem = (
                f"There was no answer within the `seconds` limit of {self.limits.seconds:g}. "
                "Try again, with fewer texts."
            )
            raise Refusal("timeout", problem) from None
        except BackPressureError:
            problem = (
                f"{self.limits.queue} requests are waiting, the `queue` limit. Try again soon."
            )
            raise Refusal("overloaded", problem, retry_after=1) from None
        except DeploymentUnavailableError:
            raise _no_replica(deployment) from None

    async def survey(self) -> list[Status]:
        """The state of every live replica. Raises unless each deployment has one."""
        surveys = await asyncio.gather(*map(self._survey, self._handles))
        return [status for statuses in surveys for status in statuses]

    async def _classify(self, deployment: str, job: Job) -> Answer:
        answer: Answer = await self.call(deployment, "classify", job)
        return answer

    async def _require_model(self, deployment: str) -> None:
        """Replicas do not start until their model is in the registry. If it is not, say so."""
        if deployment in self._started or await self._statuses(deployment, _FIRST_SURVEY_SECONDS):
            return
        if (config := self.config).model.startswith("models:/"):
            try:
                await asyncio.to_thread(
                    Registry(config.home, config.tracking_uri).resolve, config.model
                )
            except RegistryError as error:
                raise Refusal("unavailable", str(error), retry_after=5) from None

    async def _ask(self, deployment: str, method: str, args: Sequence[object]) -> Any:
        for _ in range(_ATTEMPTS):
            response = getattr(self._handles[deployment], method).remote(*args)
            try:
                outcome = await response
            except RayActorError:
                continue
            except asyncio.CancelledError:
                response.cancel()
                raise
            if isinstance(outcome, Refusal):
                raise outcome
            return outcome
        raise _no_replica(deployment)

    async def _survey(self, deployment: str) -> list[Status]:
        await self._require_model(deployment)
        if statuses := await self._statuses(deployment, _SURVEY_SECONDS):
            return statuses
        raise _no_replica(deployment)

    async def _statuses(self, deployment: str, seconds: float) -> list[Status]:
        try:
            replies = await (
                self._handles[deployment]
                .broadcast("status")
                .results_async(timeout_s=seconds, return_exceptions=True)
            )
        except (TimeoutError, DeploymentUnavailableError):
            replies = []
        if statuses := [reply for reply in replies if isinstance(reply, Status)]:
            self._started.add(deployment)
        return statuses


def _no_replica(deployment: str) -> Refusal:
    problem = f"No {deployment} replica is running. Try again soon; `serve status` says why."
    return Refusal("unavailable", problem, retry_after=5)
