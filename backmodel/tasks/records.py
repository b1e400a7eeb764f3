"""A stored task: how it is addressed, and what a revision of it holds."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self, get_args

from backmodel.phrases import listed
from backmodel.records import NO_LABEL, Example, Label, Text
from backmodel.tasks.errors import NoSuchTaskError

PREFIX = "task:"

Kind = Literal["examples", "tests", "unlabelled"]
KINDS: tuple[Kind, ...] = get_args(Kind)
NOUNS = {"examples": "example", "tests": "test", "unlabelled": "unlabelled text"}


def is_name(name: str) -> bool:
    """Whether a task could have it. Hindi and Thai write vowels as marks, which are not `\\w`."""
    letters = "".join("_" if unicodedata.category(it)[0] == "M" else it for it in name[:65])
    return bool(re.fullmatch(r"\w[\w.-]{0,63}", letters))


class Address(NamedTuple):
    """`NAME`, for a task's newest revision, `NAME@REVISION` or `NAME@TAG`."""

    name: str
    revision: int | str | None = None

    @classmethod
    def of(cls, written: str) -> Self:
        name, at, revision = written.partition("@")
        if re.fullmatch(r"[0-9]{1,18}", revision):
            return cls(name, int(revision))
        return cls(name, revision if at else None)


class TaskHead(NamedTuple):
    """A task as it is now.

    What was read from it stays true for as long as its `epoch` is the same. Erasing a text starts a
    new one, as does deleting the task and making another of that name.
    """

    id: int
    name: str
    epoch: str
    revision: int
    labels: int
    examples: int
    tests: int
    unlabelled: int
    tags: Mapping[str, int]

    def resolve(self, revision: int | str | None) -> int:
        """The number that an address's `revision` stands for now."""
        if revision is None:
            return self.revision
        if isinstance(revision, int):
            if 1 <= revision <= self.revision:
                return revision
            problem = f"revision {revision}. Give one from 1 to {self.revision}."
        elif revision in self.tags:
            return self.tags[revision]
        else:
            its = f"It has {listed(sorted(self.tags))}, and " if self.tags else ""
            problem = f"tag {revision[:80]!r}. {its}`backmodel task tag` makes one."
        raise NoSuchTaskError(f"Task {self.name!r} has no {problem}")

    def summary(self) -> dict[str, Any]:
        return {key: it for key, it in self._asdict().items() if key not in ("id", "epoch")}


@dataclass(frozen=True)
class Content:
    """One revision. An example or a test is here once for each label, or once with `NO_LABEL`.

    Attributes:
        taught: The teacher of each example that no person labelled.
        settings: Its `model`, and its defaults for the options, where it has them.
        sizes: How many texts it has of each kind.
        names: Each label's name by its key, which it keeps when it is renamed or merged.
        unlabelled_by_id: From these, the next revision's are read as a difference.
    """

    head: TaskHead
    revision: int
    labels: Sequence[Label]
    examples: Sequence[Example]
    tests: Sequence[Example]
    taught: Mapping[Text, str]
    settings: Mapping[str, Any]
    sizes: Mapping[str, int]
    names: Mapping[int, str]
    unlabelled_by_id: Mapping[int, Text] = field(repr=False)

    @property
    def address(self) -> str:
        """As a source of data, which no later edit or move of a tag changes."""
        return f"{PREFIX}{self.head.name}@{self.revision}"

    @property
    def unlabelled(self) -> list[Text]:
        return list(self.unlabelled_by_id.values())

    def examples_by(self, teacher: str | None) -> list[Example]:
        """With None, people's."""
        return [it for it in self.examples if self.taught.get(it.text) == teacher]

    def rows(self, kind: Kind) -> Sequence[Example]:
        if kind == "unlabelled":
            return [Example(text, NO_LABEL) for text in self.unlabelled_by_id.values()]
        return self.tests if kind == "tests" else self.examples
