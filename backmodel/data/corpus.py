"""Labelled texts in memory, whatever they were read from."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from backmodel.records import Example, Label, Text


@dataclass(frozen=True)
class Corpus:
    """One text and one label a row.

    Attributes:
        descriptions: What a label means, for the labels whose source says so.
        given_splits: `train`, `val` or `test`, for the labels whose source divides its classes.
        origins: The first source that each label came from.
        partitions: The part that each row is in, where a source divides its rows. It is an
            empty string for a row in no part, and None when no row is in one.
        described: The labels that a file beside the source says anything of, with rows or not.
        is_task: Whether all that are `described` are classes, as a stored task's labels are.
        without_label: Texts that belong to no class. They are not rows, so nothing trains on them.
        unlabelled: Texts of the kind that will be classified.
        warnings: What a user should know about these rows, one sentence or two each.
    """

    texts: Sequence[Text] = field(repr=False)
    labels: Sequence[str] = field(repr=False)
    descriptions: Mapping[str, str] = field(default_factory=dict, repr=False)
    given_splits: Mapping[str, str] = field(default_factory=dict, repr=False)
    origins: Mapping[str, str] = field(default_factory=dict, repr=False)
    partitions: Sequence[str] | None = field(default=None, repr=False)
    warnings: tuple[str, ...] = ()
    described: Mapping[str, Label] = field(default_factory=dict, repr=False)
    is_task: bool = False
    wants_cleaning: bool = False  # as a stored task's settings say
    is_cleaned: bool = False
    without_label: Sequence[Text] = field(default=(), repr=False)
    unlabelled: Sequence[Text] = field(default=(), repr=False)

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def rows_by_label(self) -> Mapping[str, list[int]]:
        """The rows of each class, with labels in sorted order."""
        rows: dict[str, list[int]] = {label: [] for label in sorted(set(self.labels))}
        for row, label in enumerate(self.labels):
            rows[label].append(row)
        return rows

    @cached_property
    def labels_of(self) -> Mapping[Text, list[str]]:
        """Each text's labels. A text with several is one row for each."""
        labels: dict[Text, list[str]] = {}
        for text, label in dict.fromkeys(zip(self.texts, self.labels, strict=True)):
            labels.setdefault(text, []).append(label)
        return labels

    @cached_property
    def has_entities(self) -> bool:
        return any(text.head is not None for text in self.texts)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the rows, descriptions and given splits. A file's name is not in it."""
        content = [self.texts, self.labels, dict(self.descriptions), dict(self.given_splits)]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]

    def take(self, rows: Sequence[int]) -> "Corpus":
        texts, labels = [self.texts[row] for row in rows], [self.labels[row] for row in rows]
        partitions = self.partitions and [self.partitions[row] for row in rows]
        return replace(self, texts=texts, labels=labels, partitions=partitions)

    def examples(self) -> list[Example]:
        return list(map(Example, self.texts, self.labels))

    def task_labels(self) -> list[Label]:
        """The classes as a task takes them: those with rows, and any catch-all without."""
        empty = [name for name, label in self.described.items() if label.catch_all or self.is_task]
        return [
            self.described.get(name) or Label(name, self.descriptions.get(name))
            for name in dict.fromkeys([*self.rows_by_label, *empty])
        ]
