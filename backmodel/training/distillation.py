"""The setting `layers`: a shallower encoder, taught to give the whole encoder's vectors."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from backmodel.evaluation.dataset import Dataset
from backmodel.model import Model
from backmodel.training.criteria import Criterion
from backmodel.training.learner import Learner

STEPS = 400
STEP_TOKENS = 700
MAX_TOKENS = 120_000  # of the texts that are learned from
MAX_EPOCHS = 20

_SETTINGS = {
    "preset": "tuned",
    "method": "back",
    "learning_rate": 3e-4,
    "tuned_layers": 1,
    "averaging": 0.9,
}


class Distillation(Criterion):
    """The cosine with a teacher's vectors, on the classes' rows and names. It reads no labels."""

    def __init__(
        self, teacher: Model, model: Model, dataset: Dataset, classes: Sequence[str]
    ) -> None:
        super().__init__(model, dataset, classes)
        rows = [row for label in classes for row in dataset.corpus.rows_by_label[label]]
        names = {text for label in classes for text, _ in dataset.names[label, False]}
        texts = np.random.default_rng(self.settings.seed).permutation([*rows, *sorted(names)])
        totals = dataset.tokens.take(texts, first_window=True).lengths.cumsum()
        self._texts = texts[totals <= MAX_TOKENS]
        self._batch = min(max(8, STEP_TOKENS * len(texts) // int(totals[-1])), len(self._texts))
        self.steps = min(STEPS, MAX_EPOCHS * len(self._texts) // self._batch)
        with torch.no_grad():
            tokens = dataset.tokens.take(self._texts, first_window=True)
            self._wanted = teacher.encode(tokens, mixed=True).pooled

    def loss(self, number: int, generator: torch.Generator) -> tuple[Tensor, int]:
        chosen = torch.randperm(len(self._texts), generator=generator)[: self._batch]
        found = self._encode(self._texts[chosen.numpy()].tolist()).pooled
        return 1 - (found * self._wanted[chosen]).sum(1).mean(), self._batch


def with_fewer_layers(model: Model, dataset: Dataset, classes: Sequence[str]) -> Model:
    """An untrained model, cut to its setting `layers`. If it has no more than that, itself."""
    settings, depth = model.settings, model.network.embedder.depth
    if settings.layers is None or 0 < depth <= settings.layers:
        return model
    teacher, student = (model.with_settings(settings.replace(_SETTINGS)) for _ in range(2))
    student.network.embedder.keep_layers(settings.layers)
    learner = Learner(student, dataset, classes, partial(Distillation, teacher.to_best_device()))
    assert isinstance(learner.criterion, Distillation)
    for step in range(1, learner.criterion.steps + 1):
        learner.step(step)
    return learner.averaged.with_settings(settings)
