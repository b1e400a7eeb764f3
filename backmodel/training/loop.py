"""The training loop. Progress bars, Ray Tune and MLflow attach to it through a callback."""

import copy
import io
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.result import EvalResult, Mistake
from backmodel.model import Model, TrainingRecord
from backmodel.training.distillation import with_fewer_layers
from backmodel.training.learner import Learner, tuned_weights

STATE = "training.pt"


class Progress:
    """Where a training run stands. The callback gets it at step 0, and after every step.

    Attributes:
        result: The validation result, on the steps that have one.
        best: The best validation result so far, which came at `best_step`.
        seconds: Spent on training and validation, but not in the callback.
        validation_seconds: What the latest validation took.
        done: Whether this is the last call.
    """

    best: EvalResult

    def __init__(self, learner: Learner, record: TrainingRecord, steps: int) -> None:
        self._learner, self._record = learner, record
        self._best_weights: dict[str, Tensor] = {}
        self.steps = steps
        self.step = self.best_step = self.texts_seen = 0
        self.seconds = self.validation_seconds = 0.0
        self.loss: float | None = None
        self.result: EvalResult | None = None

    @property
    def done(self) -> bool:
        settings = self._learner.settings
        waited = self.step - self.best_step >= settings.patience * settings.validate_every
        return self.step >= self.steps or bool(settings.patience and self.result and waited)

    def best_model(self) -> Model:
        """A copy of the model as it was at its best step."""
        network = copy.deepcopy(self._learner.averaged.network)
        network.load_state_dict(self._best_weights, strict=False)
        record = replace(self._record, step=self.best_step, validation=self.best.score)
        return replace(self._learner.averaged, network=network, record=record)

    def save_state(self, folder: str | Path) -> None:
        """Write all that `train(resume=folder)` needs. The sampler's state is the step."""
        best = {name: values.tolist() for name, values in self.best.by_condition.items()}
        state = {
            "learner": self._learner.state(),
            "counts": (self.step, self.best_step, self.texts_seen, self.seconds, self.loss),
            "best": (best, self.best.ways, list(map(tuple, self.best.mistakes))),
            "best_weights": self._best_weights,
        }
        content = io.BytesIO()  # Given a path, torch reports a full disk as a RuntimeError.
        torch.save(state, content)
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, STATE).write_bytes(content.getbuffer())

    def _restore(self, folder: str | Path) -> None:
        state: dict[str, Any] = torch.load(Path(folder, STATE), "cpu", weights_only=True)
        self._learner.restore(state["learner"])
        self.step, self.best_step, self.texts_seen, self.seconds, self.loss = state["counts"]
        best, ways, mistakes = state["best"]
        by_condition = {name: np.array(values) for name, values in best.items()}
        self.best = EvalResult(by_condition, ways, [Mistake(*mistake) for mistake in mistakes])
        self._best_weights = state["best_weights"]

    def _note(self, result: EvalResult) -> None:
        self.result = result
        # On rows, the untrained model competes later, when there are more of them.
        is_first = self.step == 0 or (self.best_step == 0 and result.is_of_rows)
        if is_first or result.score > self.best.score:
            self.best, self.best_step = result, self.step
            weights = tuned_weights(self._learner.averaged.network)
            self._best_weights = {name: value.clone() for name, value in weights.items()}


def train(
    model: Model,
    dataset: Dataset,
    classes: Sequence[str],
    validate: Callable[[Model], EvalResult] | None = None,
    *,
    callback: Callable[[Progress], None] | None = None,
    resume: str | Path | None = None,
    steps: int | None = None,
    untrained: EvalResult | None = None,
) -> Model:
    """Train a copy of `model` on these classes' rows, and return it as it was at its best step.

    Without `validate`, that is its last step. `steps` overrules the setting. `untrained` is the
    validation at step 0, if that is known. The same settings give the same model, with or without
    a stop and a `resume` on the way.
    """
    learner = Learner(with_fewer_layers(model, dataset, classes), dataset, classes)
    sources = tuple(dict.fromkeys(dataset.corpus.origins.values()))
    record = TrainingRecord(
        tuple(classes), dataset.fingerprint, sources, clean=dataset.corpus.is_cleaned
    )
    progress = Progress(learner, record, model.settings.steps if steps is None else steps)
    if resume:
        progress._restore(resume)
    first = progress.step + 1 if resume else 0
    for step in range(first, progress.steps + 1):
        began = time.perf_counter()
        progress.step, progress.result = step, None
        if step:
            progress.loss, texts = learner.step(step)
            progress.texts_seen += texts
        if validate and (step % model.settings.validate_every == 0 or step == progress.steps):
            known, trained = None if step else untrained, time.perf_counter()
            progress._note(known or validate(learner.averaged))
            progress.validation_seconds = time.perf_counter() - trained
        progress.seconds += time.perf_counter() - began
        if callback:
            callback(progress)
        if progress.done:
            break
    if validate:
        return progress.best_model()
    return replace(learner.averaged, record=replace(record, step=progress.step))
