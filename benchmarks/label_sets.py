"""Whole label sets: `base` beside logistic regression, SetFit and a model without the head."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from statistics import fmean

import numpy as np
from backmodel.evaluation.remembering import Remembering

from backmodel import Classifier
from backmodel.evaluation.held_out import by_logistic_regression
from backmodel.inputs import as_examples, as_labels, as_texts
from backmodel.model import built_in
from benchmarks.bench import Bench
from benchmarks.rows import BenchRows, Rows
from benchmarks.tables import percent, table

SETS = ("banking77", "clinc150", "huffpost", "uci_news", "tweet_topics", "emotion")
SHOTS = (1, 2, 5, 20, None)
OLD_SHOTS, NEW_SHARE = 60, 15 / 77

Predict = Callable[[Rows, Sequence[str], list[str]], list[str | None]]


@cache
def base() -> Remembering:
    return Remembering.of(built_in.base().to_best_device())


@cache
def _without_head(bench: Bench, trained_on: str) -> Remembering:
    return Remembering.of(replace(bench.model(trained_on), has_head=False))


def labels_by(model: Remembering, examples: Rows, labels: Sequence[str], texts: list[str]) -> list:
    return [
        it.label for it in Classifier(model, version="-").classify(texts, examples, labels, top_k=1)
    ]


def labels_by_logistic(
    examples: Rows, labels: Sequence[str], texts: list[str], **keywords: str
) -> list:
    predict = by_logistic_regression(base(), **keywords)
    return list(predict(as_examples(examples), as_labels(labels), as_texts(texts)))


def _methods(bench: Bench, name: str) -> dict[str, Predict]:
    """The trained model never saw the data set `name`."""
    trained_on = "banking77" if name == "clinc150" else "clinc150"
    return {
        "base": lambda *task: labels_by(base(), *task),
        "Trained, no head": lambda *task: labels_by(_without_head(bench, trained_on), *task),
        "Logistic regression": labels_by_logistic,
    }


def draws(split: BenchRows, shots: int | None) -> range:
    return range(1 if shots is None else 3 if len(split.labels) > 10 else 10)


def _accuracies(bench: Bench, name: str, method: str, shots: int | None) -> list[float]:
    """One for each draw of examples."""

    def measure() -> list[float]:
        split, predict = BenchRows.of(bench, name), _methods(bench, name)[method]
        drawn = (split.draw(shots, seed) for seed in draws(split, shots))
        return [split.accuracy(predict(rows, split.labels, split.texts)) for rows in drawn]

    return list(bench.result(f"label set {name} {method} {shots}", measure))


def label_sets(bench: Bench) -> str:
    rows = [
        [name, method, *(percent(fmean(_accuracies(bench, name, method, n))) for n in SHOTS)]
        for name in bench.chosen(SETS)
        for method in _methods(bench, name)
    ]
    return table(["Data", "Model", *map(str, SHOTS[:-1]), "All"], rows)


def new_of(split: BenchRows, seed: int) -> list[str]:
    """A fifth of the labels."""
    count = round(NEW_SHARE * len(split.labels))
    return np.random.default_rng(seed).permutation(split.labels)[:count].tolist()


def new_labels(bench: Bench) -> str:
    """Banking77: 62 labels with up to 60 examples each, and 15 with few."""
    split = BenchRows.of(bench, "banking77")
    methods = _methods(bench, "banking77") | {
        "Logistic regression": partial(labels_by_logistic, class_weight="balanced")
    }

    def measure(predict: Predict, shots: int, seed: int) -> list[float]:
        new = new_of(split, seed)
        old = [label for label in split.labels if label not in new]
        examples = split.draw(OLD_SHOTS, seed, old) + split.draw(shots, seed, new)
        predicted = predict(examples, split.labels, split.texts)
        return [split.accuracy(predicted, labels) for labels in ((), old, new)]

    def cell(method: str, shots: int) -> str:
        draws = [
            bench.result(
                f"new labels {method} {shots} {seed}",
                partial(measure, methods[method], shots, seed),
            )
            for seed in range(5)
        ]
        everything, old, new = np.mean(draws, 0)
        return f"{percent(everything)} ({percent(old, new)})"

    rows = [[method, cell(method, 0), cell(method, 5)] for method in methods]
    return table(["Model", "A name only: all (old / new)", "A name and 5 examples"], rows)


def curve(bench: Bench) -> str:
    """Banking77's accuracy against examples a label, as a picture. All get the first draw."""
    from matplotlib.figure import Figure

    split = BenchRows.of(bench, "banking77")

    def setfit(shots: int | None) -> float:
        from benchmarks.peers import setfit_labels

        return split.accuracy(setfit_labels(split.draw(shots), split.texts))

    lines = {
        "backmodel, base": [_accuracies(bench, "banking77", "base", n)[0] for n in SHOTS],
        "SetFit": [bench.result(f"curve banking77 SetFit {n}", partial(setfit, n)) for n in SHOTS],
        "Logistic regression": [
            _accuracies(bench, "banking77", "Logistic regression", n)[0] for n in SHOTS
        ],
    }
    sizes = [*SHOTS[:-1], round(len(split.train) / len(split.labels))]
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for (name, line), colour, marker in zip(
        lines.items(), ("#d9480f", "#1864ab", "#6b7580"), "os^", strict=True
    ):
        axes.semilogx(sizes, 100 * np.array(line), marker=marker, color=colour, label=name)
    axes.set_xticks(sizes, [*map(str, SHOTS[:-1]), f"all ({sizes[-1]})"])
    axes.set(
        xlabel="Examples a label", ylabel="Accuracy, %", title="Banking77, all 77 labels at once"
    )
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(bench.out / "curve.png", dpi=110)
    return table(
        ["Model", *map(str, sizes)], [[name, *map(percent, line)] for name, line in lines.items()]
    )
