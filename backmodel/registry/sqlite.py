"""An MLflow store in a SQLite file: it appears whole, and its paths follow it when it is moved."""

import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from filelock import FileLock

ARTIFACTS = "artifacts"

_PREFIX = "sqlite:///"
_BUSY_SECONDS = 60
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
# A home's folder of artifacts, and then perhaps a run's or a logged model's own.
_IN_A_HOME = re.compile(
    rf"file://(?P<root>.*?/{ARTIFACTS})(?P<rest>/(models/m-)?[0-9a-f]{{32}}/artifacts(/.*)?)?"
)


def uri_of(database: Path) -> str:
    return _PREFIX + str(database).replace("%", "%25").replace("?", "%3F")


def database_of(uri: str) -> Path | None:
    """The file of a SQLite store. Other stores have none."""
    if not uri.startswith(_PREFIX):
        return None
    from sqlalchemy import make_url

    return Path(make_url(uri).database or "")


def anchored(uri: str) -> str:
    """Make a SQLite path absolute, because the UI, jobs and replicas run in other folders."""
    path = uri.removeprefix(_PREFIX)
    return uri if path == uri else f"{_PREFIX}{Path(path).absolute()}"


def create(database: Path) -> None:
    """Make the store, unless it is there.

    MLflow's migrations take seconds, and survive neither an interruption nor a second process. So
    they run on a draft, which one transaction then copies into place.
    """
    from mlflow import MlflowClient

    if not _is_blank(database):
        return
    with FileLock(f"{database}.lock"), tempfile.TemporaryDirectory(prefix="backmodel-") as scratch:
        if _is_blank(database):
            draft = Path(scratch, "draft.db")
            MlflowClient(uri_of(draft), uri_of(draft)).search_registered_models(max_results=1)
            with _connect(draft) as source, _connect(database) as target:
                source.backup(target)


def relocate(database: Path, *, is_home: bool) -> None:
    """Point the store's absolute paths at the `artifacts` folder beside it.

    A store that is not known to be a home's is changed only if its files have come with it. A
    path whose files have stayed behind is kept.
    """
    here = database.parent.resolve() / ARTIFACTS
    with _connect(database) as store, store:
        links = list(_links_elsewhere(store, here))
        if not (is_home or any(link.rest and link.exists_in(here) for link in links)):
            return
        for link in links:
            if link.belongs_in(here):
                store.execute(
                    f"UPDATE {link.table} SET {link.column} = ? WHERE rowid = ?",
                    (here.as_uri() + link.rest, link.row),
                )


class _Link(NamedTuple):
    """A cell that holds the path of `rest`, under the folder of artifacts `root`."""

    table: str
    column: str
    row: int
    root: Path
    rest: str

    def exists_in(self, root: Path) -> bool:
        # Unlike `Path.exists`, this does not raise at another user's folder.
        return os.path.exists(f"{root}{unquote(self.rest)}")  # noqa: PTH110

    def belongs_in(self, root: Path) -> bool:
        """An experiment, or a run with no files yet, names the place for files to come."""
        if self.table == "experiments" or self.exists_in(root):
            return True
        return self.table == "runs" and not self.exists_in(self.root)


def _links_elsewhere(store: sqlite3.Connection, here: Path) -> Iterator[_Link]:
    for table, column in _PATH_COLUMNS:
        for row, uri in store.execute(f"SELECT rowid, {column} FROM {table}"):
            if (
                parts := _IN_A_HOME.fullmatch(uri or "")
            ) and f"file://{parts['root']}" != here.as_uri():
                yield _Link(table, column, row, Path(unquote(parts["root"])), parts["rest"] or "")


def _is_blank(database: Path) -> bool:
    """A copy into place that was interrupted leaves a file with no tables."""
    if not database.exists():
        return True
    with _connect(database) as store:
        return not store.execute("SELECT 1 FROM sqlite_master").fetchone()


def _connect(database: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(database, _BUSY_SECONDS))
