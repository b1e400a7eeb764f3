"""A server's settings: the `args` of a Serve config, and the flags of `backmodel serve`."""

import os
from pathlib import Path
from typing import Self

from pydantic import Field

from backmodel.config import CHAMPION, Device, Validated
from backmodel.errors import SettingsError
from backmodel.home import resolve_home
from backmodel.registry import Registry
from backmodel.tasks.database import URI_VARIABLE, locate

DEFAULT_GPUS = 0.25  # So one card holds four replicas.


class Limits(Validated):
    """What one request may ask for, how many requests may wait, and what a replica may hold."""

    body_bytes: int = Field(8 * 2**20, ge=1)
    texts: int = Field(1_024, ge=1)
    labels: int = Field(1_000, ge=1)
    examples: int = Field(5_000, ge=1)
    characters: int = Field(100_000, ge=1, description="In a text, example or description")
    # An answer repeats every name for every text, and `explain` adds matrices to each.
    name_characters: int = Field(256, ge=1, description="In a label's name")
    explained_texts: int = Field(32, ge=1, description="In a request with `explain`")
    reviewed_texts: int = Field(10_000, ge=1, description="In a review")
    seconds: float = Field(60, gt=0, description="The time-out")
    queue: int = Field(256, ge=1, description="Requests that may wait in a replica")
    task_bytes: int = Field(2**30, ge=1, description="Of the named tasks that a replica holds")
    task_models: int = Field(3, ge=1, description="That a replica holds besides the server's own")


class ServerConfig(Validated):
    model: str = CHAMPION
    exact: bool = False
    device: Device = "auto"
    home: Path | None = None
    tracking_uri: str | None = Field(None, repr=False)
    poll_seconds: float = Field(2, gt=0)

    tasks_uri: str | None = Field(None, repr=False)
    keep_unsure: int = Field(0, ge=0, description="Texts for each stored task")

    tasks: dict[str, str] = Field(default_factory=dict, description="From a name to its file")
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
    encoding: str | None = None
    header: bool = True
    tag_separator: str | None = None
    clean: bool = False

    min_replicas: int = Field(1, ge=1)
    max_replicas: int = Field(1, ge=1)
    # At four replicas, this still leaves a sweep one of two cores.
    cpus_per_replica: float = Field(0.25, ge=0)
    gpus_per_replica: float = Field(0, ge=0)

    limits: Limits = Limits()
    allow_anonymous: bool = False

    @property
    def most_replicas(self) -> int:
        return max(self.min_replicas, self.max_replicas)

    @property
    def reserved_gpus(self) -> float:
        return self.gpus_per_replica or DEFAULT_GPUS * (self.device == "cuda")

    @property
    def replica_device(self) -> Device:
        """Ray does not hide GPUs from a replica that reserved none, so torch is not asked."""
        return "cuda" if self.reserved_gpus and self.device != "cpu" else "cpu"

    def anchored(self) -> Self:
        """The same settings for a replica, which has another folder and another environment."""
        store = self.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
        tasks = self.tasks_uri or os.environ.get(URI_VARIABLE)
        return self.replace(
            {
                "model": _anchor(self.model),
                "tasks": {name: _anchor(source) for name, source in self.tasks.items()},
                "home": resolve_home(self.home),
                "tracking_uri": store and Registry(self.home, store).tracking_uri,
                "tasks_uri": tasks and locate(tasks, self.home).render_as_string(False),
            }
        )


def parse_pairs(flag: str, form: str, pairs: list[str] | None) -> dict[str, str]:
    """Turn the values of a repeated `flag`, each in the `form` NAME=VALUE, into a mapping."""
    values: dict[str, str] = {}
    for pair in pairs or ():
        name, _, value = pair.partition("=")
        if not name or not value:
            raise SettingsError(f"{flag} {pair}: write {flag} {form}.")
        if name in values:
            raise SettingsError(f"{flag} names {name!r} twice. Keep one of them.")
        values[name] = value
    return values


def _anchor(source: str) -> str:
    """Links stay unresolved, since moving one is a usual way to replace a file."""
    path = Path(source).expanduser()
    return str(path.absolute()) if path.exists() else source
