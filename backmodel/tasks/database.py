"""Transactions on SQLite or PostgreSQL, in tables that have been brought to today's format."""

import json
import os
import sqlite3
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy import exc

from backmodel.errors import BackmodelWarning, SettingsError
from backmodel.home import resolve_home
from backmodel.tasks.errors import StoreError
from backmodel.tasks.schema import FORMAT, FORMAT_TABLE
from backmodel.urls import escaped, without_secrets

T = TypeVar("T")

URI_VARIABLE = "BACKMODEL_TASKS_URI"
LOCK_SECONDS = 20
SILENT_SECONDS = 60  # after which PostgreSQL ends a writer's transaction
CHUNK = 500  # values in one statement

_LIBPQ = {
    "client_encoding": "utf8",
    # libpq would otherwise wait many minutes for a host that has gone silent.
    "connect_timeout": 3,
    "keepalives_idle": 10,
    "tcp_user_timeout": 15_000,
}
_UNTRANSLATABLE_CHARACTER = "22P05"  # PostgreSQL's code
# SQLite shuts readers out from the moment that a writer's changes leave memory for the file.
_UNWRITTEN_KIB = 512 * 1024


def locate(uri: str | None, home: str | Path | None) -> sa.URL:
    """`uri`, else BACKMODEL_TASKS_URI, else `tasks.db` in the home. A file's path is absolute."""
    if not (uri := uri or os.environ.get(URI_VARIABLE)):
        return sa.URL.create("sqlite", database=str(resolve_home(home) / "tasks.db"))
    try:
        url = sa.make_url(uri if uri.startswith("sqlite:") else escaped(uri))
    except (exc.ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(database=str(Path(url.database or "").expanduser().absolute()))
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg2"):
        return url.set(drivername="postgresql+psycopg2")
    raise SettingsError(
        f"--tasks-uri, --to or {URI_VARIABLE} names no database that can keep tasks. Write "
        "postgresql://USER@HOST:PORT/DATABASE or sqlite:///FILE."
    )


class Database:
    """It connects when it is first used. Threads may share it."""

    def __init__(self, url: sa.URL) -> None:
        self._file = Path(url.database or "") if url.drivername == "sqlite" else None
        self.name = str(self._file or without_secrets(str(url.set(drivername="postgresql"))))
        self._engine = _engine(url, self._file)
        self._is_migrated = False

    @property
    def is_blank(self) -> bool:
        """Whether nothing was ever stored, so that a reader need not make a file to learn that."""
        return not self._is_migrated and self._file is not None and not self._file.exists()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent view."""
        with self._connect() as db:
            if self._file:
                db.exec_driver_sql("BEGIN")
            yield db if self._file else db.execution_options(isolation_level="REPEATABLE READ")

    @contextmanager
    def writing(self, subject: str) -> Iterator[sa.Connection]:
        """A transaction that is on disk when the block ends. Writers of one subject take turns."""
        with self._connect() as db:
            self.lock(db, subject)
            yield db
            db.commit()

    def lock(self, db: sa.Connection, subject: str) -> None:
        """Hold `subject` until the transaction ends. SQLite has one lock for everything."""
        if not self._file:
            db.exec_driver_sql(
                f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s';"
                f"SET LOCAL idle_in_transaction_session_timeout = '{SILENT_SECONDS}s';"
                f"SET LOCAL tcp_user_timeout = '{SILENT_SECONDS}s'"  # for one that stops reading
            )
            key = zlib.crc32(f"backmodel {subject}".encode(errors="replace"))
            db.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))
        elif not db.connection.in_transaction:
            db.exec_driver_sql(f"PRAGMA cache_spill = -{_UNWRITTEN_KIB}")
            db.exec_driver_sql("BEGIN IMMEDIATE")

    def compact(self) -> None:
        """Rewrite a SQLite file. Deleted rows are overwritten, but moving rows leaves copies.

        What was deleted stays deleted if this fails, so that is only a warning.
        """
        if not self._file:
            return
        with self._connect() as db:
            try:
                db.exec_driver_sql("VACUUM")
            except exc.OperationalError as error:
                warnings.warn(
                    f"{self.name} could not be rewritten ({error.orig}), so its unused parts may "
                    "still have deleted bytes. That takes free room of twice its size. The next "
                    "`backmodel task erase` tries again, even if it finds nothing to erase.",
                    BackmodelWarning,
                    stacklevel=2,
                )

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        try:
            if not self._is_migrated:
                self._migrate()
            with self._engine.connect() as db, ExitStack() as cursors:
                if self._file:  # One left half read, in a traceback, would keep SQLite's lock.
                    sa.event.listen(
                        db, "before_cursor_execute", lambda _, it, *__: cursors.callback(it.close)
                    )
                yield db
        except (exc.DBAPIError, exc.TimeoutError, OSError) as error:
            if isinstance(error, exc.IntegrityError):
                raise
            original = getattr(error, "orig", error)
            if getattr(original, "pgcode", None) == _UNTRANSLATABLE_CHARACTER:
                raise StoreError(
                    f"The task store at {self.name} cannot hold some of these characters, because "
                    "its database is not in UTF-8. Use one made with `createdb --encoding UTF8`."
                ) from None
            cause = str(original).partition("\n")[0].rstrip(".")
            raise StoreError(
                f"The task store at {self.name} cannot be used: {cause}. Check that it is there, "
                "and has room, and try again."
            ) from None

    def _migrate(self) -> None:
        """In one transaction, so that an interruption leaves the format that was there."""
        if self._file and not self._file.exists():
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.touch()
        with self._engine.connect() as db:
            found = _format_of(db)
            if found > int(FORMAT):
                raise StoreError(
                    f"The task store at {self.name} has format {found}, and this release reads up "
                    f"to {FORMAT}. Upgrade backmodel."
                )
            if found < int(FORMAT):
                from alembic import command, config

                self.lock(db, "the format")
                scripts = config.Config(attributes={"connection": db})
                scripts.set_main_option("script_location", f"{__package__}:migrations")
                command.upgrade(scripts, FORMAT)
                db.commit()
        self._is_migrated = True


def chunks(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, CHUNK)):
        yield chunk


def insert(db: sa.Connection, table: sa.Table, rows: Iterable[dict[str, Any]]) -> None:
    for chunk in chunks(rows):
        db.execute(table.insert(), chunk)


def _format_of(db: sa.Connection) -> int:
    if not sa.inspect(db).has_table(FORMAT_TABLE):
        return 0
    return int(db.exec_driver_sql(f"SELECT version_num FROM {FORMAT_TABLE}").scalar() or 0)


def _engine(url: sa.URL, file: Path | None) -> sa.Engine:
    # No error may quote a statement's values, which are users' texts.
    create = partial(
        sa.create_engine,
        url,
        hide_parameters=True,
        json_serializer=partial(json.dumps, ensure_ascii=False),
    )
    if file:
        # With no pool, a file that is restored from a backup is the one that is read.
        return create(creator=partial(_open, file), poolclass=sa.NullPool)
    try:
        defaults = {key: value for key, value in _LIBPQ.items() if key not in url.query}
        # A writer must see what was committed while it waited for its lock, whatever the default.
        return create(pool_pre_ping=True, connect_args=defaults, isolation_level="READ COMMITTED")
    except ImportError:
        raise SettingsError(
            'PostgreSQL needs a driver. In backmodel\'s folder, run: pip install ".[cluster]"'
        ) from None


def _open(file: Path) -> sqlite3.Connection:
    """`mode=rw` makes a file that has gone an error, and not a store with no tasks."""
    db = sqlite3.connect(f"{file.as_uri()}?mode=rw", LOCK_SECONDS, isolation_level=None, uri=True)
    # A commit is the journal's removal, and only EXTRA waits until that is on disk.
    db.executescript("PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON; PRAGMA synchronous=EXTRA")
    return db
