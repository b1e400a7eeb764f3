"""MLflow's failures, as errors that name a cause and a remedy and hold no password."""

import os
import re
import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from backmodel.errors import RegistryError
from backmodel.urls import without_secrets

EXISTS = ("RESOURCE_ALREADY_EXISTS",)
MISSING = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")  # The second is for an alias.

_MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # MLflow would take four minutes to report a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}


class NoSuchModelError(RegistryError):
    """The registry answered, and has no such name, version or alias."""


@contextmanager
def using_mlflow(uri: str, failure: str = "Cannot use") -> Iterator[None]:
    """Configure MLflow before its import, and turn its failures into a RegistryError."""
    for variable, value in _MLFLOW_DEFAULTS.items():
        os.environ.setdefault(variable, value)
    try:
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError
    except ImportError:
        raise RegistryError(
            "The registry needs MLflow. Install it, or load a checkpoint folder instead."
        ) from None
    try:
        yield
    except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError, ImportError) as error:
        shown = without_secrets(uri)
        problem = _with_remedy(_first_cause(error), shown)
        # Not `from error`: a traceback would print MLflow's words, which have the address whole.
        raise RegistryError(f"{failure} the MLflow store at {shown}: {problem}") from None


@contextmanager
def ignoring(codes: tuple[str, ...]) -> Iterator[None]:
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code not in codes:
            raise


def _first_cause(error: BaseException) -> str:
    """The error that began it: "Connection refused", not the four that were wrapped round it."""
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    line = str(error).partition("\n")[0].rstrip(".")
    return re.sub(r"\w+://\S+", lambda address: without_secrets(address[0]), line)


def _with_remedy(cause: str, uri: str) -> str:
    """MLflow gives all of these one type and one code, so only their words tell them apart."""
    if "out-of-date database schema" in cause:
        return (
            "another version of MLflow wrote it. If that was older, back the store up and run "
            f"`mlflow db upgrade {shlex.quote(uri)}`. If it was newer, upgrade MLflow."
        )
    if re.search("No space left|disk is full|quota exceeded", cause):
        return f"{cause}. Make room, and run the command again."
    if re.search(r"not a database|disk image is malformed|table \w+ already exists", cause):
        return f"{cause}. Restore it from a backup."
    if re.search("readonly database|Read-only file system|Permission denied", cause):
        return f"{cause}. Check that this user can write to it."
    if "No module named 'psycopg" in cause:
        return 'PostgreSQL needs a driver. In backmodel\'s folder, run: pip install ".[cluster]"'
    if "No such artifact" in cause or "No such file" in cause:
        return f"{cause}. Its files are missing: a home moves with its `artifacts` folder."
    return f"{cause}. Check that it is up, or name another with --tracking-uri."
