"""How much a file or a stored task may hold. A small file can unpack to more than any memory."""

import os
from dataclasses import dataclass

from backmodel.errors import DataError, SettingsError


class LimitError(DataError):
    """A file or a task is past one of the limits."""


@dataclass(frozen=True)
class Limit:
    """The environment `variable` sets it in `unit`s, each of which is `scale` of `value`'s."""

    variable: str
    default: int
    unit: str
    scale: int = 1
    remedy: str = "Make it smaller"

    @property
    def value(self) -> int:
        given = os.environ.get(self.variable) or str(self.default)
        if not (given.isdecimal() and 0 < len(given.lstrip("0")) <= 12):
            raise SettingsError(
                f"{self.variable} is {given!r}. Give a whole number of {self.unit} from 1, "
                f"such as {self.default}."
            )
        return int(given) * self.scale

    def error(self, subject: str) -> LimitError:
        """`subject` starts the sentence, as in "a.csv has"."""
        return LimitError(
            f"{subject} more than {self.value // self.scale:,} {self.unit}. {self.remedy}, or "
            f"raise {self.variable} if there is memory for it."
        )


MAX_FILE = Limit("BACKMODEL_MAX_FILE_MB", 1000, "MB", 10**6)
MAX_LINE = Limit("BACKMODEL_MAX_LINE_MB", 32, "MB", 10**6)
MAX_ROWS = Limit("BACKMODEL_MAX_ROWS", 5_000_000, "rows")
MAX_COLUMNS = Limit("BACKMODEL_MAX_COLUMNS", 20_000, "columns")
MAX_JSON_DEPTH = 100  # Python's own stack allows little more, so it cannot be raised.

_RESTART = "Export it, delete it and import it to start a new history"
MAX_TASKS = Limit("BACKMODEL_MAX_TASKS", 1_000, "tasks", remedy="Delete one")
MAX_TASK_LABELS = Limit("BACKMODEL_MAX_TASK_LABELS", 5_000, "labels", remedy="Merge some")
MAX_TASK_EXAMPLES = Limit("BACKMODEL_MAX_TASK_EXAMPLES", 300_000, "examples", remedy="Remove some")
MAX_TASK_TESTS = Limit("BACKMODEL_MAX_TASK_TESTS", 20_000, "tests", remedy="Remove some")
MAX_TASK_UNLABELLED = Limit(
    "BACKMODEL_MAX_TASK_UNLABELLED", 300_000, "unlabelled texts", remedy="Take a sample"
)
MAX_TASK_CHARACTERS = Limit("BACKMODEL_MAX_TASK_CHARACTERS", 100_000, "characters")
MAX_REVISIONS = Limit("BACKMODEL_MAX_REVISIONS", 1_000_000, "revisions", remedy=_RESTART)
MAX_HISTORY = Limit("BACKMODEL_MAX_HISTORY", 5_000_000, "past and present rows", 1, _RESTART)
MAX_NAME = 256  # characters in a stored label's name
MAX_TAGS = 100  # of a task
MAX_NOTE = 1_000
