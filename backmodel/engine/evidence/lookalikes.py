"""Labels whose names differ only by a number or by the order of their words.

To an encoder "Pixel 7" is nearly "Pixel 8", and "A to B" nearly "B to A". Whatever else an example
says then outweighs the one word that matters.
"""

import re
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from backmodel.engine.backbone import Backbone
from backmodel.engine.evidence import Change, Columns, Evidence, Queries
from backmodel.engine.evidence.ngrams import MAX_CHARACTERS
from backmodel.engine.names import as_words
from backmodel.engine.supports import Supports

LONG_NUMBER = 3  # digits, from which a number means something without the word beside it

_WORD = re.compile(r"\d+|[^\W\d_]+")


class Lookalikes(Evidence):
    """-1 for a label when the text has more of the name of one of its look-alikes."""

    def __init__(
        self, backbone: Backbone, supports: Supports, change: Change[Any] | None = None
    ) -> None:
        alike = defaultdict(list)
        for way in np.flatnonzero(supports.named).tolist():
            words = _WORD.findall(as_words(supports.labels[way]))
            alike[tuple(sorted("0" if it.isdigit() else it for it in words))].append((way, words))
        self._groups = np.arange(len(supports.labels))  # each by its first class
        self._ways: dict[tuple[str, ...], list[int]] = {}
        for group in (group for group in alike.values() if len(group) > 1):
            for way, words in group:
                self._groups[way] = group[0][0]
                for phrase in _phrases(words):
                    self._ways.setdefault(phrase, []).append(way)

    def __call__(self, queries: Queries) -> Columns:
        if not self._ways:
            return {}
        found = np.zeros((len(queries.texts), len(self._groups)), np.float32)
        for row, text in enumerate(queries.texts):
            words = _WORD.findall(text.text[:MAX_CHARACTERS].lower())
            for phrase in self._ways.keys() & _phrases(words):
                found[row, self._ways[phrase]] += 1
        most = np.zeros_like(found)
        np.maximum.at(most.T, self._groups, found.T)
        return {"lookalike": np.sign(found - most[:, self._groups])}


def _phrases(words: list[str]) -> set[tuple[str, ...]]:
    return {*pairwise(words), *((it,) for it in words if it.isdigit() and len(it) >= LONG_NUMBER)}
