"""Texts that share their words and mean the opposite.

`opposites.csv` is model-written and model-labelled: 20 pairs of labels, each with five pairs of
texts. Every other pair of labels is for development, and the rest are scored.
"""

import csv
from itertools import groupby
from pathlib import Path
from statistics import fmean

from backmodel import Classifier
from benchmarks.bench import Bench
from benchmarks.tables import percent, table

Family = list[list[tuple[str, str]]]  # pairs of (text, label)


def opposites(bench: Bench) -> str:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
        _, *rows = csv.reader(file)
    families = [
        [[(text, label), (other_text, other)] for label, text, other, other_text in pairs]
        for _, pairs in groupby(rows, key=lambda row: row[0])
    ]
    found = [
        [
            name,
            *map(percent, _accuracies(Classifier.load(name), families[bench.split == "val" :: 2])),
        ]
        for name in ("base", "untuned")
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
