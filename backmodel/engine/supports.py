"""A task's examples and labels, as the encoded texts that support each class."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from backmodel.cancellation import cancellable
from backmodel.engine.arrays import Flags, Floats, Indices, owners, runs, starts_of
from backmodel.engine.backbone import Facts, by_hash
from backmodel.engine.encoder import Encoding
from backmodel.engine.names import Kind, label_texts
from backmodel.engine.unlabelled import Unlabelled
from backmodel.phrases import plain
from backmodel.records import NO_LABEL, Example, Label, Text


class Support(NamedTuple):
    """An example, or a text that stands for a label. `given` is the text before cleaning."""

    text: Text
    kind: Kind
    labels: tuple[str, ...]  # sorted. An example may have several, or none.
    given: Text
    is_taught: bool = False  # A teacher labelled it, and no person.


class Outvoted(NamedTuple):
    """A label that a text has less than half as often as its commonest. It is not learned."""

    text: Text
    label: str
    winner: str
    share: float  # of the winner, between the two


def vote(examples: Iterable[Example]) -> tuple[dict[Text, tuple[str, ...]], list[Outvoted]]:
    """Each text's labels. A repeated row is no more evidence, unless its copies disagree. A copy
    may differ in case and spacing."""
    copies = defaultdict(list)
    for example in examples:
        copies[copy_key(example.text)].append(example)
    labels: dict[Text, tuple[str, ...]] = {}
    outvoted = []
    for rows in copies.values():
        if len(rows) > 1:
            counts = Counter(sorted(label for _, label in rows))
            [(winner, most)] = counts.most_common(1)
            odd = {row for row in rows if 2 * counts[row.label] < most}
            outvoted += [Outvoted(*it, winner, most / (most + counts[it.label])) for it in odd]
            rows = sorted(set(rows) - odd, key=lambda row: row.label)
        for text, label in rows:
            labels[text] = labels.get(text, ()) + (label,) * (label != NO_LABEL)
    return labels, sorted(outvoted, key=repr)


def copy_key(text: Text) -> tuple[object, ...]:
    return plain(text.text), text.head, text.tail


def list_supports(
    facts: Facts,
    examples: Mapping[Text, tuple[str, ...]],
    labels: Sequence[Label],
    taught: Collection[Text],
    clean: Callable[[Text], Text] | None,
) -> list[Support]:
    """Names first, and then examples by their hash: nothing depends on the order they came in."""
    used = {label for own in examples.values() for label in own}
    names = [
        Support(text, kind, (label.name,), text)
        for label in cancellable(labels if facts.reads_names else ())
        for text, kind in label_texts(
            label, has_examples=label.name in used, prompts=facts.reads_prompts
        )
    ]
    items = [
        Support(clean(text) if clean else text, Kind.EXAMPLE, own, text, text in taught)
        for text, own in cancellable(examples.items())
    ]
    return names + sorted(items, key=lambda it: (*by_hash(it.text), it.labels, it.given.text))


class Supports:
    """Encoded supports, with the arrays that the kinds of evidence share.

    Attributes:
        labels: Those that have a support. A class, or way, is a place in this list.
        vectors: [S, ·]. The first `width` columns are the pooled vector.
        rows, ways: Every pair of a support and one of its classes, in the supports' order.
        shots: [C], each class's number of examples.
    """

    def __init__(
        self,
        items: Sequence[Support],
        encodings: Sequence[Encoding],
        unlabelled: Unlabelled | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        self.items, self.encodings, self.unlabelled = items, encodings, unlabelled
        every = [label for item in items for label in item.labels]
        self.labels = sorted(set(every)) if labels is None else labels
        places = {label: way for way, label in enumerate(self.labels)}
        self.ways: Indices = np.array([places[label] for label in every], np.int64)
        self.label_counts: Indices = np.array([len(item.labels) for item in items], np.int64)
        self.rows, self._firsts = owners(self.label_counts), starts_of(self.label_counts)
        self.kinds: Indices = np.array([item.kind for item in items], np.int64)
        self.taught: Flags = np.array([item.is_taught for item in items], np.bool_)
        is_example = self.kinds[self.rows] == Kind.EXAMPLE
        self.shots: Indices = np.bincount(self.ways[is_example], minlength=len(self.labels))
        self.named: Flags = np.bincount(self.ways[~is_example], minlength=len(self.labels)) > 0
        self.vectors: Floats = np.array([each.vector for each in encodings], np.float32)
        self.width: int = encodings[0].pooled.shape[1] if encodings else 0

    def __len__(self) -> int:
        return len(self.kinds)

    @property
    def pooled(self) -> Floats:
        return self.vectors[:, : self.width]

    def pairs_of(self, rows: Indices) -> tuple[Indices, Indices]:
        """Every class of these supports: the support's place in `rows`, and the class."""
        counts = self.label_counts[rows]
        return owners(counts), self.ways[runs(self._firsts[rows], counts)]

    def by_class(self) -> tuple[Indices, Indices]:
        """The supports of one class after another, and how many each class has."""
        sizes = np.bincount(self.ways, minlength=len(self.labels))
        return self.rows[self.ways.argsort(kind="stable")], sizes

    def take(self, rows: Sequence[int] | Indices) -> "Supports":
        """Some of the supports. The classes keep their numbers."""
        pairs = [(self.items[row], self.encodings[row]) for row in np.asarray(rows).tolist()]
        items, encodings = [it for it, _ in pairs], [it for _, it in pairs]
        return Supports(items, encodings, self.unlabelled, self.labels)

    def without(self, other: "Supports") -> "Supports":
        """The supports that `other` lacks."""
        theirs = set(other.items)
        return self.take([row for row, item in enumerate(self.items) if item not in theirs])
