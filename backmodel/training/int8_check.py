"""Measuring what an 8-bit encoder costs a model in accuracy.

The difference between two accuracies moves by more than the limit whenever a few near ties turn
over. So no label is read: the model's own scores say how much worse each changed answer is.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from backmodel.classifier import Classifier
from backmodel.data.corpus import Corpus
from backmodel.evaluation.held_out import HeldOutTask, task_of_classes
from backmodel.model import Model
from backmodel.model.backbones import compiled, on_torch

MAX_WAYS = 50


def with_int8_cost(model: Model, corpus: Corpus, classes: Sequence[str]) -> Model:
    """The model, with a record of what 8 bits cost it on a task of these classes."""
    ways = model.network.max_ways(MAX_WAYS)
    cost = int8_cost(model, task_of_classes(corpus, classes[:ways]))
    return replace(model, record=replace(model.record, int8_cost=cost))


def int8_cost(model: Model, task: HeldOutTask) -> float | None:
    """The accuracy that 8 bits are expected to cost. None if the encoder has no such form."""
    if (rounded := compiled(model, int8=True)) is None:
        return None
    examples = task.corpus.take(max(task.examples.values(), key=len)).examples()
    given = (examples, ()) if model.network.reads_examples else ((), {it for _, it in examples})
    exact, found = (
        Classifier(each).prepare(*given).scores(task.texts) for each in (on_torch(model), rounded)
    )
    return float(np.mean(exact.max(1) - exact[range(len(exact)), found.argmax(1)]))
