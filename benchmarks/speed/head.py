"""What the head costs, beside the same model without it."""

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from backmodel import Classifier, Task
from backmodel.data import load_corpus
from backmodel.model import Model, built_in
from benchmarks.bench import Bench, peak_mib
from benchmarks.rows import BenchRows, Rows
from benchmarks.speed.timing import figure, in_turn, row, seconds
from benchmarks.tables import table

ROUNDS = 2  # of preparing
SIZES = (  # the source of the texts, how many examples, and how many labels
    ("huffpost", 30_000, 41),
    ("clinc150", 30_000, 150),
    ("clinc150", 300_000, 150),
    ("clinc150", 5_000, 1_000),
    ("clinc150", 25_000, 5_000),
)


def head(bench: Bench) -> str:
    """Without the head, preparing is encoding and little else."""
    split = BenchRows.of(replace(bench, split="test"), "banking77")
    model = built_in.base()
    models, texts, rows = (model, replace(model, has_head=False)), split.texts[:500], []
    for examples in (split.draw(5, labels=split.labels[:5]), split.draw(5), split.draw(None)):
        tasks: list[Task] = []
        times = in_turn(*(partial(_preparing, it, examples, tasks) for it in models), rounds=ROUNDS)
        rates = in_turn(*(_rate(task.classify, texts) for task in tasks[:2]))
        rows.append(row(f"Preparing {len(examples):,} examples", *times, "s"))
        rows.append(row("Classifying against them", *rates, "texts/s"))
    rows.append(["`report()` on them", f"{figure(seconds(tasks[0].report))} s", "", ""])
    return table(["Work", "With the head", "Without", "Ratio (least to most)"], rows)


def large_tasks(bench: Bench) -> str:
    """Each size runs once, in a process of its own."""

    def measure(*size: object) -> list[float]:
        command = [sys.executable, "-m", __name__, *map(str, (bench.data, *size))]
        return json.loads(subprocess.check_output(command))

    rows = [
        [size[0], *map(figure, [*size[1:], *bench.result(f"task {size}", partial(measure, *size))])]
        for size in SIZES
    ]
    return table(["Texts", "Examples", "Labels", "Preparing, s", "A text, ms", "Peak MiB"], rows)


def _preparing(model: Model, examples: Rows, tasks: list[Task]) -> float:
    classifier = Classifier(model, version="-")
    return seconds(lambda: tasks.append(classifier.prepare(examples)))


def _rate(classify: Callable[[list[str]], object], texts: list[str]) -> Callable[[], float]:
    return lambda: len(texts) / seconds(partial(classify, texts))


def _large_task(data: Path, name: str, examples: int, labels: int) -> list[float]:
    """The texts are numbered, so that none repeats, and sorted by class into labels of one size."""
    corpus = load_corpus(data / f"{name}.parquet")
    drawn = np.resize(np.random.default_rng(0).permutation(len(corpus)), examples)
    rows = sorted((corpus.labels[at], f"{corpus.texts[at].text} {n}") for n, at in enumerate(drawn))
    given = [(text, f"label {n * labels // examples}") for n, (_, text) in enumerate(rows)]
    tasks: list[Task] = []
    preparing = _preparing(built_in.base(), given, tasks)
    classifying = seconds(partial(tasks[0].classify, corpus.texts[:200], top_k=1))
    return [preparing, 1000 * classifying / 200, peak_mib()]


if __name__ == "__main__":
    folder, source, *size = sys.argv[1:]
    print(json.dumps(_large_task(Path(folder), source, *map(int, size))))
