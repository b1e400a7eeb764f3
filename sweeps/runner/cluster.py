"""What a trial needs from the cluster, and whether the cluster can give it."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from backmodel.config import Device
from backmodel.data.io.location import Location
from backmodel.model import devices
from infra.ray_compat import share_value, shared_value
from sweeps.errors import SweepError

Result = TypeVar("Result")

DEFAULT_GPUS = 0.5
DEFAULT_WAIT_MINUTES = 5
# More at once would leave TPE little to learn from, and each takes gigabytes on long texts.
CPU_TRIALS_PER_NODE = 4
_ACTIVITY = "a sweep is running trials"


@dataclass(frozen=True)
class ResourceRequest:
    """The flags about resources. None leaves the choice to the sweep."""

    cpus: float | None = None
    gpus: float | None = None
    concurrency: int | None = None
    wait_minutes: float | None = None
    device: Device = "auto"

    def __post_init__(self) -> None:
        if self.device == "cuda" and self.gpus == 0:
            raise SweepError(
                "--device cuda needs a share of a GPU. Raise --gpus-per-trial above 0."
            )
        for flag, amount in (("--cpus-per-trial", self.cpus), ("--gpus-per-trial", self.gpus)):
            if amount and not (0.01 <= amount < 1 or (amount > 0 and amount % 1 == 0)):
                raise SweepError(f"{flag} {amount:g}: give a fraction of one, or a whole number.")
        for flag, amount in (
            ("--cpus-per-trial", self.cpus),
            ("--concurrency", self.concurrency),
            ("--wait-minutes", self.wait_minutes),
        ):
            if amount is not None and not amount > 0:
                raise SweepError(f"{flag} {amount:g}: give a number above 0.")


@dataclass(frozen=True)
class Resources:
    """What each trial reserves. `may_grow` is false for a private Ray, which has no autoscaler.

    Ray does not hide GPUs from a worker that reserved none, so `device` is never left to torch.
    """

    cpus: float
    gpus: float
    concurrency: int | None
    wait_minutes: float
    may_grow: bool
    device: Device = "cpu"

    @classmethod
    def choose(cls, request: ResourceRequest, *, may_grow: bool) -> "Resources":
        """Fill in `request`. Raises if no node could hold a trial and none is to be waited for."""
        nodes = _capacities()
        has_gpus = any(gpus for _, gpus in nodes)
        wants_gpus = has_gpus if request.device == "auto" else request.device == "cuda"
        gpus = DEFAULT_GPUS * wants_gpus if request.gpus is None else request.gpus
        device: Device = "cuda" if gpus and request.device != "cpu" else "cpu"
        smallest = min((cpus for cpus, _ in nodes if cpus), default=1)
        cpus = request.cpus or (1 if gpus else max(1, smallest // CPU_TRIALS_PER_NODE))
        wait = request.wait_minutes or DEFAULT_WAIT_MINUTES
        resources = cls(cpus, gpus, request.concurrency, wait, may_grow, device)
        if not resources.slots() and not (may_grow and request.wait_minutes):
            largest = "{:g} CPU and {:g} GPU".format(*max(nodes, key=lambda node: node[::-1]))
            raise SweepError(
                f"A trial needs {resources}, and the largest node has {largest}. Lower "
                "--cpus-per-trial or --gpus-per-trial, or, if an autoscaler can add a larger "
                "node, allow it time with --wait-minutes."
            )
        return resources

    def __str__(self) -> str:
        return f"{self.cpus:g} CPU" + (f" and {self.gpus:g} GPU" if self.gpus else "")

    def slots(self) -> int:
        """How many trials can run at once on the nodes that are alive."""
        slots = sum(self._slots_on(cpus, gpus) for cpus, gpus in _capacities())
        return min(slots, self.concurrency or slots)

    def demand(self) -> int:
        """How many trials to have in flight. Those with no slot are what an autoscaler sees."""
        slots = self.slots()
        demand = slots + max(1, slots // 2) * self.may_grow
        return max(1, min(demand, self.concurrency or demand))

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call `function` on a GPU, if trials use them. Otherwise here, which saves a start."""
        if not self.gpus:
            return _on("cpu", function, *arguments)
        return self.spread(function, [arguments])[0]

    def spread(
        self, function: Callable[..., Result], calls: Sequence[Sequence[Any]]
    ) -> list[Result]:
        """Make each call as a Ray task with a trial's resources, as many at once as trials."""
        if not ray.is_initialized():
            return [_on("cpu", function, *arguments) for arguments in calls]
        task = ray.remote(num_cpus=self.cpus, num_gpus=self.gpus)(_on)
        started: list[Any] = []
        for arguments in calls:
            if self.concurrency and len(started) >= self.concurrency:
                ray.wait(started, num_returns=len(started) - self.concurrency + 1)
            started.append(task.remote(self.device, function, *arguments))
        return list(ray.get(started))

    def _slots_on(self, cpus: float, gpus: float) -> int:
        by_cpu = int(cpus / self.cpus)
        if not self.gpus:
            return by_cpu
        # A trial's fraction cannot be spread over two GPUs.
        by_gpu = gpus * int(1 / self.gpus) if self.gpus < 1 else gpus // self.gpus
        return min(by_cpu, int(by_gpu))


def require_shared(folder: Location) -> None:
    """Raise unless every other node that could run a trial sees what is written to `folder`."""
    here = ray.get_runtime_context().get_node_id()
    others = [node for node in _alive() if node["NodeID"] != here and node["Resources"].get("CPU")]
    if not others:
        return
    token = uuid.uuid4().hex
    folder.write("probe", token)
    look = ray.remote(num_cpus=0)(_holds)
    pinned = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in others]
    answers = [look.options(scheduling_strategy=pin).remote(folder, token) for pin in pinned]
    for node, answer in zip(others, answers, strict=True):
        try:
            sees = ray.get(answer)
        except (ray.exceptions.TaskUnschedulableError, ray.exceptions.NodeDiedError):
            continue  # It has left the cluster since it was listed.
        if not sees:
            raise SweepError(
                f"The node {node['NodeManagerHostname']} cannot see {folder}, where trials keep "
                "their checkpoints. Give --storage a volume that every node mounts at the same "
                "path, or an s3:// address that every node has the keys to."
            )


class Activity:
    """Lets the sweeps on one cluster see that another has trials running, which will end."""

    def __init__(self) -> None:
        self._seen = shared_value(_ACTIVITY)

    def announce(self) -> None:
        self._seen = uuid.uuid4().bytes
        share_value(_ACTIVITY, self._seen)

    def is_another_busy(self) -> bool:
        """Since this was last asked."""
        earlier, self._seen = self._seen, shared_value(_ACTIVITY)
        return self._seen != earlier


def _on(device: Device, function: Callable[..., Result], *arguments: Any) -> Result:
    with devices.using(device, "This worker reserved a GPU"):
        return function(*arguments)


def _holds(folder: Location, token: str) -> bool:
    try:
        return folder.read("probe") == token.encode()
    except (OSError, ValueError):
        return False


def _alive() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def _capacities() -> list[tuple[float, float]]:
    return [(n["Resources"].get("CPU", 0), n["Resources"].get("GPU", 0)) for n in _alive()]
