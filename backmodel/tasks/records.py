"""What goes into the store of tasks, and what comes out."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self, get_args

from backmodel.phrases import counted, listed, tidy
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


@dataclass(frozen=True)
class Edit:
    """Labels are renamed, removed and described, then texts are removed, and then added.

    A text has one role, and is added only if that does not lower it. From the highest, they are
    a test, a person's example, a teacher's example and an unlabelled text.

    Attributes:
        labels: Each has a name, and any fields to set.
        remove_teacher: The examples that it labelled become unlabelled texts again.
        teacher: Who labelled `add`, if no person did.
        settings: None takes one away, as it does one of the `tags`.
        replace: Kinds of rows, "labels" or "settings", of which only what is given is to be left.
            Of the examples, that concerns only those of the same `teacher`.
    """

    rename: Mapping[str, str] = field(default_factory=dict)
    remove_labels: Sequence[str] = ()
    labels: Sequence[Mapping[str, Any]] = ()
    remove: Sequence[Text] = ()
    add: Sequence[Example] = ()
    teacher: str | None = None
    remove_teacher: str | None = None
    remove_tests: Sequence[Text] = ()
    add_tests: Sequence[Example] = ()
    remove_unlabelled: Sequence[Text] = ()
    add_unlabelled: Sequence[Text] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    tags: Mapping[str, int | None] = field(default_factory=dict)
    replace: Collection[str] = ()

    @classmethod
    def replacing(cls, examples: Sequence[Example], labels: Sequence[Label]) -> Self:
        """One that leaves these as people's only examples, and as the only labels."""
        plain = {tidy(name): Label(name) for _, name in examples if name != NO_LABEL}
        whole = plain | {tidy(label.name): label for label in labels}
        described = [label._asdict() for label in whole.values()]
        return cls(labels=described, add=examples, replace=("examples", "labels"))

    def given_names(self) -> set[str]:
        """The names that labels are to have."""
        given = [*self.rename.values(), *(it["name"] for it in self.labels)]
        given += {name for _, name in (*self.add, *self.add_tests)} - {NO_LABEL}
        return set(map(tidy, given))

    def reused_names(self) -> list[str]:
        """The names that it takes from one label and gives to another, which a repeat renames."""
        taken = {tidy(old) for old, new in self.rename.items() if tidy(old) != tidy(new)}
        return sorted(taken & self.given_names())


class EditTerms(NamedTuple):
    """What goes with an edit.

    Attributes:
        if_revision: Refuse the edit unless the task is at this revision. 0 is "there is no task".
        request: If an edit was already made with this, it is not made again.
        seen_revision: Refuse the edit if any text, label or setting that it touches has changed
            since this revision.
        seen_tags: Refuse the edit if a tag that it moves is not where these have it.
        dry_run: Say what the edit would change, and leave the task at its revision.
    """

    note: str | None = None
    if_revision: int | None = None
    request: str | None = None
    seen_revision: int | None = None
    seen_tags: Mapping[str, int] | None = None
    dry_run: bool = False


@dataclass(frozen=True)
class Changes:
    """How a revision differs from the one before. The first three count examples."""

    added: int = 0
    corrected: int = 0
    removed: int = 0
    erased: int = 0
    redacted: int = 0  # notes, descriptions and former names that words were erased from
    added_labels: list[str] = field(default_factory=list)
    described_labels: list[str] = field(default_factory=list)
    removed_labels: list[str] = field(default_factory=list)
    renamed_labels: dict[str, str] = field(default_factory=dict)
    merged_labels: dict[str, str] = field(default_factory=dict)  # each with the one it went into
    unmerged_labels: dict[str, str] = field(default_factory=dict)  # and the one it came back out of
    left_labels: list[str] = field(default_factory=list)  # those that corrected examples lost
    joined_labels: list[str] = field(default_factory=list)  # and those that they got
    restored: int | None = None  # the revision that was rolled back to
    added_tests: int = 0
    corrected_tests: int = 0
    removed_tests: int = 0
    added_unlabelled: int = 0
    removed_unlabelled: int = 0  # not those that were labelled
    skipped: int = 0  # texts that were not added, because they have a higher role
    teacher: str | None = None  # whose examples were added or removed
    settings: dict[str, Any] = field(default_factory=dict)
    tags: dict[str, int | None] = field(default_factory=dict)

    @staticmethod
    def counter(verb: str, kind: Kind) -> str:
        """The field that counts such changes."""
        return verb if kind == "examples" else f"{verb}_{kind}"

    def __str__(self) -> str:
        parts = [f"rolled back to revision {self.restored}"] if self.restored else []
        for kind in KINDS:
            by = f" from {self.teacher}" if self.teacher and kind == "examples" else ""
            for verb in ("added", "corrected", "removed"):
                if number := getattr(self, self.counter(verb, kind), 0):
                    way = self._way() if (verb, kind) == ("corrected", "examples") else ""
                    parts.append(f"{verb} {counted(number, NOUNS[kind])}{by}{way}")
        if self.erased:
            parts.append(f"erased {counted(self.erased, 'text')}")
        if self.redacted:
            parts.append(f"erased words in {counted(self.redacted, 'place')} in notes and labels")
        for verb in ("added", "described", "removed"):
            if names := getattr(self, f"{verb}_labels"):
                parts.append(f"{verb} the label{'s' * (len(names) > 1)} {listed(names, 3)}")
        for verb, link in (("renamed", "to"), ("merged", "into"), ("unmerged", "from")):
            if pairs := getattr(self, f"{verb}_labels"):
                parts.append(f"{verb} {listed([*pairs], 3)} {link} {listed([*pairs.values()], 3)}")
        parts += [
            f"unset {key}" if it is None else f"set {key}={json.dumps(it, ensure_ascii=False)}"
            for key, it in self.settings.items()
        ]
        parts += [
            f"removed the tag {tag!r}" if it is None else f"tagged revision {it} as {tag!r}"
            for tag, it in self.tags.items()
        ]
        if self.skipped:
            parts.append(f"skipped {counted(self.skipped, 'text')} kept as tests or examples")
        return "; ".join(parts) or "no change"

    def _way(self) -> str:
        ends = {"out of": self.left_labels, "into": self.joined_labels}
        return "".join(f" {link} {listed(names, 3)}" for link, names in ends.items() if names)


@dataclass(frozen=True)
class Revision:
    """An entry in a task's history. The sizes are those that it had afterwards."""

    revision: int
    time: datetime
    note: str | None
    changes: Changes
    summary: str  # `changes` in words
    labels: int
    examples: int
    tests: int
    unlabelled: int


@dataclass(frozen=True)
class TagMove:
    """The other kind of entry. It makes no revision. With no `revision`, the tag was removed."""

    tag: str
    revision: int | None
    time: datetime
    note: str | None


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
