"""The server's log, which outlives its processes and holds no request's text."""

import logging
import traceback
from contextlib import suppress
from logging.handlers import WatchedFileHandler
from pathlib import Path

from backmodel.home import resolve_home

FILE = "logs/serve.log"  # in the home folder

# By this name, its records also reach Serve's own log of the replica.
logger = logging.getLogger("ray.serve.backmodel")


def open_log(home: Path | None) -> None:
    """Append this process's records to FILE, unless the home cannot be written to."""
    path = resolve_home(home) / FILE
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        handler = WatchedFileHandler(path, encoding="utf-8", errors="backslashreplace")
        handler.setFormatter(logging.Formatter("%(asctime)s [%(process)d] %(message)s"))
        logger.handlers = [handler]


def log_failure(subject: str, error: BaseException) -> str:
    """Log a bug's traceback, and give a sentence that says where it is.

    The error's own message is left out, since it may quote a user's text.
    """
    summary = f"{subject} failed with {type(error).__name__}"
    logger.error("%s:\n%s", summary, "".join(traceback.format_tb(error.__traceback__)))
    place = f"{FILE} in the server's home folder" if logger.handlers else "Ray's log of the replica"
    return f"{summary}. The traceback is in {place}."
