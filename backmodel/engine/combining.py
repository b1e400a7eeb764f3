"""All the kinds of evidence for one set of supports, and the weight of each.

Ridge regression and n-grams undersell a class with few examples, and would drown a new label among
old ones. So a column's weight depends on the class. `head` then adjusts it to the task.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backmodel.engine import constants
from backmodel.engine.arrays import Doubles, Floats, Indices
from backmodel.engine.backbone import Backbone
from backmodel.engine.encoder import Encoding
from backmodel.engine.evidence import Change, Columns, Evidence, Matching, Queries
from backmodel.engine.evidence.attention import Attention
from backmodel.engine.evidence.guesses import Guesses
from backmodel.engine.evidence.lookalikes import Lookalikes
from backmodel.engine.evidence.neighbours import Index
from backmodel.engine.evidence.ngrams import Ngrams
from backmodel.engine.evidence.prototypes import Prototypes
from backmodel.engine.evidence.ridge import Ridge
from backmodel.engine.supports import Supports
from backmodel.records import Text

KINDS = Prototypes, Attention, Ridge, Ngrams, Lookalikes, Guesses
FROM_VECTORS = {"prototype", "relatedness", "nearest", "attention", "ridge"}
FROM_VECTORS |= {"guessed", "guessed_evenly", "guessed_nearby"}


class Terms(NamedTuple):
    weighted: Floats  # [K, Q, C]. Their sum is the logit of each class, against the others.
    fits: Floats  # [Q, C]: the logit that a text fits a class at all
    overlap: Floats  # [Q]: the most of its n-grams that one class knows
    names: Sequence[str]  # [K]

    @classmethod
    def joined(cls, parts: Sequence["Terms"]) -> "Terms":
        if len(parts) == 1:
            return parts[0]
        weighted, fits, overlap, (names, *_) = zip(*parts, strict=True)
        joined = np.concatenate(weighted, 1)
        return cls(joined, np.concatenate(fits), np.concatenate(overlap), names)


class Sizes(NamedTuple):
    """[C] each. A class with far fewer examples than is usual is taken to be new, not rare."""

    contexts: Doubles  # [6, C]: what the weights depend on
    newness: Doubles  # from 0 to 1
    frequency: Doubles  # the logarithm of how common it is, against a typical class

    @property
    def few(self) -> float:
        """From 1 with no examples, towards 0 as a typical class gets many."""
        return float(self.contexts[1, 0])

    def of_unlabelled(self, texts: int) -> Doubles:
        """[2]: what their weights depend on. They say less if few, or beside many examples."""
        return np.multiply([self.few, self.few**2], texts / (texts + 3 * len(self.newness) + 30))

    @classmethod
    def of(cls, shots: Indices) -> "Sizes":
        established = (shots**2 + 1e-3) / (shots**2 + constants.CONSTANTS.established**2)
        logs = np.log1p(shots)
        typical, one = logs @ established / established.sum(), np.ones(len(shots))
        gap = (1 - np.exp(logs - typical)).clip(min=0)
        few, ways = one * np.exp(-typical / 2), one * np.log(min(len(shots), 150) / 20) / 3
        newness = gap * (1 - established)
        contexts = np.array([one, few, ways, newness, gap / (1 + shots), newness * few])
        return cls(contexts, newness, established * (logs - typical))


class Combination:
    """With an `earlier` one, it is updated by what has changed. `removed` saves finding that."""

    def __init__(
        self,
        backbone: Backbone,
        supports: Supports,
        earlier: "Combination | None" = None,
        removed: Supports | None = None,
    ) -> None:
        self.supports, self.sizes = supports, Sizes.of(supports.shots)
        self._index = Index(supports)
        self._kinds: Sequence[Evidence]
        table, fit = constants.CONSTANTS.weights, constants.CONSTANTS.fit
        if backbone.method:  # It stays as it was published.
            self._kinds = [backbone.method(backbone, supports)]
            table, fit = {"prototype": (1, 0, 0, 0, 0, 0)}, {"relatedness": (1, 0)}
        elif earlier:
            before, places = earlier.supports, {it: way for way, it in enumerate(supports.labels)}
            added = supports.take(()) if removed else supports.without(before)
            removed = removed or before.without(supports)
            ways = np.array([places.get(label, -1) for label in before.labels])
            self._kinds = [
                type(kind)(backbone, supports, Change(kind, added, removed, ways))
                for kind in earlier._kinds
            ]
        else:
            self._kinds = [kind(backbone, supports) for kind in KINDS]
        maturity = (supports.shots / (supports.shots + constants.CONSTANTS.maturity)).astype(
            np.float32
        )
        self._fit = {name: always + later * maturity for name, (always, later) in fit.items()}
        self.names = list(table)
        weights = np.array(list(table.values())) @ self.sizes.contexts
        if supports.unlabelled:
            self.names += list(more := constants.CONSTANTS.unlabelled_weights)[1:]
            rest, *gains = [*more.values()] @ self.sizes.of_unlabelled(len(supports.unlabelled))
            weights = np.concatenate(
                [(1 + rest) * weights, np.outer(gains, self.sizes.contexts[0])]
            )
        self._weights = weights.astype(np.float32)

    @property
    def matching(self) -> Matching:
        assert isinstance(self._kinds[0], Matching)
        return self._kinds[0]

    @property
    def nbytes(self) -> int:
        return self._index.directions.nbytes + sum(kind.nbytes for kind in self._kinds)

    def freeze(self) -> None:
        for kind in self._kinds:
            kind.freeze()

    def columns(self, texts: Sequence[Text], encodings: Sequence[Encoding]) -> Columns:
        """Vectors say less of a text as the encoder knows less of its characters, and n-grams
        then say more. A column that is missing is all zeros."""
        vectors = np.array([each.vector for each in encodings])
        queries = Queries(texts, encodings, vectors, self._index(vectors))
        one = np.ones((len(texts), len(self.supports.labels)), np.float32)
        columns = {"bias": one, "frequency": one * self.sizes.frequency.astype(np.float32)}
        for kind in self._kinds:
            columns |= kind(queries)
        if "overlap" in columns and any(each.readable < 1 for each in encodings):
            trust = np.array([[each.readable**2] for each in encodings], np.float32)
            columns |= {name: trust * columns[name] for name in FROM_VECTORS & columns.keys()}
            columns["votes_alone"] = (1 - trust) * columns["votes"]
        return columns

    def __call__(self, texts: Sequence[Text], encodings: Sequence[Encoding]) -> Terms:
        columns = self.columns(texts, encodings)
        nothing = 0 * columns["bias"]
        weighted = np.array([columns.get(name, nothing) for name in self.names])
        fits = sum((weight * columns[name] for name, weight in self._fit.items()), nothing)
        return Terms(
            weighted * self._weights[:, None],
            fits,
            columns.get("overlap", nothing).max(1),
            self.names,
        )
