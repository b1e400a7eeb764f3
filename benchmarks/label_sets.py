"""`base` on whole label sets, beside TF-IDF, logistic regression and SetFit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from backmodel.evaluation.held_out import by_logistic_regression, by_tf_idf
from backmodel.evaluation.logistic import fit_tf_idf
from backmodel.inputs import as_examples, as_labels, as_texts
from benchmarks.bench import Bench
from benchmarks.rows import BenchRows, Rows
from benchmarks.suite import SETS, SuiteRows, base, best_labels, encoded, prepare
from benchmarks.tables import percent, table

SHOTS = (1, 2, 5, 20, None)
OLD_SHOTS, NEW_SHARE = 60, 15 / 77

Predict = Callable[[Rows, Sequence[str], list[str]], Sequence[str | None]]


@contextmanager
def suite_rows(bench: Bench, name: str) -> Iterator[SuiteRows]:
    """Within the block, `base` has all their encodings."""
    rows = SuiteRows.read(bench.data, name, bench.split)
    _held = encoded(base(), rows.every_text, bench.out, name)
    yield rows


@contextmanager
def whole_rows(bench: Bench, name: str) -> Iterator[BenchRows]:
    """The same for a whole published set, where the suite has a sample."""
    rows = BenchRows.of(bench, name)
    _held = encoded(base(), [text for text, _ in rows.train + rows.held_out], bench.out, name)
    yield rows


def by_base(examples: Rows, labels: Sequence[str], texts: list[str]) -> list[str | None]:
    return best_labels(prepare(examples, labels), texts)


def by_logistic(examples: Rows, labels: Sequence[str], texts: list[str], **more: str) -> list[str]:
    predict = by_logistic_regression(base(), **more)
    return list(predict(as_examples(examples), as_labels(labels), as_texts(texts)))


def by_tfidf(examples: Rows, labels: Sequence[str], texts: list[str]) -> list[str]:
    return by_tf_idf(as_examples(examples), as_labels(labels), as_texts(texts))


def by_setfit(examples: Rows, _: Sequence[str], texts: list[str]) -> list[str]:
    from benchmarks.peers import setfit_labels

    return setfit_labels(examples, texts)


METHODS: dict[str, Predict] = {
    "base": by_base,
    "TF-IDF": by_tfidf,
    "Logistic": by_logistic,
    "SetFit": by_setfit,
}


def suite(bench: Bench) -> str:
    """With all the examples, with five a label, and with names alone. All get one draw."""
    columns = [(it, shots) for shots in (None, 5) for it in METHODS] + [("base", 0)]

    def measure(name: str, method: str, shots: int | None) -> float:
        return rows.accuracy(METHODS[method](rows.draw(shots), rows.labels, rows.texts))

    found = {}
    for name in bench.chosen(SETS):
        with suite_rows(bench, name) as rows:
            keys = ((name, *column) for column in columns)
            found[name] = [bench.result(f"suite {key}", partial(measure, *key)) for key in keys]
    found["Mean"] = np.mean(list(found.values()), 0)
    headings = [f"{'All' if shots is None else shots}: {method}" for method, shots in columns]
    return table(["Data", *headings], ([name, *map(percent, it)] for name, it in found.items()))


def new_labels(bench: Bench) -> str:
    """Banking77: 62 labels with up to 60 examples each, and 15 with few."""
    methods = {"base": by_base, "Logistic": partial(by_logistic, class_weight="balanced")}

    def measure(method: str, shots: int, seed: int) -> list[float]:
        count = round(NEW_SHARE * len(rows.labels))
        new = np.random.default_rng(seed).permutation(rows.labels)[:count].tolist()
        old = [label for label in rows.labels if label not in new]
        examples = rows.draw(OLD_SHOTS, seed, old) + rows.draw(shots, seed, new)
        predicted = methods[method](examples, rows.labels, rows.texts)
        return [rows.accuracy(predicted, labels) for labels in ((), old, new)]

    def cell(method: str, shots: int) -> str:
        keys = [(method, shots, seed) for seed in range(5)]
        draws = [bench.result(f"new labels {key}", partial(measure, *key)) for key in keys]
        everything, old, new = np.mean(draws, 0)
        return f"{percent(everything)} ({percent(old, new)})"

    with whole_rows(bench, "banking77") as rows:
        lines = [[method, cell(method, 0), cell(method, 5)] for method in methods]
    return table(["Model", "A name only: all (old / new)", "A name and 5 examples"], lines)


def several_labels(bench: Bench) -> str:
    """NLU++, whose texts have several labels or none. Each peer is one against the rest, with the
    threshold that is best on a quarter of the examples."""
    with suite_rows(bench, "nlupp_banking") as rows:
        known, labels = zip(*rows.train, strict=True)
        binarizer = MultiLabelBinarizer()
        targets, truth = (
            binarizer.fit_transform(labels),
            binarizer.transform(it for _, it in rows.held_out),
        )
        task = prepare(rows.train)
        answers = task.classify(rows.texts, multi_label=True)
        chosen = {"base": binarizer.transform(answer.labels for answer in answers)}
        encodings = base().encode(as_texts([*known, *rows.texts]))
        vectors = np.array([it.vector[: it.pooled.shape[1]] for it in encodings])
    words = fit_tf_idf(known, [bool(it) for it in labels])[0].transform([*known, *rows.texts])
    aside = np.arange(len(known)) % 4 == 0
    for name, features, peers in [
        ("TF-IDF", words, [LinearSVC(C=c, random_state=0) for c in (0.3, 1, 3)]),
        ("Logistic", vectors, [LogisticRegression(C=c, max_iter=300) for c in (10, 100, 1000)]),
    ]:
        examples, tried = features[: len(known)], []
        for peer in map(OneVsRestClassifier, peers):
            scores = peer.fit(examples[~aside], targets[~aside]).decision_function(examples[aside])
            for threshold in np.arange(-2, 0.1, 0.1):
                tried.append(
                    (f1_score(targets[aside], scores > threshold, average="micro"), threshold, peer)
                )
        _, threshold, peer = max(tried, key=lambda it: it[0])
        chosen[name] = (
            peer.fit(examples, targets).decision_function(features[len(known) :]) > threshold
        )
    lines = [
        [name, percent(f1_score(truth, it, average="micro")), percent((truth == it).all(1).mean())]
        for name, it in chosen.items()
    ]
    report = task.report()
    lines.append(
        ["base, by its own report", *map(percent, (report["micro_f1"], report["accuracy"]))]
    )
    return table(["Model", "Micro-F1", "Exactly the right labels"], lines)


def banking(bench: Bench) -> str:
    """Banking77's accuracy against examples a label. All get the same draw."""

    def measure(method: str, shots: int | None) -> float:
        return rows.accuracy(METHODS[method](rows.draw(shots), rows.labels, rows.texts))

    def cell(*key: Any) -> str:
        return percent(bench.result(f"banking {key}", partial(measure, *key)))

    with whole_rows(bench, "banking77") as rows:
        lines = [[it, *(cell(it, shots) for shots in SHOTS)] for it in bench.chosen(METHODS)]
    return table(["Examples a label", *map(str, SHOTS[:-1]), "All"], lines)
