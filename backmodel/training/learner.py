"""One step of learning, and the state that steps leave behind."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn

from backmodel.errors import TrainingError
from backmodel.evaluation.dataset import Dataset
from backmodel.model import Model
from backmodel.model.devices import seeded
from backmodel.training.criteria import Criterion

WARMUP_STEPS = 10
MAX_GRADIENT_NORM = 5.0


def tuned_weights(network: nn.Module) -> dict[str, Tensor]:
    return {name: p.detach() for name, p in network.named_parameters() if p.requires_grad}


class Learner:
    """Trains a copy of a model. `averaged`, a moving average of that copy, is the one to keep."""

    def __init__(
        self,
        start: Model,
        dataset: Dataset,
        classes: Sequence[str],
        criterion: Callable[[Model, Dataset, Sequence[str]], Criterion] | None = None,
    ) -> None:
        """By default, the criterion is the one that the network names."""
        criterion = criterion or resolve_name(start.network.criterion)
        self.settings = start.settings
        self._model = replace(start, network=copy.deepcopy(start.network).train()).to_best_device()
        self.criterion = criterion(self._model, dataset, classes)
        # Copied after the criterion, which may have told the network about the data.
        averaged = copy.deepcopy(self._model.network).eval()
        self.averaged = replace(start, network=averaged).to_best_device()

    @cached_property
    def _optimizer(self) -> torch.optim.Optimizer:
        """Made at the first step, since a baseline that takes none has none."""
        optimizer = self.criterion.optimizer()
        self._rates = [group["lr"] for group in optimizer.param_groups]
        return optimizer

    def step(self, number: int) -> tuple[float, int]:
        """Take the step of this number, from 1. Returns its loss and its texts' count."""
        self._optimizer.zero_grad()
        with seeded(self.settings.seed * 1_000_003 + number, self._model.device) as generator:
            loss, texts = self.criterion.loss(number, generator)
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self._model.network.parameters(), MAX_GRADIENT_NORM)
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * min(1, number / WARMUP_STEPS)
        self._optimizer.step()
        self._average()
        # The one value that is read back, so a GPU has the whole step queued before any wait.
        value = loss.detach().where(norm.isfinite(), torch.nan).item()
        if not math.isfinite(value):
            raise self._diverged(number)
        return value, texts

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
            "scaffold": self.criterion.aux_params.state_dict(),  # the key that states have
            "optimizer": self._optimizer.state_dict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._model.network.load_state_dict(state["weights"], strict=False)
        self.averaged.network.load_state_dict(state["averaged"], strict=False)
        self.criterion.aux_params.load_state_dict(state.get("scaffold", {}))
        self._optimizer.load_state_dict(state["optimizer"])
