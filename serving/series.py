"""Metric series. Users name the tasks, labels and models that tag them, so any name must do."""

import string
from collections.abc import Callable
from typing import Generic, TypeVar
from urllib.parse import quote

from serving.log import log_failure

T = TypeVar("T")

MAX_TASKS = 100
MAX_LABELS = 2_000  # of all tasks together
REST = "(rest)"  # the tag that stands for all others


class Series(Generic[T]):
    """The first `most` values that a process meets get a series of their own."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._admitted: set[T] = set()

    def admits(self, value: T) -> bool:
        if len(self._admitted) < self._most:
            self._admitted.add(value)
        return value in self._admitted


def record(update: Callable[[float, dict[str, str]], None], value: float, **tags: str) -> None:
    """Call a metric's `inc`, `set` or `observe`. Whatever goes wrong there fails no request.

    Ray takes only ASCII in a tag, so other characters are percent-encoded.
    """
    try:
        update(value, {key: quote(it, safe=f"{string.punctuation} ") for key, it in tags.items()})
    except Exception as error:
        log_failure("Counting", error)
