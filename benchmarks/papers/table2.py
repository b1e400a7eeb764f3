"""BACK's cells in Table 2 of Pang et al. (2021), beside a baseline that needs no training."""

import tomllib
from dataclasses import replace
from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np

from backmodel.config import Condition, EvalSpec, Settings
from backmodel.data import Corpus
from backmodel.data.splits import split_classes
from backmodel.engine.arrays import Floats, runs, unit
from backmodel.evaluation.episodic import draw_episodes
from benchmarks.bench import Bench
from benchmarks.papers.studies import GLOVE, run_cell
from benchmarks.tables import percent, table
from sweeps.config import load
from sweeps.state.plan import make_start
from sweeps.study.measures import MAX_TEXTS

OFFICIAL = "fewrel_official"
OFFICIAL_TRAINING = 64  # FewRel's own training relations have Bao et al.'s first numbers
HELD_OUT = 8  # one in so many of them is for validation
VALIDATIONS = 5
SMOOTHING = 1e-3  # of a word's weight, as in Arora et al. (2017)

CELLS: dict[tuple[str, int], dict[str, Any]] = {
    ("huffpost", 1): {"steps": 8000},
    ("huffpost", 5): {"steps": 6000},
    (OFFICIAL, 1): {"steps": 6000},
    (OFFICIAL, 5): {"steps": 2000},
    ("reuters", 1): {"steps": 750, "max_tokens": 64},
    ("reuters", 5): {"steps": 400, "max_tokens": 64},
    ("fewrel", 1): {"steps": 1500},
    ("fewrel", 5): {"steps": 750},
}


def table2(bench: Bench) -> str:
    study = load("table2")
    published = dict(
        zip(study["study"]["columns"], study["rows"]["BACK"]["published"], strict=True)
    )
    rows = []
    for (name, shots), settings in CELLS.items():
        if not bench.chosen([name, f"{name}-{shots}"]):
            continue
        corpus, column = _corpus(bench, name), f"5-way {shots}-shot"
        every = settings["steps"] // VALIDATIONS
        settings = {"shots": shots, "centre_vectors": True, "validate_every": every, **settings}
        run = partial(run_cell, bench, "table2", "BACK", {name: corpus}, settings)
        found = bench.result(f"table2 {name} {shots}", run)
        mean = bench.result(f"mean {name} {shots}", partial(_untrained, bench, corpus, shots))
        figures = percent(found[column]), published[f"{name.partition('_')[0]}: {column}"]
        cost = settings["steps"], found["step"], round(found["minutes"])
        rows.append([name, shots, *figures, percent(mean), *cost])
    costs = "Steps", "Best step", "Minutes"
    return table(["Data", "Shots", "BACK", "Published", "Untrained", *costs], rows)


def _corpus(bench: Bench, name: str) -> Corpus:
    if name != OFFICIAL:
        return bench.corpus(name)
    benchmarks = tomllib.loads((files("backmodel.research") / "bao.toml").read_text())
    relations = benchmarks["fewrel"]["names"]
    training = relations[:OFFICIAL_TRAINING]
    splits = dict.fromkeys(relations, "test") | dict.fromkeys(training, "train")
    splits |= dict.fromkeys(training[::HELD_OUT], "val")
    corpus = bench.corpus("fewrel")
    assert splits.keys() == corpus.rows_by_label.keys()
    return replace(corpus, given_splits=splits)


def _untrained(bench: Bench, corpus: Corpus, shots: int) -> float:
    """The cosine to each class's mean, on the episodes that the study tests on."""
    vectors, classes = _weighted_means(bench, corpus), getattr(split_classes(corpus), bench.split)
    condition = Condition(shots=shots, use_names=False)
    spec = EvalSpec(
        ways=5, conditions=(condition,), episodes=3000, queries=5, texts=MAX_TEXTS, seed=1
    )
    right = []
    for episode in draw_episodes(corpus, classes, spec)[condition]:
        means = unit(np.stack([vectors[rows].mean(0) for rows in episode.support]))
        right += list((vectors[episode.query_rows] @ means.T).argmax(1) == episode.targets)
    return float(np.mean(right))


def _weighted_means(bench: Bench, corpus: Corpus) -> Floats:
    """Each text's words, with those that are common in the training classes counting less."""
    settings = Settings.of({"preset": "paper", "encoder": str(bench.data / GLOVE)})
    model, dataset, _ = make_start(corpus, settings)
    words, texts = model.network.embedder.table.weight.numpy(), dataset.tokens
    training = [row for c in split_classes(corpus).train for row in corpus.rows_by_label[c]]
    known = texts.take(training)
    counts = np.bincount(known.ids[runs(known.starts, known.lengths)], minlength=len(words))
    weighted = words * (SMOOTHING / (SMOOTHING + counts / counts.sum()))[:, None]
    spans = zip(texts.starts, texts.starts + texts.lengths, strict=True)
    means = unit(np.stack([weighted[texts.ids[start:end]].mean(0) for start, end in spans]))
    return unit(means - means[training].mean(0))
