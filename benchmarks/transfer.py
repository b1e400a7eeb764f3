"""Zero-shot use on corpora that the model never saw."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from backmodel import Classifier
from backmodel.data import Corpus
from backmodel.engine.names import PROMPT
from backmodel.model import Model
from backmodel.records import Label
from benchmarks.bench import Bench, frozen
from benchmarks.tables import percent, table
from sweeps.config import load

GENERAL = "huffpost+clinc150"
MAX_ROWS = 4500
TREES = load("zero_shot")["trees"]


def zero_shot(bench: Bench) -> str:
    sets = ["emotion", "banking77", "reuters"]
    if bench.split == "test":
        sets = [*TREES, *sets]
    rows = [
        [name, *bench.result(f"zero-shot {name}", partial(_zero_shot, bench, name))]
        for name in bench.chosen(sets)
    ]
    models = ["Frozen", "Frozen, name in a sentence", "BACK", "Refit", "Refit with a tree"]
    return table(["Data", "Labels", *models, "Names trained on, BACK / refit"], rows)


def _zero_shot(bench: Bench, name: str) -> list[object]:
    corpus, model, refit = bench.corpus(name), bench.model(GENERAL), bench.refit(GENERAL)
    names = bench.classes(name) if corpus.given_splits else tuple(corpus.rows_by_label)
    rows = [row for label in names for row in corpus.rows_by_label[label]]
    rows = rows[:: -(-len(rows) // MAX_ROWS)]
    corpus = replace(
        corpus, texts=[corpus.texts[r] for r in rows], labels=[corpus.labels[r] for r in rows]
    )
    bare = [Label(label) for label in names]
    # A code for a name is not read, which leaves the sentence as the label's only support.
    sentences = [Label(str(way), PROMPT.format(label)) for way, label in enumerate(names)]
    trees = (
        [Label(label, related=tuple(TREES[name][label])) for label in names]
        if name in TREES
        else []
    )
    tasks = [(frozen(), bare), (frozen(), sentences), (model, bare), (refit, bare), (refit, trees)]
    cells = [percent(_accuracy(corpus, names, *task)) if task[1] else "" for task in tasks]
    seen = [", ".join(trained.record.seen(names)) or "none" for trained in (model, refit)]
    return [len(names), *cells, " / ".join(seen)]


def _accuracy(corpus: Corpus, names: Sequence[str], model: Model, labels: list[Label]) -> float:
    answer = {name: label.name for name, label in zip(names, labels, strict=True)}
    predictions = Classifier(model).classify(corpus.texts, labels=labels, top_k=1)
    pairs = zip(predictions, corpus.labels, strict=True)
    return float(np.mean([prediction.label == answer[true] for prediction, true in pairs]))
