"""What a task says of itself, beside what held-out rows show."""

from functools import partial

import numpy as np
import torch

from backmodel import BackmodelError, Classifier, Task
from benchmarks.bench import Bench
from benchmarks.label_sets import SETS, base
from benchmarks.rows import BenchRows, Rows
from benchmarks.tables import percent, table
from benchmarks.trust import calibration_error

PRECISION = 0.95
CHANGED = 0.05


def self_check(bench: Bench) -> str:
    rows = [
        [
            name,
            shots or "all",
            *bench.result(f"self-check {name} {shots}", partial(_check, bench, name, shots)),
        ]
        for name in bench.chosen(SETS)
        for shots in (20, None)
    ]
    headings = ["Estimate", "Held out", "Calibration error", "`precision=0.95`: right / answered"]
    return table(["Data", "Examples a label", *headings], rows)


def suspects(bench: Bench) -> str:
    """With 5% of the labels changed at random, the share of the top 5% of suspects that were."""

    def measure(name: str) -> float:
        split, rng = BenchRows.of(bench, name), np.random.default_rng(0)
        examples, count = list(split.train), round(CHANGED * len(split.train))
        changed = rng.choice(len(examples), count, replace=False)
        for row in changed:
            text, label = examples[row]
            examples[row] = (
                text,
                str(rng.choice([other for other in split.labels if other != label])),
            )
        texts = {examples[row][0] for row in changed}
        return (
            sum(it["text"] in texts for it in _task(examples).report()["suspects"][:count]) / count
        )

    names = bench.chosen(name for name in SETS if name != "huffpost")
    return table(
        names, [[percent(bench.result(f"suspects {n}", partial(measure, n))) for n in names]]
    )


def _task(examples: Rows) -> Task:
    return Classifier(base(), version="-").prepare(examples)


def _check(bench: Bench, name: str, shots: int | None) -> list[str]:
    split = BenchRows.of(bench, name)
    task = _task(split.draw(shots))
    report, predictions = task.report(), task.classify(split.texts, top_k=1)
    right = np.array(
        [it.label == true for it, (_, true) in zip(predictions, split.held_out, strict=True)]
    )
    scores = torch.tensor([max(it.scores.values()) for it in predictions])
    try:
        answered = np.array(
            [it.label is not None for it in task.classify(split.texts, precision=PRECISION)]
        )
        precise = percent(right[answered].mean(), answered.mean())
    except BackmodelError:
        precise = "refused"
    error = calibration_error(scores, torch.tensor(right))
    estimate = f"{percent(report['accuracy'])} ± {percent(report['ci95'])}"
    return [estimate, percent(right.mean()), f"{error:.3f}", precise]
