"""One training step of each preset, on HuffPost. The peers get the same episodes."""

import copy
from collections.abc import Callable
from itertools import count

import numpy as np
import torch

from backmodel.config import Settings
from backmodel.data.episodes import Episode
from backmodel.data.splits import split_classes
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.pool import Pool
from backmodel.model import Model
from backmodel.nn.tensors import Tokens, to_device
from backmodel.research.paper import PaperBack
from backmodel.training.learner import Learner
from benchmarks.bench import Bench
from benchmarks.speed.as_written import logits_and_loss
from benchmarks.speed.timing import Row, in_turn, ratios, row, seconds

STEPS = 8  # in a round
VECTORS = "glove.6B.50d.21k.txt.gz"


def training(bench: Bench) -> str:
    return ratios([_paper(bench), _tuned(bench)])


def _paper(bench: Bench) -> Row:
    settings = Settings.of({"preset": "paper", "encoder": str(bench.data / VECTORS), "shots": 5})
    learner, peer = _learner(bench, settings)
    assert isinstance(peer.network, PaperBack)
    network, optimizer = peer.network, peer.network.optimizer()

    def padded(rows: list[int]) -> Tokens:
        return learner.criterion.dataset.tokens.take(rows).batch(np.arange(len(rows)), peer.device)

    def as_written(episode: Episode) -> tuple[torch.Tensor, torch.Tensor]:
        texts = padded(episode.query_rows), padded([r for rows in episode.support for r in rows])
        return logits_and_loss(
            network, *texts, to_device(peer.device, episode.targets), settings.shots
        )

    def step(number: int) -> None:
        optimizer.zero_grad()
        as_written(learner.criterion.episode(number))[1].backward()
        optimizer.step()

    with torch.no_grad():
        episode = learner.criterion.episode(1)
        pool = Pool(peer, learner.criterion.dataset, [episode])
        ours = (
            pool.matcher(episode, use_names=False)
            .uncalibrated(pool.queries(episode))
            .softmax_logits
        )
        torch.testing.assert_close(ours, as_written(episode)[0], atol=1e-2, rtol=1e-2)
    network.train()
    times = in_turn(_steps(learner.step), _steps(step))
    rates = ([1 / each for each in values] for values in times)
    return row("`paper`, 10 ways and 5 shots, against the equations as written", *rates, "steps/s")


def _tuned(bench: Bench) -> Row:
    learner, peer = _learner(bench, Settings())
    embedder, dataset = peer.network.train().embedder, learner.criterion.dataset

    def step(number: int) -> None:
        episode = learner.criterion.episode(number)
        names = {text for label in episode.classes for text, _ in dataset.names[label, True]}
        texts = dataset.tokens.take([*episode.rows, *names], first_window=True)
        tokens = texts.batch(np.arange(len(texts.lengths)), peer.device)
        embedder.zero_grad()
        with peer.mixed_precision():
            states = embedder(embedder.table(tokens.ids), tokens.mask)
        states.float().square().mean().backward()

    times = in_turn(_steps(learner.step), _steps(step))
    spent = ([1000 * each for each in values] for values in times)
    return row("`tuned`, against its encoder's forward and backward pass", *spent, "ms")


def _learner(bench: Bench, settings: Settings) -> tuple[Learner, Model]:
    """A learner, and a copy of its starting model for the peer."""
    corpus, start = bench.corpus("huffpost"), Model.create(settings)
    learner = Learner(start, Dataset.build(corpus, start.tokenizer), split_classes(corpus).train)
    return learner, copy.deepcopy(start).to_best_device()


def _steps(step: Callable[[int], object]) -> Callable[[], float]:
    """Measures the seconds a step, on the next few episodes."""
    numbers = count(1)

    def round_() -> None:
        for _ in range(STEPS):
            step(next(numbers))
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    return lambda: seconds(round_) / STEPS
