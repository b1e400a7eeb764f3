"""What an edit did, as the store answers and as a task's history keeps it."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from backmodel.phrases import counted, listed
from backmodel.tasks.records import KINDS, NOUNS, Kind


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
