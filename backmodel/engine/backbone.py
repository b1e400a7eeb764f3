"""All that the engine needs of a trained model."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from backmodel.cancellation import cancellable
from backmodel.engine.calibration import Calibration
from backmodel.engine.encoder import Encoder, Encoding, encodings
from backmodel.engine.tokenization import Tokenizer
from backmodel.phrases import folded
from backmodel.records import Text

BATCH = 512  # texts that are encoded at once


@dataclass(frozen=True)
class BackWeights:
    """What BACK learns beside its encoder. `nn/tuned.py` has the equations."""

    log_priors: tuple[float, ...]  # by `Kind` of support
    beta: float  # 0 without instance attention
    tau: float
    chance_match: float | None  # None without bi-directional attention


@dataclass(frozen=True)
class Facts:
    """A model, less its encoder, as values that JSON can hold.

    Attributes:
        back: None for any method but the `tuned` BACK.
        trained_texts: The `text_hash` of every text that training drew, where that is known.
        described: Its `entities`, `encoder_revision`, `settings` and `training`, for users.
    """

    calibration: Calibration
    back: BackWeights | None
    trained_texts: frozenset[int] | None
    described: dict[str, Any]
    reads_names: bool = True
    reads_prompts: bool = True
    reads_examples: bool = True


@dataclass(frozen=True, eq=False)
class Backbone:
    """`method` is a kind of `Matching`, which stands for all the evidence of a model that is not
    BACK."""

    tokenizer: Tokenizer
    encoder: Encoder
    facts: Facts
    method: Callable[..., Any] | None = None

    def encode(self, texts: Sequence[Text]) -> list[Encoding]:
        found: list[Encoding] = []
        for start in cancellable(range(0, len(texts), BATCH)):
            tokens = self.tokenizer(texts[start : start + BATCH])
            found += encodings(tokens, self.encoder(tokens))
        return found


def text_hash(text: Text) -> int:
    """Enough to know a text again, and far too little to recover it from."""
    return zlib.crc32(folded(text.text).encode())


def by_hash(text: Text) -> tuple[int, str, Any, Any]:
    """An order that looks random, and depends on the texts alone."""
    return zlib.crc32(text.text.encode()), text.text, text.head or (), text.tail or ()
