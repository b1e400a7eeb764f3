"""The head: what is fitted to one task, across its classes, on top of the prototypes.

A model without one, such as the frozen baseline, gives its prototypes' logits unchanged.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from backmodel.inference.folds import Folds
from backmodel.inference.lazy import cached_property
from backmodel.inference.matching import MAX_FLOATS, Matcher, SupportText, mean_of_windows
from backmodel.inference.stacking import Terms, Weights
from backmodel.model import Model
from backmodel.nn.ridge import NEIGHBOURS, KernelRidge
from backmodel.nn.tensors import Encoded, Indices, Kind, to_device

MIN_CALIBRATED = 50  # examples, for the weights to be fitted to the task
MIN_RIDGE = 101  # examples. With fewer, the prototypes do as well alone.
SAMPLE = 1500  # left-out examples that the weights are fitted on
LARGE = 7500  # examples, from which half as many are used, so that a correction takes one fold
BATCH = 512  # left-out examples that are scored at once

# Ridge regression shrinks the score of a class of n supports by about n / (n + SHRINKAGE), which
# would drown a new label among old ones. The prototypes make up what it loses, and a little more.
SHRINKAGE = 65
MAKE_UP = 1.35
HEAD_START = 0.8  # in logits
FEW_SHOTS = 8  # examples a class, at which the cosine to its mean has half of its weight
ESTABLISHED = 15  # examples, from which their number says how common a class is
CLAUSE_DOUBT = 0.5  # in logits: the best of several clauses is partly chance
GATE = 2  # how sharply a text is taken to belong to no class, as its best fit falls


class Outputs(NamedTuple):
    """Logits [texts, N]: to pick one class, to choose each on its own, and of how well it fits."""

    softmax_logits: Tensor
    binary_logits: Tensor
    fit_logits: Tensor


class LeftOut(NamedTuple):
    """A batch of examples, with their terms, and the classes that those are for."""

    texts: Indices
    terms: Terms
    ways: Tensor


class Graded(NamedTuple):
    """Left-out examples: the class that each was given, its score, and its own class's score."""

    texts: Indices
    ways: Indices
    scores: np.ndarray
    own_scores: np.ndarray

    @property
    def right(self) -> np.ndarray:
        return np.asarray(self.own_scores >= self.scores)


class Head:
    """`catch_all` says of every class whether it takes what fits no other. Only such a class may
    have no supports. `trained_on` are the examples that the encoder has learned from.
    """

    @torch.no_grad()
    def __init__(
        self,
        model: Model,
        encoded: Encoded,
        supports: Sequence[SupportText],
        catch_all: Sequence[bool],
        trained_on: Collection[int] = (),
    ) -> None:
        self._model, self._encoded, self._supports = model, encoded, supports
        self._catch_all, self.trained_on = to_device(model.device, catch_all), frozenset(trained_on)
        self._has_catch_all = any(catch_all)
        self._abstain_logit = _logit(model.calibration.abstain_threshold)
        examples = _measurable(supports) * model.has_head
        self._has_ridge, self._has_few = examples >= MIN_RIDGE, 0 < examples < MIN_CALIBRATED
        self._weights = Weights.prior(has_head=model.has_head, has_ridge=self._has_ridge)
        self._new_weights: Weights | None = None  # for a class with far fewer examples than others
        if examples >= MIN_CALIBRATED:
            self._fit(SAMPLE if examples < LARGE else SAMPLE // 2)
        self.stages = self._stages(supports)

    @torch.no_grad()
    def __call__(self, queries: Encoded, *, only_softmax: bool = False) -> Outputs:
        """With `only_softmax`, a small task is spared leaving its examples out to set its bars."""
        return self._outputs(self.stages(queries), self.stages.ways, only_softmax)

    def of_clauses(self, clauses: Encoded) -> tuple[Tensor, Tensor]:
        """Binary and fit logits. A clause about nothing earns no label, not even a catch-all."""
        _, binary, fit = self(clauses)
        if self._model.has_head:
            binary = binary.minimum(fit - self._abstain_logit) - CLAUSE_DOUBT
        return binary.masked_fill(self._catch_all, -torch.inf), fit

    @cached_property
    def folds(self) -> Folds:
        return Folds(self._encoded, self._supports, self.trained_on)

    @cached_property
    def sample(self) -> Graded:
        """Enough left-out examples to set a threshold by."""
        return self.cross_validate(SAMPLE, only_measured=True)

    @property
    def has_sample(self) -> bool:
        return "sample" in vars(self)

    def lacks_bars(self, *, only_softmax: bool) -> bool:
        """Whether a call would first leave the examples out, to set a small task's bars."""
        spared = only_softmax and not self._has_catch_all
        return self._has_few and not spared and "_weights_with_bars" not in vars(self)

    @torch.no_grad()
    def cross_validate(self, limit: int, *, only_measured: bool = False) -> Graded:
        return self._grade(self._left_out(limit, only_measured))

    def _stages(self, supports: Sequence[SupportText]) -> "Stages":
        return Stages(self._model, self._encoded, supports, has_ridge=self._has_ridge)

    def _left_out(self, limit: int, only_measured: bool) -> Iterator[LeftOut]:
        ways = {support.way for support in self._supports}
        for fold in self.folds.draw(limit, only_measured=only_measured):
            # A class whose examples all have other labels too can lose them all at once.
            if {support.way for support in fold.supports} == ways:
                stages = self._stages(fold.supports)
                for texts in np.split(fold.texts, range(BATCH, len(fold.texts), BATCH)):
                    yield LeftOut(texts, stages(self._encoded.take(texts)), stages.ways)

    def _fit(self, limit: int) -> None:
        if not (batches := list(self._left_out(limit, only_measured=True))):
            return
        terms, truth, fits = self._joined(batches)
        # A class with no left-out example would only ever count as a mistake.
        measured, prior = truth.any(0), self._weights
        weights = prior.fitted(Terms(*(t[:, measured] for t in terms)), truth[:, measured])
        self._weights = weights.with_bars(fits, self._abstain_logit, few=False)
        self._new_weights = weights._replace(binary=prior.binary).with_bars(
            fits, self._abstain_logit, few=True
        )
        if limit == SAMPLE:
            self.sample = self._grade(batches)

    @cached_property
    def _weights_with_bars(self) -> Weights:
        if not (self._has_few and (batches := list(self._left_out(SAMPLE, only_measured=True)))):
            return self._weights
        return self._weights.with_bars(self._joined(batches)[2], self._abstain_logit, few=True)

    def _joined(self, batches: Sequence[LeftOut]) -> tuple[Terms, Tensor, Tensor]:
        """Their terms, their classes, and the best fits of those that are not a catch-all's."""
        texts, each, (ways, *_) = zip(*batches, strict=True)
        terms = Terms(*map(torch.cat, zip(*each, strict=True)))
        truth, ordinary = self._truth(np.concatenate(texts))[:, ways], ~self._catch_all[ways]
        fits = terms.relatedness.masked_fill(~ordinary, -torch.inf).amax(1)
        return terms, truth, fits[(truth & ordinary).any(1)]

    def _truth(self, texts: Indices) -> Tensor:
        truth = np.zeros((len(texts), len(self._catch_all)), np.bool_)
        for row, text in enumerate(texts):
            truth[row, self.folds.ways[text]] = True
        return to_device(self._model.device, truth)

    def _grade(self, batches: Iterable[LeftOut]) -> Graded:
        parts = [Graded(*np.empty((2, 0), np.int64), *np.empty((2, 0)))]
        for texts, terms, ways in batches:
            scores = (
                self._outputs(terms, ways, only_softmax=True).softmax_logits.double().softmax(1)
            )
            (best, chosen), own = scores.max(1), (scores * self._truth(texts)).amax(1)
            parts.append(Graded(texts, *(part.cpu().numpy() for part in (chosen, best, own))))
        return Graded(*map(np.concatenate, zip(*parts, strict=True)))

    def _outputs(self, terms: Terms, ways: Tensor, only_softmax: bool) -> Outputs:
        spared = only_softmax and not self._has_catch_all
        weights = self._weights if spared else self._weights_with_bars
        on_own = weights.on_own(terms)
        if self._new_weights:
            on_own = self._new_weights.on_own(terms).lerp(on_own, self._maturity[ways])
        binary, fits, margins = on_own
        outputs = Outputs(weights.softmax_logits(terms), binary, fits)
        if not (self._new_weights or self._has_catch_all):
            return outputs
        # The weights were fitted on examples, none of which belongs to no class.
        belongs = GATE * margins.masked_fill(self._catch_all[ways], -torch.inf).amax(
            1, keepdim=True
        )
        if self._has_catch_all:
            return _with_catch_all(outputs, ways, self._catch_all, stray=-belongs)
        return outputs._replace(binary_logits=binary.minimum(belongs))

    @cached_property
    def _maturity(self) -> Tensor:
        """How far each class is held to the bars that the left-out examples set, from 0 to 1."""
        ways = [each.way for each in self._supports if each.kind == Kind.EXAMPLE]
        shots = np.bincount(ways, minlength=len(self._catch_all))
        usual = min(float(np.median(shots[ways])), ESTABLISHED)
        return to_device(self._model.device, (shots / usual).clip(max=1)).float()


class Stages:
    """The prototypes and the ridge regression of one support set.

    Attributes:
        ways: The classes that have supports. The matcher knows them by their place in this.
    """

    def __init__(
        self, model: Model, encoded: Encoded, supports: Sequence[SupportText], *, has_ridge: bool
    ) -> None:
        texts, ways, kinds = np.array(supports, np.int64).T
        present, places = np.unique(ways, return_inverse=True)
        self.ways = to_device(model.device, present)
        self.matcher = Matcher(model, encoded, np.stack([texts, places, kinds], 1))
        self._ridge: KernelRidge | None = None
        if has_ridge:
            shots = np.bincount(places, kinds == Kind.EXAMPLE, len(present))
            self._lost, self._frequency = to_device(model.device, _by_size(shots)).float()
            copies = np.repeat(np.bincount(texts)[texts], encoded.windows[texts]).astype(np.float32)
            self._ridge = KernelRidge(
                self.matcher.support,
                to_device(model.device, copies),
                mean_weight=FEW_SHOTS / (FEW_SHOTS + float(shots.mean())),
            )

    def __call__(self, queries: Encoded) -> Terms:
        prototypes, relatedness = self.matcher(queries)
        if self._ridge is None:
            nothing = torch.zeros_like(prototypes)
            return Terms(prototypes, nothing, nothing, relatedness)
        supports, width = self.matcher.support.encoded.pooled.shape
        batches = queries.pooled.split(max(1, MAX_FLOATS // (supports + NEIGHBOURS * width)))
        ridge = mean_of_windows(torch.cat(list(map(self._ridge, batches))), queries)
        prototypes = prototypes + HEAD_START * self._lost
        ridge = ridge + MAKE_UP * self._lost * prototypes.softmax(1)
        return Terms(prototypes, ridge, self._frequency.expand_as(ridge), relatedness)


def _measurable(supports: Sequence[SupportText]) -> int:
    """How many examples could be left out: those that are not the only one of their class."""
    sizes = Counter(each.way for each in supports if each.kind == Kind.EXAMPLE)
    return sum(size for size in sizes.values() if size > 1)


def _by_size(shots: np.ndarray) -> np.ndarray:
    """For each class: the share of a typical class's ridge score that it loses, and its frequency.

    A class with few examples is taken to be new, not rare, and so as common as a typical one.
    """
    sizes = shots + 2  # with its name
    established = (shots**2 + 1e-3) / (shots**2 + ESTABLISHED**2)
    typical = np.exp(np.average(np.log(sizes), weights=established))
    kept = sizes / (sizes + SHRINKAGE) / (typical / (typical + SHRINKAGE))
    return np.stack([1 - kept.clip(max=1), established * np.log(sizes / typical)])


def _with_catch_all(outputs: Outputs, ways: Tensor, catch_all: Tensor, stray: Tensor) -> Outputs:
    """Outputs for every class. Catch-all ones win where `stray` [texts, 1] is over 0."""
    empty = outputs.fit_logits.new_full((len(outputs.fit_logits), len(catch_all)), -torch.inf)
    softmax, binary, fit = (empty.index_copy(1, ways, part) for part in outputs)
    taken = softmax.masked_fill(catch_all, -torch.inf).amax(1, keepdim=True) + stray
    return Outputs(
        torch.where(catch_all, softmax.logaddexp(taken), softmax),
        torch.where(catch_all, binary.maximum(stray), binary.minimum(-stray)),
        torch.where(catch_all, fit.maximum(stray), fit),
    )


def _logit(probability: float) -> float:
    probability = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(probability / (1 - probability))
