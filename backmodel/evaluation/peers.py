"""What a user could have had with no training."""

from dataclasses import replace

from backmodel.config import DEFAULT_ENCODER, ENCODER_SETTINGS, Settings
from backmodel.model import Model, built_in


def base_of(start: Model) -> Model:
    """`base`, on the encoder of a model that has not been trained."""
    own = start.settings.as_dict()
    settings = Settings.of({name: own[name] for name in ENCODER_SETTINGS})
    model = built_in.like_base(start.with_settings(settings))
    return replace(model, trained_texts=frozenset()).to_best_device()


def base_name(encoder: str) -> str:
    return "base" if encoder == DEFAULT_ENCODER else f"base on {encoder}"
