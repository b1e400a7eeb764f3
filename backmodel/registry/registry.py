"""Versions of models, and which of them is the champion."""

import hashlib
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from backmodel.atomic import replacing
from backmodel.errors import RegistryError
from backmodel.home import resolve_home
from backmodel.registry import addresses, sqlite
from backmodel.registry.failures import (
    EXISTS,
    MISSING,
    NoSuchModelError,
    ignoring,
    using_mlflow,
)
from backmodel.registry.packaging import CHECKPOINT
from backmodel.registry.uploading import uploaded
from backmodel.urls import without_secrets

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import model_registry

CHAMPION_ALIAS = "champion"

_NAME = r"\w[\w .-]*"
_NUMBER = "[0-9]{1,9}"
_ADDRESS = re.compile(
    rf"models:/(?P<name>{_NAME})(@(?P<alias>[\w-]+)|/(?P<version>{_NUMBER})|/(?i:latest))"
)


@dataclass(frozen=True)
class ModelVersion:
    """A registered checkpoint. Its files, at `source`, never change."""

    name: str
    version: str
    tags: Mapping[str, str]
    run_id: str | None
    source: str

    @property
    def address(self) -> str:
        return f"models:/{self.name}/{self.version}"


class Registry:
    """The store at `tracking_uri`, else `MLFLOW_TRACKING_URI`, else the one in the home folder.

    As in MLflow, versions and aliases are kept apart from it if `MLFLOW_REGISTRY_URI` is set.
    Every method raises RegistryError when a store cannot be reached.
    """

    def __init__(self, home: str | Path | None = None, tracking_uri: str | None = None) -> None:
        self.home = resolve_home(home)
        self._database = self.home / "mlflow.db"
        self._embedded_uri = sqlite.uri_of(self._database)
        self.tracking_uri = addresses.usable(
            tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or self._embedded_uri
        )
        self.registry_uri = addresses.usable(
            os.environ.get("MLFLOW_REGISTRY_URI") or addresses.default_registry(self.tracking_uri)
        )
        self.embedded = self.tracking_uri == self._embedded_uri

    @cached_property
    def client(self) -> "MlflowClient":
        """MLflow's own client. Asking for it creates a SQLite store, or follows its move."""
        for uri in dict.fromkeys([self.tracking_uri, self.registry_uri]):
            with using_mlflow(uri):
                from mlflow import MlflowClient
                from sqlalchemy import NullPool, create_engine

                if database := sqlite.database_of(uri):
                    sqlite.create(database)
                    MlflowClient(uri, uri)  # It refuses another version's tables.
                    sqlite.relocate(database, is_home=uri == self._embedded_uri)
                elif _is_database(uri):  # MLflow would take 100 s to report one that is down.
                    create_engine(uri, poolclass=NullPool).connect().close()
        with using_mlflow(self.tracking_uri):
            return MlflowClient(self.tracking_uri, self.registry_uri)

    def experiment(self, name: str) -> str:
        """Return the id of the experiment called `name`, which is created if need be."""
        # A server chooses where artifacts go. A bare database would put them in ./mlruns.
        bare = _is_database(self.tracking_uri)
        location = (self.home / sqlite.ARTIFACTS).as_uri() if bare else None
        with using_mlflow(self.tracking_uri):
            if self.client.get_experiment_by_name(name) is None:
                with ignoring(EXISTS):
                    self.client.create_experiment(name, location)
            experiment = self.client.get_experiment_by_name(name)
            assert experiment is not None
            if experiment.lifecycle_stage == "deleted":  # MLflow keeps its name taken.
                self.client.restore_experiment(experiment.experiment_id)
            return str(experiment.experiment_id)

    def register(
        self, checkpoint: str | Path, name: str, run_id: str, tags: Mapping[str, Any] | None = None
    ) -> str:
        """Log `checkpoint` on a run as a pyfunc model, and return its new version of `name`."""
        _check_name(name)
        with (
            using_mlflow(self.tracking_uri),
            uploaded(Path(checkpoint), self.client, run_id, self.home) as source,
            using_mlflow(self.registry_uri),
        ):
            with ignoring(EXISTS):
                self.client.create_registered_model(name)
            created = self.client.create_model_version(name, source, run_id, dict(tags or {}))
            return str(created.version)

    def promote(self, name: str, version: str | int) -> None:
        """Make `version` the champion. It may be older than the present one."""
        _check_name(name)
        if not re.fullmatch(_NUMBER, str(version)):
            raise RegistryError(f"{version!r} is not a version. Give a number, such as 3.")
        chosen = self.resolve(f"models:/{name}/{version}")
        with using_mlflow(self.registry_uri):
            self.client.set_registered_model_alias(name, CHAMPION_ALIAS, chosen.version)

    def note(self, name: str, version: str, sentence: str) -> None:
        """Add to a version's description."""
        with using_mlflow(self.registry_uri):
            before = self.client.get_model_version(name, str(int(version))).description
            both = f"{before or ''}\n\n{sentence}".strip()
            self.client.update_model_version(name, str(int(version)), both)

    def champion(self, name: str) -> ModelVersion | None:
        _check_name(name)
        with suppress(NoSuchModelError):
            return self.resolve(f"models:/{name}@{CHAMPION_ALIAS}")
        return None

    def resolve(self, address: str) -> ModelVersion:
        """Find the version that `address` names now. It reads no files, so it can be polled."""
        if not (parts := _ADDRESS.fullmatch(address)):
            raise RegistryError(
                f"{address!r} is not an address like models:/back@champion, models:/back/3 or "
                "models:/back/latest."
            )
        name, alias, version = parts.group("name", "alias", "version")
        if self.registry_uri == self._embedded_uri and not self._database.exists():
            raise self._no_such(address, name, latest=None)
        with using_mlflow(self.registry_uri):
            with ignoring(MISSING):
                if alias:
                    return _version(self.client.get_model_version_by_alias(name, alias))
                if number := version or self._latest(name):
                    return _version(self.client.get_model_version(name, str(number)))
            raise self._no_such(address, name, self._latest(name))

    def fetch(self, model: ModelVersion) -> Path:
        """Return a local checkpoint folder. Remote files are downloaded once, into the home."""
        source = f"{model.source}/{CHECKPOINT}"
        key = hashlib.sha256(f"{self.tracking_uri} {source}".encode()).hexdigest()[:16]
        cached = self.home / "models" / key
        with using_mlflow(self.tracking_uri, f"Cannot fetch {model.address} from"):
            if source.startswith(("file:", "/")):
                return self._download(source, None)
            with FileLock(cached.parent.with_suffix(".lock")):
                if not cached.exists():
                    # Downloads take turns, so any draft here is from one that was killed.
                    for abandoned in cached.parent.glob(".*/"):
                        shutil.rmtree(abandoned, ignore_errors=True)
                    with replacing(cached) as draft:
                        self._download(source, str(draft.with_name("download"))).rename(draft)
        return cached

    def _download(self, source: str, folder: str | None) -> Path:
        """With no `folder`, local files are left where they are."""
        from mlflow.artifacts import download_artifacts

        return Path(
            download_artifacts(
                source,
                dst_path=folder,
                tracking_uri=self.tracking_uri,
                registry_uri=self.registry_uri,
            )
        )

    def _latest(self, name: str) -> int | None:
        """Unity Catalog has no `latest_versions`, and cannot sort a search."""
        search = partial(self.client.search_model_versions, f"name = '{name}'")
        with ignoring(MISSING):
            pages = [search()]
            while pages[-1].token:
                pages.append(search(page_token=pages[-1].token))
            return max((int(it.version) for page in pages for it in page), default=None)
        return None

    def _no_such(self, address: str, name: str, latest: int | None) -> NoSuchModelError:
        flag = "" if name == "back" else f" --name {name!r}"
        remedy = (
            f"Make one with `backmodel sweep --data FILE{flag}`, or use --model base, which needs "
            "no training."
        )
        if latest is not None:
            remedy = f"`backmodel promote {latest}{flag}` makes the latest version the champion."
        store = without_secrets(self.registry_uri)
        return NoSuchModelError(f"There is no {address} in {store}. {remedy}")


def _version(found: "model_registry.ModelVersion") -> ModelVersion:
    source = str(found.source)
    return ModelVersion(found.name, str(found.version), dict(found.tags), found.run_id, source)


def _is_database(uri: str) -> bool:
    return "sql" in uri.partition(":")[0]


def _check_name(name: str) -> None:
    if not re.fullmatch(_NAME, name):
        raise RegistryError(f"--name {name!r}: use letters, digits, spaces, '.', '-' and '_'.")
