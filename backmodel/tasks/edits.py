"""What a writer asks of the store."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from backmodel.phrases import tidy
from backmodel.records import NO_LABEL, Example, Label, Text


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
