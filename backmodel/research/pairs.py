"""Drawing texts with labels that apply to them, and with labels that do not."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backmodel.data.corpus import Corpus
from backmodel.errors import DataError
from backmodel.records import Text


class Pair(NamedTuple):
    """A row, its label, and a label that its text does not have."""

    row: int
    related: str
    unrelated: str


class PairSampler:
    """Pairs among `classes`. A text with several tags has a row for each.

    Related and unrelated labels are both drawn evenly, so a label alone gives nothing away.
    """

    def __init__(self, corpus: Corpus, classes: Sequence[str]) -> None:
        self._texts, self._classes = corpus.texts, list(classes)
        self._tags: defaultdict[Text, set[str]] = defaultdict(set)
        for label in classes:
            for row in corpus.rows_by_label[label]:
                self._tags[corpus.texts[row]].add(label)
        rows = {c: [r for r in corpus.rows_by_label[c] if self._lacks_one(r)] for c in classes}
        self._rows = [(label, usable) for label, usable in rows.items() if usable]
        if not self._rows:
            raise DataError("Every text has every label, so no pair is unrelated. Add other rows.")

    def draw(self, count: int, rng: np.random.Generator) -> list[Pair]:
        pairs = []
        for index in rng.integers(len(self._rows), size=count):
            label, rows = self._rows[index]
            row, other = rows[rng.integers(len(rows))], label
            while other in self._tags[self._texts[row]]:
                other = self._classes[rng.integers(len(self._classes))]
            pairs.append(Pair(row, label, other))
        return pairs

    def _lacks_one(self, row: int) -> bool:
        return len(self._tags[self._texts[row]]) < len(self._classes)
