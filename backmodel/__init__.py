"""A text classifier that learns a new class from its name and a few examples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from backmodel.errors import BackmodelError
from backmodel.records import Prediction

if TYPE_CHECKING:
    from backmodel.classifier import Classifier, Task

__version__ = "0.2.0"
__all__ = ["BackmodelError", "Classifier", "Prediction", "Task"]


def __getattr__(name: str) -> Any:
    # Importing the engine takes time, which `backmodel --help` should not pay.
    if name in ("Classifier", "Task"):
        return getattr(import_module("backmodel.classifier"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
