"""What real label sets hold: a heap called "other", and texts with several labels."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow.parquet as pq
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

from backmodel import Classifier
from backmodel.records import Text
from benchmarks.bench import Bench
from benchmarks.label_sets import base, labels_by, labels_by_logistic, new_of
from benchmarks.rows import BenchRows, Rows
from benchmarks.tables import percent, table

OTHER = "other"
JOINED = 3  # one text in so many has two subjects

Tagged = list[tuple[str, list[str]]]


def catch_all(bench: Bench) -> str:
    models = {
        "base": partial(labels_by, base()),
        "base, no head": partial(labels_by, replace(base(), has_head=False)),
        "Logistic regression": labels_by_logistic,
    }

    def measure(split: BenchRows, examples: Rows, model: str) -> list[float]:
        predicted = models[model](examples, sorted({*split.labels, OTHER}), split.texts)
        return [
            split.accuracy(predicted, labels) for labels in ([OTHER], set(split.labels) - {OTHER})
        ]

    heap, strays = _with_heap(bench), _with_out_of_scope(bench)
    tasks = {
        "Banking77, a fifth of its labels merged": (heap, heap.draw(None)),
        "CLINC150, no examples of it, all of the rest": (strays, strays.draw(None)),
        "The same, 5 a label": (strays, strays.draw(5)),
    }
    rows = [
        [
            name,
            *(
                percent(*bench.result(f"other {name} {m}", partial(measure, *task, m)))
                for m in models
            ),
        ]
        for name, task in tasks.items()
    ]
    return table(['Recall of "other" / of the rest', *models], rows)


def _with_heap(bench: Bench) -> BenchRows:
    split = BenchRows.of(bench, "banking77")
    merged = set(new_of(split, seed=0))
    parts = (split.train, split.held_out)
    return BenchRows(
        *([(t, OTHER if label in merged else label) for t, label in rows] for rows in parts)
    )


def _with_out_of_scope(bench: Bench) -> BenchRows:
    split = BenchRows.of(bench, "clinc150")
    rows = pq.read_table(bench.data / "clinc150_out_of_scope.parquet").to_pylist()
    strays = [
        (r["text"], OTHER) for r in rows if (r["partition"] == "test") == (bench.split == "test")
    ]
    return replace(split, held_out=split.held_out + strays)


def several_labels(bench: Bench) -> str:
    """Micro-F1, where a third of the examples and of the texts are two rows joined."""

    def measure(name: str, shots: int | None) -> list[float]:
        split = BenchRows.of(bench, name)
        examples, asked = _joined(split.draw(shots)), _joined(split.held_out)
        texts, binarizer = [text for text, _ in asked], MultiLabelBinarizer(classes=split.labels)
        truth = binarizer.fit_transform([labels for _, labels in asked])
        chosen = [
            binarizer.transform(
                it.labels
                for it in Classifier(model, version="-").classify(texts, examples, multi_label=True)
            )
            for model in (base(), replace(base(), has_head=False))
        ]
        chosen.append(_one_vs_rest(examples, texts, binarizer))
        return [f1_score(truth, each, average="micro") for each in chosen]

    rows = [
        [
            name,
            shots or "all",
            *map(percent, bench.result(f"several {name} {shots}", partial(measure, name, shots))),
        ]
        for name in bench.chosen(("banking77", "uci_news"))
        for shots in (5, 20, None)
    ]
    return table(
        ["Data", "Rows a label", "base", "base, no head", "One-vs-rest logistic regression"], rows
    )


def _joined(rows: Rows) -> Tagged:
    rng = np.random.default_rng(0)
    waiting, tagged = [rows[row] for row in rng.permutation(len(rows))], []
    while waiting:
        parts = [waiting.pop() for _ in range(min(len(waiting), 1 + (len(tagged) % JOINED == 0)))]
        joint = str(rng.choice([" ", ". ", ", and ", " Also, "]))
        tagged.append(
            (joint.join(text for text, _ in parts), sorted({label for _, label in parts}))
        )
    return tagged


def _one_vs_rest(examples: Tagged, texts: list[str], binarizer: MultiLabelBinarizer) -> np.ndarray:
    """C and the threshold are those with the best micro-F1 on a quarter of the examples."""
    known = base().vectors([Text(text) for text, _ in examples])
    truth, aside = (
        binarizer.transform([labels for _, labels in examples]),
        np.arange(len(known)) % 4 == 0,
    )

    def fit(c: float, rows: np.ndarray | slice) -> OneVsRestClassifier:
        return OneVsRestClassifier(LogisticRegression(C=c, max_iter=300)).fit(
            known[rows], truth[rows]
        )

    scores = {c: fit(c, ~aside).predict_proba(known[aside]) for c in (10, 100, 1000)}
    _, c, bar = max(
        (f1_score(truth[aside], each >= bar, average="micro"), c, bar)
        for c, each in scores.items()
        for bar in (0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
    )
    return fit(c, slice(None)).predict_proba(base().vectors(list(map(Text, texts)))) >= bar
