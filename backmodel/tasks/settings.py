"""A task's settings: its `model`, and its defaults for the options of a classification."""

from collections.abc import Mapping
from typing import Any

from backmodel.errors import InputError
from backmodel.options import Options
from backmodel.phrases import suggestion

# `explain` quotes the examples, which not every caller may see.
KEYS = ["model", *(name for name in Options.model_fields if name != "explain")]
MAX_MODEL = 1_000  # characters


def checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON values, without those that are None. Numbers and switches may come as strings."""
    for key in settings.keys() - KEYS:
        raise InputError("settings", f"there is no {key[:80]!r}. {suggestion(key[:80], KEYS)}")
    options = Options.of(defaults(settings))
    if options.multi_label and options.precision is not None:
        problem = "it is for one label a text. Unset it or `multi_label`, and use `threshold`."
        raise InputError("precision", problem)
    found = options.model_dump(exclude_unset=True)
    if (model := settings.get("model")) is None:
        return found
    if not (isinstance(model, str) and model.isprintable() and 0 < len(model) <= MAX_MODEL):
        raise InputError("model", "expected `base`, a models:/ address or a checkpoint's folder.")
    return {"model": model, **found}


def defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are options."""
    return {key: value for key, value in settings.items() if key != "model"}
