"""How long to train on a user's own labels.

An episode of 77 ways reads forty times the text of one of 5. So, unless `steps` is set, every
model gets the same number of tokens, and is validated as often.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from backmodel.config import Settings
from backmodel.data.corpus import Corpus
from backmodel.data.holdout import RowSplit
from backmodel.evaluation.held_out import estimate_tokens, task_for_validation

TOKENS = 440_000
MAX_EPOCHS = 10
VALIDATIONS = 4  # after the one at step 0
TOKENS_PER_VALIDATED = 7  # of training, which keeps validation under a quarter of the time
NAME_TOKENS = 18  # of a label's name and its prompt
STEP_TOKENS = 200  # as many as could be read in the time that a step takes anyway
SAMPLE = 200  # texts whose lengths are kept


@dataclass(frozen=True)
class Schedule:
    """`lengths` are those of a sample of the training texts, in tokens."""

    tokens: int
    lengths: tuple[int, ...]
    labels: int

    @classmethod
    def of(cls, corpus: Corpus, split: RowSplit) -> "Schedule":
        rows = split.trial_rows(corpus)
        lengths = [estimate_tokens(corpus.texts[row]) for row in rows]
        least = TOKENS_PER_VALIDATED * task_for_validation(corpus, split).tokens
        tokens = max(min(TOKENS, MAX_EPOCHS * sum(lengths)), least)
        return cls(tokens, tuple(lengths[:SAMPLE]), len({corpus.labels[row] for row in rows}))

    def episode_tokens(self, settings: Settings) -> float:
        length = fmean(min(length, settings.max_tokens) for length in self.lengths)
        return min(settings.ways, self.labels) * ((settings.shots + 1) * length + NAME_TOKENS)

    def missing(self, named: Mapping[str, Any]) -> dict[str, int | float]:
        """Those of `steps`, `validate_every` and `averaging` that are not among the `named`."""
        settings = Settings.of(named)
        if settings.preset != "tuned":
            return {}
        between = self.tokens / (self.episode_tokens(settings) + STEP_TOKENS) / VALIDATIONS
        steps = settings.steps if "steps" in named else VALIDATIONS * max(2, round(between))
        found = {
            "steps": steps,
            "validate_every": max(1, -(-steps // VALIDATIONS)),
            "averaging": round(max(0, 1 - 8 / max(1, steps)), 4),  # over the last eighth
        }
        return {name: value for name, value in found.items() if name not in named}
