"""How to train on a user's own labels: the size of an episode, and how many to take.

An episode has about as many texts whether the labels are few or many. Training takes a number of
epochs, up to a number of tokens.

Few examples are soon learned by heart, and the encoder then forgets more than it gains. So the
model that is kept is a blend: the weights' moving average, which starts from the untrained ones,
and keeps more of those the fewer the examples are.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean, median_high
from typing import Any

from backmodel.config import DEFAULT_ENCODER, Settings
from backmodel.data.corpus import Corpus
from backmodel.data.holdout import RowSplit
from backmodel.evaluation.held_out import estimate_tokens

WAYS = 24
EPISODE_TEXTS = 48
EPOCHS = 10
MIN_STEPS = 24
TOKENS = 300_000
LEARNING_RATE = 3e-4  # for BACK on the default encoder. Larger encoders need smaller steps.
EVEN_BLEND = 9  # examples a label, at which half of the blend is untrained
VALIDATIONS = 4  # after the one at step 0
NAME_TOKENS = 18  # of a label's name and its prompt
SAMPLE = 200  # texts whose lengths are kept


@dataclass(frozen=True)
class Schedule:
    """`lengths` are those of a sample of the texts, in tokens, and `sizes` those of the labels."""

    lengths: tuple[int, ...]
    sizes: tuple[int, ...]
    validations: int = VALIDATIONS

    @classmethod
    def of(cls, corpus: Corpus, split: RowSplit) -> "Schedule":
        """Few validation rows would choose a step by chance, so they see only the last."""
        part = corpus.take(split.final_rows)
        return cls(
            tuple(map(estimate_tokens, part.texts[:SAMPLE])),
            tuple(map(len, part.rows_by_label.values())),
            1 if split.folds else VALIDATIONS,
        )

    def recipe(self, named: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `ways`, `shots`, `tuned_layers` and `learning_rate` that are not `named`."""
        if (settings := Settings.of(named)).preset != "tuned":
            return {}
        ways = min(WAYS, len(self.sizes))
        shots = max(1, min(EPISODE_TEXTS // ways, median_high(self.sizes)) - 1)
        found = {"ways": ways, "shots": shots, "tuned_layers": 1.0}
        if (settings.method, settings.encoder) == ("back", DEFAULT_ENCODER):
            found["learning_rate"] = LEARNING_RATE
        return {name: value for name, value in found.items() if name not in named}

    def missing(self, named: Mapping[str, Any]) -> dict[str, int | float]:
        """Those of `steps`, `validate_every` and `averaging` that are not among the `named`."""
        settings = Settings.of(named)
        if settings.preset != "tuned":
            return {}
        steps = settings.steps if "steps" in named else self._steps(settings)
        untrained = EVEN_BLEND / (EVEN_BLEND + median_high(self.sizes))
        found = {
            "steps": steps,
            "validate_every": max(1, -(-steps // self.validations)),
            "averaging": round(untrained ** (1 / max(1, steps)), 8),
        }
        return {name: value for name, value in found.items() if name not in named}

    def _steps(self, settings: Settings) -> int:
        ways = min(settings.ways, len(self.sizes))
        texts = ways * fmean(min(settings.shots + 1, size) for size in self.sizes)
        length = fmean(min(length, settings.max_tokens) for length in self.lengths)
        by_tokens = TOKENS / (texts * length + ways * NAME_TOKENS)
        return max(MIN_STEPS, round(min(EPOCHS * sum(self.sizes) / texts, by_tokens)))
