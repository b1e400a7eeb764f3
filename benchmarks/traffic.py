"""What a task makes of real traffic, with tests and with unlabelled texts."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from statistics import fmean

import numpy as np

from backmodel import BackmodelError, Task
from benchmarks.bench import Bench
from benchmarks.label_sets import suite_rows
from benchmarks.suite import SETS, SuiteRows, best_labels, prepare
from benchmarks.tables import percent, table

PRECISION, TESTS, TEST_DRAWS = 0.9, 200, 10
DRAWS = 3  # of examples
SHOTS = (0, 1, 5)

Traffic = Sequence[tuple[str, str | None]]


def traffic(bench: Bench) -> str:
    """Each pair is the precision that `precision=0.9` gives, and the share that it answers."""
    lines = []
    for name in bench.chosen(("curekart", "sofmattress", "banking77")):
        with suite_rows(bench, name) as rows:
            hindsight, *pairs = bench.result(f"traffic {name}", partial(_measure, rows))
        lines.append([name, percent(hindsight), *(percent(*pair) for pair in pairs)])
    given = ["Examples alone", f"{TESTS} unlabelled texts", f"{TESTS} tests"]
    return table(["Data", "Can be answered at 90%", *given], lines)


def _measure(rows: SuiteRows) -> list:
    """Tests and unlabelled texts are drawn from the traffic, and the rest of it is scored."""
    every = [*rows.held_out, *((text, None) for text in rows.out_of_scope)]
    task = prepare(rows.train)
    scores = task.scores([text for text, _ in every])
    right = np.array(task.labels)[scores.argmax(1)] == np.array([label for _, label in every])
    precision = right[(-scores.max(1)).argsort()].cumsum() / np.arange(1, len(every) + 1)
    hindsight = (np.flatnonzero(precision >= PRECISION).max(initial=-1) + 1) / len(every)
    with_texts, with_tests = [], []
    for seed in range(TEST_DRAWS):
        drawn = [every[row] for row in np.random.default_rng(seed).permutation(len(every))]
        given, rest = drawn[:TESTS], drawn[TESTS:]
        with_texts.append(_answered(prepare(rows.train, unlabelled=[it for it, _ in given]), rest))
        with_tests.append(_answered(prepare(rows.train, tests=given), rest))
    means = (np.nanmean(each, 0).tolist() for each in (with_texts, with_tests))
    return [hindsight, _answered(task, every), *means]


def _answered(task: Task, rows: Traffic) -> list[float]:
    """A task that says that it cannot reach the precision has answered nothing."""
    right = []
    with suppress(BackmodelError):
        found = task.classify([text for text, _ in rows], precision=PRECISION, top_k=1)
        right = [it.label == label for it, (_, label) in zip(found, rows, strict=True) if it.label]
    return [fmean(right or [np.nan]), len(right) / len(rows)]


def unlabelled(bench: Bench) -> str:
    """Accuracy without and with the training rows as unlabelled texts."""

    def measure(shots: int) -> list[float]:
        draws = [rows.draw(shots, seed) for seed in range(DRAWS if shots else 1)]
        return [
            fmean(
                rows.accuracy(
                    best_labels(prepare(examples, rows.labels, unlabelled=it), rows.texts)
                )
                for examples in draws
            )
            for it in ([], [text for text, _ in rows.train])
        ]

    found = {}
    for name in bench.chosen(SETS):
        with suite_rows(bench, name) as rows:
            found[name] = [
                bench.result(f"unlabelled {name} {n}", partial(measure, n)) for n in SHOTS
            ]
    found["Mean"] = np.mean(list(found.values()), 0)
    lines = ([name, *(percent(*pair) for pair in pairs)] for name, pairs in found.items())
    return table(["Data", "Names only", "1 example a label", "5"], lines)
