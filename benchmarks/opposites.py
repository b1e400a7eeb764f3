"""Texts that share their words and mean the opposite.

`opposites.csv` is model-written and model-labelled: 20 pairs of labels, each with five pairs of
texts. Every other pair of labels is for training, and the rest are scored.
"""

import csv
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import fmean

from backmodel import Classifier
from backmodel.config import Settings
from backmodel.data import Corpus
from backmodel.data.loading import merge
from backmodel.evaluation.dataset import Dataset
from backmodel.model import Model, built_in
from backmodel.records import Text
from backmodel.training.loop import train
from benchmarks.bench import Bench
from benchmarks.rows import BenchRows
from benchmarks.tables import percent, table

STEPS = 100

Family = list[list[tuple[str, str]]]  # pairs of (text, label)


def opposites(bench: Bench) -> str:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
        _, *rows = csv.reader(file)
    families = [
        [[(text, label), (other_text, other)] for label, text, other, other_text in pairs]
        for _, pairs in groupby(rows, key=lambda row: row[0])
    ]
    models = {
        "base": built_in.base,
        "untuned": built_in.untuned,
        "Trained on CLINC150": partial(_trained, bench, []),
        "Trained on CLINC150 and the other pairs": partial(_trained, bench, families[1::2]),
    }

    def measure(name: str) -> list[float]:
        return _accuracies(Classifier(models[name]()), families[::2])

    found = [
        [name, *map(percent, bench.result(f"opposites {name}", partial(measure, name)))]
        for name in models
    ]
    return table(["Model", "Names alone", "Other examples", "The opposite is an example"], found)


def _accuracies(model: Classifier, families: list[Family]) -> list[float]:
    right = []
    for family in families:
        for pair in family:
            others = [row for other in family if other != pair for row in other]
            labels = [label for _, label in pair]
            for (text, label), twin in (pair, pair[::-1]):
                tasks = ([], others, [*others, twin])
                right.append([model.classify([text], it, labels)[0].label == label for it in tasks])
    return list(map(fmean, zip(*right, strict=True)))


def _trained(bench: Bench, families: list[Family]) -> Model:
    """With pairs, every other episode is drawn from them."""
    sources = {
        "clinc150": BenchRows.of(bench, "clinc150").draw(30),
        "opposites": [row for family in families for pair in family for row in pair],
    }
    corpus = merge(
        [
            Corpus(
                [Text(text) for text, _ in rows],
                [label for _, label in rows],
                origins={label: name for _, label in rows},
            )
            for name, rows in sources.items()
        ]
    )
    start, base = Model.create(Settings(steps=STEPS)), built_in.base()
    everything = tuple(corpus.rows_by_label)
    model = train(start, Dataset.build(corpus, start.tokenizer), everything)
    return replace(model, calibration=base.calibration)
