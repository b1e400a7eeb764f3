"""A network with its tokenizer, how one is made, and its folder on disk."""

from backmodel.engine.backbone import text_hash
from backmodel.model.model import Model, TrainingRecord

__all__ = ["Model", "TrainingRecord", "text_hash"]
