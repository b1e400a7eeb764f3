"""The head: the evidence's weights and thresholds, adjusted to a task by its left-out examples."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from backmodel.cancellation import cancellable
from backmodel.engine import constants
from backmodel.engine.arrays import Doubles, Flags, Indices, logit, sigmoid, softmax
from backmodel.engine.backbone import Backbone
from backmodel.engine.combining import Combination, Terms
from backmodel.engine.encoder import Encoding
from backmodel.engine.folds import Folds
from backmodel.engine.lazy import cached_property
from backmodel.engine.logistic import fit_binary, fit_softmax
from backmodel.engine.supports import Supports
from backmodel.records import Text

SAMPLE = 1000  # left-out examples that the weights are fitted on
CANDIDATES = 20  # of an example's classes, the fits look at its own and the likeliest others
MAX_FLOATS = 2**21  # in a batch of queries' largest arrays
ABSTENTIONS = 0.04  # of a task's own examples, at the model's `abstain_threshold`
CAUGHT = 0.01  # of them, that a catch-all label takes because they fit nothing


# The nearer its labels' names are to these, the less closely a task's texts fit them.
BROAD_WORDS = "general topics category department news things information services issues people"


class Outputs(NamedTuple):
    """Logits [Q, C]: to pick one class, to choose each on its own, and of how well it fits."""

    softmax: Doubles
    binary: Doubles
    fit: Doubles


class LeftOut(NamedTuple):
    """Examples, each scored without itself. `truth` [Q, C] marks its classes."""

    rows: Indices
    terms: Terms
    truth: Flags


class Graded(NamedTuple):
    """Left-out examples: the class that each was given, its score, and its own class's score."""

    rows: Indices
    ways: Indices
    scores: Doubles
    own_scores: Doubles

    def take(self, chosen: Flags) -> "Graded":
        rows, ways, scores, own_scores = self
        return Graded(rows[chosen], ways[chosen], scores[chosen], own_scores[chosen])

    @property
    def right(self) -> Flags:
        return self.own_scores >= self.scores


class Head:
    """Its classes are `labels`. A `catch_all` one also takes what fits no other, and only such a
    class may have no supports. `trained` [S] marks the examples that the encoder learned from.
    """

    def __init__(
        self,
        backbone: Backbone,
        supports: Supports,
        labels: Sequence[str],
        catch_all: Flags,
        trained: Flags,
        earlier: "Head | None" = None,
    ) -> None:
        self._backbone, self.supports, self.catch_all = backbone, supports, catch_all
        places = {label: way for way, label in enumerate(labels)}
        self.ways = np.array([places[label] for label in supports.labels])
        before = earlier.evidence if earlier else None
        self.evidence: Combination = Combination(backbone, supports, before)
        self.folds = Folds(supports, trained)
        self._ordinary = ~catch_all[self.ways]
        self.multipliers = np.ones(len(self.evidence))
        self._several = np.array([*constants.CONSTANTS.several, *0 * self.multipliers])
        if backbone.method:  # Each label is scored as that method was published.
            self._several[1:] = 0
        self._usual_several = self._several
        self._fit_shift = np.zeros(len(self.ways))
        self._min_fit = self._fit_shift + self._usual_min_fit()
        self._is_measured = False
        if not backbone.method and (batches := list(self.left_out(SAMPLE, only_measured=True))):
            left_out = _joined(batches)
            self._fit_thresholds(left_out)
            self._fit_weights(left_out)
            self.sample = self.grade([left_out])

    def __call__(self, texts: Sequence[Text], encodings: Sequence[Encoding]) -> Terms:
        parts = [self.evidence(texts[part], encodings[part]) for part in self._batches(len(texts))]
        return parts[0] if len(parts) == 1 else _joined_terms(parts)

    def outputs(self, terms: Terms) -> Outputs:
        logits, belongs = self._logits(terms), self._belongs(terms)
        fit, features = terms.fits + self._fit_shift, self._binary_features(terms, logits)
        newness = self.evidence.sizes.newness
        binary = (1 - newness) * (features @ self._several) + newness * (
            features @ self._usual_several
        )
        if self.catch_all.any():
            return self._with_catch_all(Outputs(logits, binary, fit), -belongs)
        if self._is_measured:
            binary = np.minimum(binary, belongs)
        return Outputs(logits * self._softening(terms), binary, fit)

    @cached_property
    def sample(self) -> Graded:
        """Enough left-out examples to set a threshold by."""
        return self.grade(self.left_out(SAMPLE, only_measured=True))

    def left_out(self, limit: int, *, only_measured: bool) -> Iterator[LeftOut]:
        supports = self.supports
        for rows, absent in self.folds.draw(limit, only_measured=only_measured):
            rest = supports.take(np.flatnonzero(~absent).tolist())
            # A class whose examples all have other labels too can lose them all at once.
            if not (rest.named | (rest.shots > 0)).all():
                continue
            removed = supports.take(np.flatnonzero(absent).tolist())
            evidence = Combination(self._backbone, rest, self.evidence, removed)
            for part in self._batches(len(rows)):
                asked = supports.take(rows[part].tolist())
                truth = np.zeros((len(asked), len(asked.labels)), np.bool_)
                truth[asked.rows, asked.ways] = True
                terms = evidence([item.text for item in asked.items], asked.encodings)
                yield LeftOut(rows[part], terms, truth)

    def grade(self, batches: "Iterator[LeftOut] | Sequence[LeftOut]") -> Graded:
        parts = [Graded(*np.empty((2, 0), np.int64), *np.empty((2, 0)))]
        for rows, terms, truth in batches:
            scores = softmax(self.outputs(terms).softmax)
            own = (scores[:, self.ways] * truth).max(1)
            parts.append(Graded(rows, scores.argmax(1), scores.max(1), own))
        return Graded(*map(np.concatenate, zip(*parts, strict=True)))

    def _batches(self, count: int) -> Iterator[slice]:
        size = max(1, MAX_FLOATS // (len(self.supports) + 40 * len(self.ways) + 2**14))
        return cancellable(slice(start, start + size) for start in range(0, count, size))

    def _logits(self, terms: Terms) -> Doubles:
        return np.asarray(terms.weighted.transpose(1, 2, 0) @ self.multipliers)

    def _belongs(self, terms: Terms) -> Doubles:
        """[Q, 1]: the logit that a text has any class. Examples seldom teach the weights that."""
        margins = (terms.fits - self._min_fit)[:, self._ordinary]
        return np.asarray(constants.CONSTANTS.gate * margins.max(1, keepdims=True))

    def _softening(self, terms: Terms) -> Doubles:
        """[Q, 1]. With no catch-all to take it, a text unlike every example gets flatter scores."""
        is_softened = self._is_measured and not self.catch_all.any()
        return sigmoid(self._belongs(terms)) if is_softened else np.ones((len(terms.fits), 1))

    def breadth(self) -> float:
        """How well the broadest words fit the labels, and the newest labels most of all."""
        words = list(map(Text, BROAD_WORDS.split()))
        fits = self.evidence.columns(words, self._backbone.encode(words))["relatedness"]
        return float(np.average(fits.mean(0), weights=self.evidence.sizes.newness + 0.01))

    def _usual_min_fit(self) -> float:
        bias, weight = constants.CONSTANTS.min_fit
        return bias + weight * self.breadth() if self.catch_all.any() else bias

    def _binary_features(self, terms: Terms, logits: Doubles) -> Doubles:
        """[Q, C, ·]: a label's fit, how far it is behind the best, 1, and its evidence."""
        own = [terms.fits + self._fit_shift.clip(min=0), logits - logits.max(1, keepdims=True)]
        return np.concatenate([own, [np.ones_like(logits)], terms.weighted]).transpose(1, 2, 0)

    def _fit_thresholds(self, left_out: LeftOut) -> None:
        """Texts fit broad topics far less closely than intents. Few examples give a cautious
        threshold, and old labels may lower a new label's, but not raise it."""
        _, terms, truth = left_out
        fits = terms.fits[(truth & self._ordinary).any(1)][:, self._ordinary]
        if not len(fits):
            return
        doubt = constants.CONSTANTS.fit_spread / np.sqrt(len(fits))
        usual, least = np.quantile(fits.max(1), [ABSTENTIONS, CAUGHT]) - [doubt, 2 * doubt]
        shift = logit(self._backbone.facts.calibration.abstain_threshold) - usual
        newness = self.evidence.sizes.newness
        self._fit_shift = shift + newness * max(-shift, 0)
        self._min_fit = least - newness * (least - self._min_fit).clip(min=0)
        self._is_measured = True

    def _fit_weights(self, left_out: LeftOut) -> None:
        shape, (_, terms, truth) = constants.CONSTANTS, left_out
        measured = np.flatnonzero(truth.any(0))  # Another class would only ever be a mistake.
        if len(measured) < 2:
            return
        likeliest = np.where(truth, np.inf, self._logits(terms))[:, measured]
        chosen = measured[(-likeliest).argsort(1, kind="stable")[:, :CANDIDATES]]
        cells = np.arange(len(chosen))[:, None], chosen
        targets = truth[cells].astype(np.float64)
        evidence = terms.weighted.transpose(1, 2, 0)[cells] * self._softening(terms)[..., None]
        shares = targets / targets.sum(1, keepdims=True).clip(min=1)
        covariance = shape.scale_spread**2 + np.diag(shape.spreads) ** 2
        # No evidence may be turned round. With wrong labels, that would seem to pay: an example's
        # copies are left out with it only if they have its label.
        kept = np.ones(len(self.evidence), np.bool_)
        while kept.any():
            precision = np.linalg.inv(covariance)[kept][:, kept]
            self.multipliers = np.zeros(len(kept))
            self.multipliers[kept] = fit_softmax(
                evidence[..., kept], shares, np.ones(kept.sum()), precision
            )
            if self.multipliers.min() >= 0:
                break
            kept[self.multipliers.argmin()] = False
        self.multipliers *= _temperature(evidence @ self.multipliers, targets)

        features = self._binary_features(terms, self._logits(terms))[cells]
        features, targets = features.reshape(targets.size, -1), targets.ravel()
        self._several = fit_binary(features, targets, self._several, 4 * np.eye(len(self._several)))
        # For calibrated scores, the threshold that is best for F1 is half of the F1.
        taken = sigmoid(4 * features @ self._several)
        self._several[2] -= logit(max(taken @ targets / (taken.sum() + targets.sum()), 0.2))

    def _with_catch_all(self, outputs: Outputs, none: Doubles) -> Outputs:
        """Outputs for every class. Catch-all ones win where `none` [Q, 1] is over 0."""
        logits, binary, fit = every = np.full((3, len(none), len(self.catch_all)), -np.inf)
        every[..., self.ways] = outputs
        taken = logits[:, ~self.catch_all].max(1, keepdims=True) + none
        return Outputs(
            np.where(self.catch_all, np.logaddexp(logits, taken), logits),
            np.where(self.catch_all, np.maximum(binary, none), np.minimum(binary, -none)),
            np.where(self.catch_all, np.maximum(fit, none), fit),
        )


def _temperature(logits: Doubles, targets: Doubles) -> float:
    """The scale of the logits at which the best score is most nearly the chance of being right."""
    right = targets[np.arange(len(logits)), logits.argmax(1)]
    behind = logits - logits.max(1, keepdims=True)

    def loss(scale: float) -> float:
        best = (1 / np.exp(scale * behind).sum(1)).clip(1e-4, 1 - 1e-4)
        doubt = (np.log(scale) / constants.CONSTANTS.scale_spread) ** 2 / 2
        return float(doubt - right @ np.log(best) - (1 - right) @ np.log1p(-best))

    low, high = np.log([0.25, 4])
    for _ in range(20):  # a ternary search
        third = (high - low) / 3
        is_lower = loss(np.exp(low + third)) < loss(np.exp(high - third))
        low, high = (low, high - third) if is_lower else (low + third, high)
    return float(np.exp(low))


def _joined(batches: Sequence[LeftOut]) -> LeftOut:
    rows, terms, truth = zip(*batches, strict=True)
    return LeftOut(np.concatenate(rows), _joined_terms(terms), np.concatenate(truth))


def _joined_terms(parts: Sequence[Terms]) -> Terms:
    weighted, fits, overlap = zip(*parts, strict=True)
    return Terms(np.concatenate(weighted, 1), np.concatenate(fits), np.concatenate(overlap))
