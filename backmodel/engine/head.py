"""The head: a task's evidence, adjusted by its left-out examples and by its tests."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from backmodel.cancellation import cancellable
from backmodel.engine import constants
from backmodel.engine.adjustment import Adjustment, Outputs
from backmodel.engine.arrays import Flags, Indices
from backmodel.engine.backbone import Backbone
from backmodel.engine.combining import Combination, Terms
from backmodel.engine.encoder import Encoding
from backmodel.engine.folds import Folds
from backmodel.engine.supports import Supports
from backmodel.records import Text

SAMPLE = 600  # left-out examples that the adjustment is fitted on. More would slow every edit.
MAX_FLOATS = 2**21  # in a batch of queries' largest arrays
# The nearer its labels' names are to these, the less closely a task's texts fit them.
BROAD_WORDS = "general topics category department news things information services issues people"


class LeftOut(NamedTuple):
    """Examples, each scored without itself. `truth` [Q, C] marks its classes."""

    rows: Indices
    terms: Terms
    truth: Flags


class Head:
    """Its outputs have a column for each of `labels`. A `catch_all` one also takes what fits no
    other, and only such a label may have no supports.

    Attributes:
        ways: For each class of `supports`, its place in `labels`.
    """

    def __init__(
        self,
        backbone: Backbone,
        supports: Supports,
        labels: Sequence[str],
        catch_all: Flags,
        earlier: "Head | None" = None,
    ) -> None:
        self._backbone, self.supports, self.catch_all = backbone, supports, catch_all
        places = {label: way for way, label in enumerate(labels)}
        self.ways = np.array([places[label] for label in supports.labels])
        before = earlier.evidence if earlier else None
        self.evidence: Combination = Combination(backbone, supports, before)
        self.folds, self._softens = Folds(backbone, supports), not catch_all.any()
        bias, weight = constants.CONSTANTS.min_fit
        self.adjustment = Adjustment(
            len(self.evidence.names),
            ~catch_all[self.ways],
            self.evidence.sizes.newness,
            bias if self._softens else bias + weight * self.breadth(),
            has_rivals=not backbone.method,
        )
        # Other methods stay as they were published.
        if not backbone.method and (sample := list(self.left_out(SAMPLE, only_measured=True))):
            terms = Terms.joined([it.terms for it in sample])
            truth = np.concatenate([it.truth for it in sample])
            self.adjustment.fit_thresholds(terms, truth, self._abstain_threshold)
            self.adjustment.fit_weights(terms, truth, soften=self._softens)
            if self.folds.trained[np.concatenate([it.rows for it in sample])].mean() > 0.5:
                self.adjustment.discount(self.evidence.names.index("bias"), self.evidence.sizes.few)

    def __call__(self, texts: Sequence[Text], encodings: Sequence[Encoding]) -> Terms:
        parts = self._batches(len(texts))
        return Terms.joined([self.evidence(texts[part], encodings[part]) for part in parts])

    def calibrate(self, tests: Terms, truth: Flags) -> None:
        """`truth` is [Q, labels]. Tests set the thresholds and the calibration, not the weights."""
        if not self._backbone.method:
            self.adjustment.fit_thresholds(tests, truth[:, self.ways], self._abstain_threshold)
            self.adjustment.fit_to_tests(tests, truth[:, self.ways], soften=self._softens)

    def outputs(self, terms: Terms) -> Outputs:
        outputs = self.adjustment(terms, soften=self._softens)
        if self._softens:
            return outputs
        none = -self.adjustment.belongs(terms)  # Catch-all labels win where this is over 0.
        logits, binary, fit = every = np.full((3, len(none), len(self.catch_all)), -np.inf)
        every[..., self.ways] = outputs
        taken = logits[:, ~self.catch_all].max(1, keepdims=True) + none
        return Outputs(
            np.where(self.catch_all, np.logaddexp(logits, taken), logits),
            np.where(self.catch_all, np.maximum(binary, none), np.minimum(binary, -none)),
            np.where(self.catch_all, np.maximum(fit, none), fit),
        )

    def left_out(self, limit: int, *, only_measured: bool) -> Iterator[LeftOut]:
        supports = self.supports
        for rows, absent in self.folds.draw(limit, only_measured=only_measured):
            rest = supports.take(np.flatnonzero(~absent))
            # A class whose examples all have other labels too can lose them all at once.
            if not (rest.named | (rest.shots > 0)).all():
                continue
            removed = supports.take(np.flatnonzero(absent))
            evidence = Combination(self._backbone, rest, self.evidence, removed)
            for part in self._batches(len(rows)):
                asked = supports.take(rows[part])
                truth = np.zeros((len(asked), len(asked.labels)), np.bool_)
                truth[asked.rows, asked.ways] = True
                terms = evidence([item.text for item in asked.items], asked.encodings)
                yield LeftOut(rows[part], terms, truth)

    def breadth(self) -> float:
        """How well the broadest words fit the labels, and the newest labels most of all."""
        words = list(map(Text, BROAD_WORDS.split()))
        fits = self.evidence.columns(words, self._backbone.encode(words))["relatedness"]
        return float(np.average(fits.mean(0), weights=self.evidence.sizes.newness + 0.01))

    @property
    def _abstain_threshold(self) -> float:
        return self._backbone.facts.calibration.abstain_threshold

    def _batches(self, count: int) -> Iterator[slice]:
        size = max(1, MAX_FLOATS // (len(self.supports) + 40 * len(self.ways) + 2**14))
        return cancellable(slice(start, start + size) for start in range(0, count, size))
