"""What a teacher is asked, and what it answers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from backmodel.errors import BackmodelError
from backmodel.records import Example, Label, Text


class TeacherError(BackmodelError):
    """A teacher cannot be reached, or cannot answer."""


class Question(NamedTuple):
    """What goes with every text: the labels to choose from, and a few of people's examples.

    One of the labels is a catch-all, by which a teacher says that no other fits.
    """

    labels: Sequence[Label]
    examples: Sequence[Example]


class Reply(NamedTuple):
    """`label` is as the teacher wrote it, or None if it refused or could not be understood."""

    text: Text
    label: str | None
    tokens: int = 0


class Teacher(Protocol):
    def ask(self, question: Question, texts: Sequence[Text], keep: Callable[[Reply], None]) -> None:
        """Give `keep` each reply as it comes, from any thread, and all of them before raising."""
