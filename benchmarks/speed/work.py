"""The work that inference is timed on: Banking77's 77 classes, with five examples each."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from backmodel.data.episodes import sample_rows
from benchmarks.bench import Bench
from benchmarks.speed.timing import seconds
from benchmarks.training import swept
from sweeps.config import Preference
from sweeps.state.ledger import winner_folder

TEXTS = 2000
SHOTS = 5


@dataclass(frozen=True)
class Work:
    model: Path
    examples: list[tuple[str, str]]
    texts: list[str]
    answers: list[str]

    @property
    def labels(self) -> list[str]:
        return sorted({label for _, label in self.examples})


def champion(bench: Bench, name: str, prefer: Preference = "accuracy") -> Path:
    """The model that a default sweep registers."""
    ledger = swept(bench, name, prefer)
    assert ledger.sweep.verdict
    winner = ledger.sweep.verdict.winner
    return Path(winner_folder(ledger.folder, winner.trial, winner.step).path)


def banking(bench: Bench) -> Work:
    corpus = bench.corpus("banking77")
    drawn = sample_rows(corpus, list(corpus.rows_by_label), SHOTS, seed=0)
    given = [row for rows in drawn.values() for row in rows]
    asked = np.random.default_rng(0).permutation(np.setdiff1d(range(len(corpus)), given))[:TEXTS]
    return Work(
        champion(bench, "example"),
        [(corpus.texts[row].text, corpus.labels[row]) for row in given],
        [corpus.texts[row].text for row in asked],
        [corpus.labels[row] for row in asked],
    )


@cache
def setfit(bench: Bench) -> tuple[Any, float]:
    """SetFit, fitted on the examples, and the seconds from them to its first answer."""
    from benchmarks.peers import SetFitModel, fit_setfit

    work, folder = banking(bench), bench.out / "models" / "setfit"

    def fit() -> float:
        fitted = []
        taken = seconds(lambda: fitted.append(fit_setfit(*zip(*work.examples, strict=True))))
        fitted[0].save_pretrained(folder)
        return taken

    taken = bench.result("setfit fit seconds", fit)
    return SetFitModel.from_pretrained(str(folder)), taken
