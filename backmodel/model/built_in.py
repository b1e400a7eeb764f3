"""The two models that need no training, on the default encoder."""

import hashlib
from dataclasses import replace
from functools import cached_property

from backmodel.config import Settings
from backmodel.engine.calibration import Calibration
from backmodel.model.model import Model, TrainingRecord

# From `python -m benchmarks.quality base-calibration base-int8-cost`.
_BASE_INT8_COST = 0.0013
_BASE_CALIBRATION = Calibration(
    softmax=(
        *(0.347, -0.099, 0.057, 0.143, 0.065, 0.203, 0.036, -0.265),
        *(0.0, 0.550, 0.456, -0.567, 0.0, 0.544, 0.0, 0.0),
    ),
    binary=(
        *(-0.421, -0.004, -0.058, 0.435, 0.019, 0.329, 0.0, 0.0),
        *(2.746, 1.031, -0.125, 0.465, 0.090, 0.215, 0.0, 0.0),
    ),
    abstain_threshold=0.252,
)


class _BuiltIn(Model):
    @cached_property
    def version(self) -> str:
        """A hash of its recipe. Each machine works out its new weights, and rounds them its way."""
        recipe = self.network.embedder.revision, self.settings.method, self.calibration
        return hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]


def base() -> Model:
    """BACK as training would start it."""
    model = like_base(_BuiltIn.create(Settings(steps=0)))
    record = TrainingRecord(int8_cost=_BASE_INT8_COST)
    return replace(model, record=record, trained_texts=frozenset())


def like_base(model: Model) -> Model:
    """The model with `base`'s calibration, if it is the `tuned` BACK."""
    return replace(model, calibration=_BASE_CALIBRATION) if model.has_head else model


def untuned() -> Model:
    """The frozen baseline."""
    return _BuiltIn.create(Settings(method="frozen"))
