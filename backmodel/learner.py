"""One step of learning, and the state that steps leave behind."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from backmodel.data.dataset import Dataset
from backmodel.data.episodes import Episode, TrainingSampler
from backmodel.errors import TrainingError
from backmodel.matching import gather_support
from backmodel.model import Model
from backmodel.nn.losses import back_loss, draw_negatives
from backmodel.nn.tensors import on
from backmodel.pool import Pool

PAPER_QUERIES = 5
WARMUP_STEPS = 10
LARGEST_GRADIENT = 5.0


def tuned_weights(network: nn.Module) -> dict[str, Tensor]:
    return {name: p.detach() for name, p in network.named_parameters() if p.requires_grad}


def mixed_precision(model: Model) -> torch.autocast:
    """The encoder runs in bfloat16 where the hardware has it. Scores never do."""
    if model.device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = any(torch.cpu.get_capabilities().get(f) for f in ("avx512_bf16", "amx_bf16"))
    return torch.autocast(
        model.device.type, torch.bfloat16, native and model.settings.mixed_precision
    )


class Learner:
    """Trains a copy of a model. `averaged`, a moving average of that copy, is the one to keep."""

    def __init__(self, start: Model, dataset: Dataset, classes: Sequence[str]) -> None:
        self.settings = settings = start.settings
        self.dataset = dataset
        self.averaged = replace(start, network=copy.deepcopy(start.network)).to_best_device()
        self._model = replace(start, network=copy.deepcopy(start.network).train()).to_best_device()
        self._optimizer = self._model.network.optimizer()
        self._rates = [group["lr"] for group in self._optimizer.param_groups]
        self._sampler = TrainingSampler(
            dataset.corpus, classes, settings.ways, settings.shots, settings.seed
        )

    def episode(self, number: int) -> Episode:
        queries = self._sampler.ways if self._model.network.reads_names else PAPER_QUERIES
        return self._sampler.draw(number, queries)

    def step(self, number: int) -> tuple[float, int]:
        """Learn from the episode of this number, from 1. Returns its loss and its texts' count."""
        episode, rotate = self.episode(number), self._model.network.reads_names
        with torch.random.fork_rng(devices=[]):
            generator = torch.manual_seed(self.settings.seed * 1_000_003 + number)
            with mixed_precision(self._model):
                pool = Pool(self._model, self.dataset, [episode])
            views = _views(episode) if rotate else [(episode, False, 1.0)]
            losses = [
                share * self._loss(pool, view, names, generator) for view, names, share in views
            ]
        loss = torch.stack(losses).sum()
        self._optimizer.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self._model.network.parameters(), LARGEST_GRADIENT)
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * min(1, number / WARMUP_STEPS)
        self._optimizer.step()
        self._average()
        # The one value that is read back, so a GPU has the whole step queued before any wait.
        value = loss.detach().where(norm.isfinite(), torch.nan).item()
        if not math.isfinite(value):
            raise self._diverged(number)
        return value, len(episode.rows)

    def _loss(
        self, pool: Pool, episode: Episode, use_names: bool, generator: torch.Generator
    ) -> Tensor:
        support = gather_support(pool.encoded, pool.sources(episode, use_names=use_names))
        scores = self._model.network.adapt(support)(pool.queries(episode))
        targets = on(self._model.device, episode.targets)
        negatives = draw_negatives(support.classes, generator)
        gamma, lambda_ = self.settings.gamma, self.settings.lambda_
        return back_loss(scores, targets, support.classes, negatives, gamma, lambda_)

    def _average(self) -> None:
        current = tuned_weights(self._model.network)
        for name, average in tuned_weights(self.averaged.network).items():
            average.lerp_(current[name], 1 - self.settings.averaging)

    def _diverged(self, step: int) -> TrainingError:
        return TrainingError(
            f"Training diverged at step {step}: the loss is no longer finite. "
            f"Lower learning_rate (now {self.settings.learning_rate:g}) or lambda."
        )

    def state(self) -> dict[str, Any]:
        return {
            "weights": tuned_weights(self._model.network),
            "averaged": tuned_weights(self.averaged.network),
            "optimizer": self._optimizer.state_dict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._model.network.load_state_dict(state["weights"], strict=False)
        self.averaged.network.load_state_dict(state["averaged"], strict=False)
        self._optimizer.load_state_dict(state["optimizer"])


def _views(episode: Episode) -> Iterator[tuple[Episode, bool, float]]:
    """Many tasks from one episode's texts, since encoding them is nearly all of a step's cost.

    Each comes with whether names count, and its share of the loss: a third for zero-shot, and the
    rest for the rotations, with and without names in turn.
    """
    rotations = list(episode.rotations())
    for turn, rotation in enumerate(rotations):
        yield rotation, turn % 2 == 1, 2 / 3 / len(rotations)
    everything = [[*s, *q] for s, q in zip(episode.support, episode.queries, strict=True)]
    yield Episode(episode.classes, [[] for _ in everything], everything), True, 1 / 3
