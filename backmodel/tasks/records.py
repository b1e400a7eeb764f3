"""What goes into the store of tasks, and what comes out."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Self

from backmodel.phrases import counted, listed, tidy
from backmodel.records import Example, Label, Text

PREFIX = "task:"


def is_name(name: str) -> bool:
    """Whether a task could have it. Hindi and Thai write vowels as marks, which are not `\\w`."""
    letters = "".join("_" if unicodedata.category(it)[0] == "M" else it for it in name[:65])
    return bool(re.fullmatch(r"\w[\w.-]{0,63}", letters))


class Address(NamedTuple):
    """`NAME`, for a task's newest revision, or `NAME@REVISION`."""

    name: str
    revision: int | None = None

    @classmethod
    def of(cls, written: str) -> Self:
        parts = re.fullmatch(r"(.*)@([0-9]{1,18})", written)
        return cls(parts[1], int(parts[2])) if parts else cls(written)


class Head(NamedTuple):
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

    def summary(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("name", "revision", "labels", "examples")}


@dataclass(frozen=True)
class Content:
    """One revision. An example with several labels is here once for each."""

    head: Head
    revision: int
    labels: Sequence[Label]
    examples: Sequence[Example]


@dataclass(frozen=True)
class Edit:
    """Its parts are applied in this order. Each of `labels` has a name, and any fields to set."""

    rename: Mapping[str, str] = field(default_factory=dict)
    remove_labels: Sequence[str] = ()
    labels: Sequence[Mapping[str, Any]] = ()
    remove: Sequence[Text] = ()
    add: Sequence[Example] = ()

    def reused_names(self) -> list[str]:
        """The names that it takes from one label and gives to another, which a repeat renames."""
        renamed = {tidy(old): tidy(new) for old, new in self.rename.items()}
        taken = {old for old, new in renamed.items() if old != new}
        given = [
            *renamed.values(),
            *(it["name"] for it in self.labels),
            *(it for _, it in self.add),
        ]
        return sorted(taken.intersection(map(tidy, given)))


class Terms(NamedTuple):
    """What goes with an edit.

    Attributes:
        if_revision: Refuse the edit unless the task is at this revision. 0 is "there is no task".
        request: If an edit was already made with this, it is not made again.
    """

    note: str | None = None
    if_revision: int | None = None
    request: str | None = None


@dataclass(frozen=True)
class Changes:
    """How a revision differs from the one before. The numbers are of examples."""

    added: int = 0
    corrected: int = 0
    removed: int = 0
    erased: int = 0
    redacted: int = 0  # notes, descriptions and former names that words were erased from
    added_labels: list[str] = field(default_factory=list)
    described_labels: list[str] = field(default_factory=list)
    removed_labels: list[str] = field(default_factory=list)
    renamed_labels: dict[str, str] = field(default_factory=dict)
    restored: int | None = None  # the revision that was rolled back to

    def __str__(self) -> str:
        parts = [f"rolled back to revision {self.restored}"] if self.restored else []
        for verb in ("added", "corrected", "removed", "erased"):
            if number := getattr(self, verb):
                parts.append(f"{verb} {counted(number, 'text' if verb == 'erased' else 'example')}")
        if self.redacted:
            parts.append(f"erased words in {counted(self.redacted, 'place')} in notes and labels")
        for verb in ("added", "described", "removed"):
            if names := getattr(self, f"{verb}_labels"):
                parts.append(f"{verb} the label{'s' * (len(names) > 1)} {listed(names, 3)}")
        if renamed := self.renamed_labels:
            parts.append(f"renamed {listed([*renamed], 3)} to {listed([*renamed.values()], 3)}")
        return "; ".join(parts) or "no change"


@dataclass(frozen=True)
class Revision:
    """An entry in a task's history. `labels` and `examples` are how many it had afterwards."""

    revision: int
    time: datetime
    note: str | None
    changes: Changes
    summary: str  # `changes` in words
    labels: int
    examples: int


class Edited(NamedTuple):
    """The revision that holds an edit. If the edit changed nothing, no new one was made."""

    name: str
    revision: int
    changes: Changes


class Remains(NamedTuple):
    """Where erased words still are: in the names of the task's `labels`, and in other `tasks`."""

    labels: list[str]
    tasks: list[str]


def digest(value: object) -> bytes:
    return hashlib.sha256(json.dumps(value).encode()).digest()[:16]


def identity(text: Text) -> bytes:
    """The same for a text in a request and for that text as a file's reader gives it."""
    if text.head is None:
        text = Text(tidy(re.sub(r"\r\n?", "\n", text.text)))
    return digest(text)


def to_json(text: Text) -> Any:
    return text.text if text.head is None else list(text)


def from_json(value: Any) -> Text:
    if isinstance(value, str):
        return Text(value)
    text, head, tail = value
    return Text(text, tuple(head), tuple(tail))
