"""Fitting a model's calibration, on validation episodes of every size."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus

from backmodel.data.episodes import Episode, Rows, draw_episode, sample_rows
from backmodel.engine.arrays import Floats
from backmodel.engine.calibration import (
    FEATURES,
    MAX_SHOTS,
    MAX_WAYS,
    Calibration,
    Features,
    Rescaling,
)
from backmodel.engine.names import Kind
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.pool import Pool
from backmodel.model import Model
from backmodel.model.matching import gather_support, raw_scores
from backmodel.nn.network import Network

EPISODES = 300
QUERIES = 24
TEXTS = 1200
SHOTS = (0, 1, 2, 3, 5, 10, MAX_SHOTS)
SHRINKAGE = 3e-4  # keeps weights small where the validation classes say little
ABSTENTIONS = 0.04  # of texts that do belong to a class, at the default threshold


class Observation(NamedTuple):
    """One episode, before calibration."""

    scores: Floats  # [2, queries, N], as `raw_scores` gives them
    features: Features
    targets: list[int]


class Padded(NamedTuple):
    """E episodes, padded to the most ways: one row a query."""

    scores: Tensor  # [queries, N]
    features: Tensor  # [queries, N, FEATURES]
    present: Tensor  # [queries, N]


def calibrate(model: Model, dataset: Dataset, classes: Sequence[str]) -> Model:
    """The model, with probabilities and an abstain threshold fitted on these unseen classes."""
    if not model.network.reads_examples:  # It was trained to give probabilities.
        return replace(model, calibration=Calibration(abstain_threshold=0.5))
    return replace(model, calibration=fit(observe(model, dataset, classes)))


@torch.no_grad()
def observe(model: Model, dataset: Dataset, classes: Sequence[str]) -> list[Observation]:
    rng = np.random.default_rng(0)
    chosen = rng.permutation(sorted(classes))[:MAX_WAYS].tolist()
    rows = sample_rows(dataset.corpus, chosen, max(TEXTS // len(chosen), MAX_SHOTS + 4), seed=0)
    drawn = [_draw(rows, model.network, rng) for _ in range(EPISODES)]
    pool, observations = Pool(model, dataset, (episode for episode, _ in drawn)), []
    for episode, use_names in drawn:
        sources = np.array(pool.sources(episode, use_names=use_names))
        support = gather_support(pool.encoded, sources)
        scores = raw_scores(model, support, model.network.adapt(support), pool.queries(episode))
        named = np.bincount(sources[:, 1], sources[:, 2] != Kind.EXAMPLE) > 0
        features = Features.of(np.array(list(map(len, episode.support))), named)
        observations.append(Observation(scores, features, episode.targets))
    return observations


def _draw(rows: Rows, network: Network, rng: np.random.Generator) -> tuple[Episode, bool]:
    """An episode of any size. In half of them the classes have different numbers of examples."""
    ways = round(np.exp(rng.uniform(np.log(2), np.log(network.max_ways(len(rows))))))
    use_names = network.reads_names and rng.random() < 2 / 3
    shots = rng.choice(SHOTS if use_names else SHOTS[1:], rng.choice([1, ways]))
    return draw_episode(rows, np.resize(shots, ways).tolist(), QUERIES, rng), use_names


def fit(observations: Sequence[Observation]) -> Calibration:
    raw, features, each = zip(*observations, strict=True)
    targets = torch.tensor([target for some in each for target in some])
    softmax = _pad([v[0] for v in raw], [f.softmax for f in features])
    binary = _pad([v[1] for v in raw], [f.binary for f in features])
    is_target = torch.arange(binary.present.shape[1]) == targets[:, None]
    others = binary.present & ~is_target

    def logits(padded: Padded, weights: Tensor) -> Tensor:
        scaled: Tensor = Rescaling.of(padded.features, weights)(padded.scores)
        return scaled.masked_fill(~padded.present, -1e4)

    def softmax_loss(weights: Tensor) -> Tensor:
        return cross_entropy(logits(softmax, weights), targets)

    def binary_loss(weights: Tensor) -> Tensor:
        # Related and unrelated pairs weigh the same, so that 0.5 is an even call.
        related = logits(binary, weights)
        false_alarms = (softplus(related) * others).sum(1) / others.sum(1)
        return (softplus(-related[is_target]) + false_alarms).mean()

    softmax_weights, binary_weights = _minimise(softmax_loss), _minimise(binary_loss)
    threshold = logits(binary, binary_weights).amax(1).sigmoid().quantile(ABSTENTIONS)
    return Calibration(
        tuple(softmax_weights.tolist()), tuple(binary_weights.tolist()), float(threshold)
    )


def _pad(scores: list[Floats], features: list[Floats]) -> Padded:
    shape = (sum(map(len, scores)), max(map(len, features)))
    padded = Padded(torch.zeros(shape), torch.zeros(*shape, FEATURES), torch.zeros(shape).bool())
    start = 0
    for episode_scores, episode_features in zip(scores, features, strict=True):
        queries, ways = episode_scores.shape
        block = slice(start, start + queries), slice(ways)
        padded.scores[block] = torch.as_tensor(episode_scores)
        padded.features[block] = torch.as_tensor(episode_features)
        padded.present[block] = True
        start += queries
    return padded


@torch.enable_grad()
def _minimise(loss: Callable[[Tensor], Tensor]) -> Tensor:
    weights = torch.zeros(2 * FEATURES, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=80, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        total = loss(weights) + SHRINKAGE * weights.square().sum()
        total.backward()
        return total

    optimizer.step(closure)
    return weights.detach()
