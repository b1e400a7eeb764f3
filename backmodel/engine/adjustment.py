"""Adjusting the weights and thresholds to one task, by texts that it did not learn from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from backmodel.engine import constants
from backmodel.engine.arrays import Doubles, Flags, logit, sigmoid, softmax
from backmodel.engine.combining import Terms
from backmodel.engine.logistic import fit_binary, fit_softmax

CANDIDATES = 20  # of a text's classes, the fits look at its own and the likeliest others
ABSTENTIONS = 0.04  # of texts that have a label, at the model's `abstain_threshold`
NEW = 0.5  # the newness from which a class counts as new
CAUGHT = 0.01  # of them, that a catch-all label takes because they fit nothing


class Outputs(NamedTuple):
    """Logits [Q, C]: to pick one class, to choose each on its own, and of how well it fits."""

    softmax: Doubles
    binary: Doubles
    fit: Doubles


class Adjustment:
    """It starts as the constants have it. Each `fit_` method takes texts' terms, and their `truth`
    [Q, C]. A class that is not `ordinary` is a catch-all.

    Attributes:
        multipliers: [K], of the columns' weights.
    """

    def __init__(
        self, columns: int, ordinary: Flags, newness: Doubles, min_fit: float, *, has_rivals: bool
    ) -> None:
        self._ordinary, self._newness = ordinary, newness
        self.multipliers = np.ones(columns)
        several = constants.CONSTANTS.several if has_rivals else (1, 0, 0)
        self._several = self._usual_several = np.array([*several, *[0.0] * columns])
        self._fit_shift = np.zeros(len(ordinary))
        self._min_fit = self._usual_min_fit = self._fit_shift + min_fit
        self.is_measured = False

    def __call__(self, terms: Terms, *, soften: bool) -> Outputs:
        """To `soften` is to flatten the scores of a text that is unlike every example."""
        logits, new = self.logits(terms), self._newness
        features = self._binary_features(terms, logits)
        binary = (1 - new) * (features @ self._several) + new * (features @ self._usual_several)
        if soften and self.is_measured:
            belongs = self.belongs(terms)
            logits, binary = logits * sigmoid(belongs), np.minimum(binary, belongs)
        return Outputs(logits, binary, terms.fits + self._fit_shift)

    def logits(self, terms: Terms) -> Doubles:
        return np.asarray(terms.weighted.transpose(1, 2, 0) @ self.multipliers)

    def belongs(self, terms: Terms) -> Doubles:
        """[Q, 1]: the logit that a text has any class. Examples seldom teach the weights that."""
        margins = (terms.fits - self._min_fit)[:, self._ordinary]
        return np.asarray(constants.CONSTANTS.gate * margins.max(1, keepdims=True))

    def fit_thresholds(self, terms: Terms, truth: Flags, abstain_threshold: float) -> None:
        """Texts fit broad topics far less closely than intents. Few texts give a cautious
        threshold, and old labels may lower a new label's, but not raise it."""
        fits = terms.fits[(truth & self._ordinary).any(1)][:, self._ordinary]
        if not len(fits):
            return
        doubt = constants.CONSTANTS.fit_spread / np.sqrt(len(fits))
        usual, least = np.quantile(fits.max(1), [ABSTENTIONS, CAUGHT]) - doubt
        shift = logit(abstain_threshold) - usual
        self._fit_shift = shift + self._newness * max(-shift, 0)
        self._set_min_fit(least)
        self.is_measured = True

    def fit_weights(self, terms: Terms, truth: Flags, *, soften: bool) -> None:
        """New classes take no part, since their few texts would only teach it to pass them over."""
        shape, measured = constants.CONSTANTS, np.flatnonzero(truth.any(0) & (self._newness < NEW))
        if len(measured) < 2:
            return
        likeliest = np.where(truth, np.inf, self.logits(terms))[:, measured]
        chosen = measured[(-likeliest).argsort(1, kind="stable")[:, :CANDIDATES]]
        cells = np.arange(len(chosen))[:, None], chosen
        targets = truth[cells].astype(np.float64)
        evidence = terms.weighted.transpose(1, 2, 0)[cells].astype(np.float64)
        evidence *= sigmoid(self.belongs(terms))[..., None] if soften else 1
        shares = targets / targets.sum(1, keepdims=True).clip(min=1)
        spreads = np.array([shape.spreads.get(name, 0.4) for name in terms.names])
        precision = np.linalg.inv(shape.scale_spread**2 + np.diag(spreads**2))
        # No evidence may be turned round. With wrong labels, that would seem to pay: an example's
        # copies are left out with it only if they have its label.
        kept = np.ones(len(spreads), np.bool_)
        while kept.any():
            self.multipliers = np.zeros(len(kept))
            self.multipliers[kept] = fit_softmax(
                evidence[..., kept], shares, np.ones(kept.sum()), precision[kept][:, kept]
            )
            if self.multipliers.min() >= 0:
                break
            kept[self.multipliers.argmin()] = False
        theirs = targets.any(1) | ~truth.any(1)
        self.multipliers *= _temperature(evidence[theirs] @ self.multipliers, targets[theirs])[0]
        self._fit_several(self._binary_features(terms, self.logits(terms))[cells], targets)

    def discount(self, bias: int, few: float) -> None:
        """After fitting to texts that the encoder trained on, which fit far better than new ones
        will: raise no threshold, and soften the scores. `bias` is the column at the common scale.
        """
        self._fit_shift = self._fit_shift.clip(min=0)
        self._min_fit = np.minimum(self._min_fit, self._usual_min_fit)
        least, more = constants.CONSTANTS.trained_scale
        self.multipliers *= (least + more * few) / max(1, self.multipliers[bias])

    def fit_to_tests(self, terms: Terms, truth: Flags, *, soften: bool) -> None:
        """Find the fit at which real texts stop belonging, and the scale at which the best score
        is the chance of being right. The order of the ordinary labels stays as it is."""
        logits, best = self.logits(terms), terms.fits[:, self._ordinary].max(1)
        tried = []
        for least in {self._min_fit.max(), *np.quantile(best, np.linspace(0, 0.9, 10))}:
            self._set_min_fit(least)
            belongs = self.belongs(terms)
            if soften:
                scale, loss = _temperature(logits * sigmoid(belongs), truth.astype(np.float64))
            else:  # A catch-all takes the text.
                ordinary = (truth & self._ordinary).any(1)
                scale, loss = 1.0, np.logaddexp(0, np.where(ordinary, -1, 1) * belongs[:, 0]).sum()
            tried.append((loss, least, scale))
        _, least, scale = min(tried)
        self._set_min_fit(least)
        self.multipliers = self.multipliers * scale
        self._several = self._several / np.where(np.arange(len(self._several)) == 1, scale, 1)

    def _set_min_fit(self, least: float) -> None:
        self._min_fit = least - self._newness * (least - self._usual_min_fit).clip(min=0)

    def _binary_features(self, terms: Terms, logits: Doubles) -> Doubles:
        """[Q, C, ·]: a label's fit, how far it is behind the best, 1, and its evidence."""
        own = [terms.fits + self._fit_shift.clip(min=0), logits - logits.max(1, keepdims=True)]
        return np.concatenate([own, [np.ones_like(logits)], terms.weighted]).transpose(1, 2, 0)

    def _fit_several(self, features: Doubles, targets: Doubles) -> None:
        features, targets = features.reshape(targets.size, -1), targets.ravel()
        self._several = fit_binary(features, targets, self._several, 4 * np.eye(features.shape[1]))
        # For calibrated scores, the threshold that is best for F1 is half of the F1.
        taken = sigmoid(4 * features @ self._several)
        self._several[2] -= logit(max(taken @ targets / (taken.sum() + targets.sum()), 0.2))


def _temperature(logits: Doubles, targets: Doubles) -> tuple[float, float]:
    """The scale at which the best score is most nearly the chance of being right, and its loss."""
    right = targets[np.arange(len(logits)), logits.argmax(1)]

    def loss(log_scale: float) -> float:
        best = softmax(np.exp(log_scale) * logits).max(1).clip(1e-4, 1 - 1e-4)
        doubt = (log_scale / constants.CONSTANTS.scale_spread) ** 2 / 2
        return float(doubt - right @ np.log(best) - (1 - right) @ np.log1p(-best))

    found = _lowest(loss, -1.5, 1.5)
    return float(np.exp(found)), loss(found)


def _lowest(function: Callable[[float], float], low: float, high: float) -> float:
    """By halving the range, on the sign of the slope."""
    for _ in range(14):
        middle = (low + high) / 2
        low, high = (low, middle) if function(middle) < function(middle + 1e-5) else (middle, high)
    return (low + high) / 2
