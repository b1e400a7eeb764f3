"""Notice that something outside the server has changed, and act on it once."""

from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

from backmodel.data.io.files import File
from serving.log import logger

# A failure may pass, as when a download is cut off, but loading is too dear to try at every poll.
_RETRY_SECONDS = 60


class _Failure(NamedTuple):
    stamp: object
    problem: str
    retry_at: float


class Watch:
    """Calls `adopt(stamp)` when `look()` gives a new stamp.

    `problem` says why `subject` is out of date, for as long as either call fails.
    """

    def __init__(
        self, subject: str, look: Callable[[], object], adopt: Callable[[object], None]
    ) -> None:
        self.problem: str | None = None
        self._subject = subject
        self._look = look
        self._adopt = adopt
        self._seen: object = None
        self._adopted: object = None
        self._failure: _Failure | None = None

    def start(self) -> None:
        """Adopt what is there now, and let any failure be raised."""
        self._seen = stamp = self._look()
        self._adopt(stamp)
        self._adopted = stamp

    def poll(self) -> None:
        try:
            problem = self._catch_up(self._look())
        except Exception as error:
            problem = f"{self._subject} cannot be checked: {error}"
        if problem and problem != self.problem:
            logger.warning(problem)
        self.problem = problem

    def _catch_up(self, stamp: object) -> str | None:
        previous, self._seen = self._seen, stamp
        if stamp == self._adopted:
            return None
        if stamp != previous:  # Half of a file that is still being written may well parse.
            return self.problem
        failure = self._failure
        if failure and failure.stamp == stamp and monotonic() < failure.retry_at:
            return failure.problem
        try:
            self._adopt(stamp)
        except Exception as error:
            change = f"is now {stamp}" if isinstance(stamp, str) else "has changed"
            problem = f"{self._subject} {change}, but cannot be loaded: {error}"
            self._failure = _Failure(stamp, problem, monotonic() + _RETRY_SECONDS)
            return problem
        self._adopted, self._failure = stamp, None
        return None


def file_stamp(source: str) -> object:
    """A value that changes when the file or folder at `source` does, and is empty if none is."""
    return File.at(source).location.files()
