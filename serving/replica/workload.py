"""How fast a replica is, and whether it has time for a job."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from backmodel.errors import CheckpointError
from backmodel.records import Text
from serving.refusals import Refusal

if TYPE_CHECKING:
    from backmodel import Classifier

# A job that is expected to take less than this goes ahead of the longer ones.
QUICK_SECONDS = 0.25
# Estimates are rough and cores are shared, so only this much of the time-out is promised.
_USABLE_SHARE = 0.75
_TEXT_BYTES = 16  # what a text costs besides its words
_TOKEN_BYTES = 5  # in English


class Pace(NamedTuple):
    """How long a model takes for each byte of a text, and the most bytes of one that it reads."""

    byte_seconds: float
    max_bytes: int

    def seconds(self, texts: Iterable[Text]) -> float:
        sizes = (len(text.text[: self.max_bytes].encode(errors="replace")) for text in texts)
        return self.byte_seconds * sum(_TEXT_BYTES + min(size, self.max_bytes) for size in sizes)


def try_model(classifier: "Classifier") -> Pace:
    """Time a new model on a made-up task. Raises if it does not give usable scores.

    This is processor time: a neighbour that is busy now should not get requests refused later.
    """
    texts = [f"Text {index} asks when the order of last week will be here." for index in range(24)]
    if "episodic" in classifier.modes:  # Two classes are the fewest that any model takes.
        task = classifier.prepare((text, f"label {n % 2}") for n, text in enumerate(texts[:8]))
    else:
        task = classifier.prepare(labels=texts[:8])
    if not all(map(math.isfinite, task.classify(texts[:1], multi_label=True)[0].scores.values())):
        raise CheckpointError("The model gives scores that are not numbers. Train it again.")
    settings, started = classifier.describe()["settings"], time.thread_time()
    for text in texts[8:]:  # One at a time, which keeps the work on this thread.
        task.classify([text])
    seconds = time.thread_time() - started
    pace = Pace(1, _TOKEN_BYTES * settings["max_tokens"] * settings["max_windows"])
    return pace._replace(byte_seconds=seconds / pace.seconds(map(Text, texts[8:])))


class Backlog:
    """The seconds of work that a replica has accepted. This bounds its memory too."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._seconds = 0.0

    @contextmanager
    def admit(self, preparing: float, classifying: float) -> Iterator[None]:
        """Hold room for a job of so many seconds, or refuse it if it could not finish in time."""
        seconds, room = preparing + classifying, self._timeout * _USABLE_SHARE
        if seconds > room:
            problem = (
                f"this would take about {seconds:,.1f} s, too long for the `seconds` limit of "
                f"{self._timeout:g}. Send fewer texts, or put the examples in a named task."
            )
            raise Refusal("too_much_work", problem, "body" if preparing > classifying else "texts")
        if seconds > QUICK_SECONDS and (excess := self._seconds + seconds - room) > 0:
            problem = "The server is busy with other large requests. Try again soon."
            raise Refusal("overloaded", problem, retry_after=math.ceil(excess))
        self._seconds += seconds
        try:
            yield
        finally:
            self._seconds -= seconds
