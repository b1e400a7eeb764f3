"""What training on a label set's own rows adds to `base`, with the engine's head."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

import pyarrow as pa
from pyarrow import csv

from backmodel import Classifier
from backmodel.data import Corpus
from backmodel.evaluation.dataset import Dataset
from backmodel.model import Model, built_in
from backmodel.model.backbones import quickest
from backmodel.objectives import OwnLabels
from backmodel.records import Text
from backmodel.training.loop import train
from benchmarks.bench import Bench
from benchmarks.rows import BenchRows
from benchmarks.suite import SETS, SuiteRows
from benchmarks.tables import percent, table

SWEPT = ("banking77", "clinc150", "curekart")


def recipe(bench: Bench) -> str:
    """The default settings on all the examples, as `train` ends if `base` is not ahead."""
    cases = [("banking77", 1), ("banking77", 2), *((name, 5) for name in SETS)]
    found = {
        (name, shots): bench.result(f"recipe {name} {shots}", partial(_recipe, bench, name, shots))
        for name, shots in cases
        if bench.chosen([name])
    }
    rows = [[*case, *map(percent, scores)] for case, scores in found.items()]
    means = zip(*(it for (_, shots), it in found.items() if shots == 5), strict=True)
    rows.append(["Mean", 5, *(percent(fmean(it)) for it in means)])
    return table(["Data", "Examples a label", "base", "Trained"], rows)


def trained(bench: Bench) -> str:
    """One default `backmodel train` each."""
    rows = [
        [name, shots or "all", *_figures(bench, "train", name, shots)]
        for shots in (5, None)
        for name in bench.chosen(SETS)
    ]
    return table(["Data", "Examples a label", "Trained", "base", "Logistic", "TF-IDF"], rows)


def sweeps(bench: Bench) -> str:
    """A default sweep beside a default `train`, at five examples a label."""
    rows = [
        [name, *(_figures(bench, command, name, 5)[0] for command in ("train", "sweep"))]
        for name in bench.chosen(SWEPT)
    ]
    return table(["Data", "train", "sweep"], rows)


def _rows(bench: Bench, name: str) -> BenchRows:
    """Banking77's are those of the other tables, so that its draws are too."""
    if name == "banking77":
        return BenchRows.of(bench, name)
    return SuiteRows.read(bench.data, name, bench.split)


def _recipe(bench: Bench, name: str, shots: int) -> list[float]:
    rows = _rows(bench, name)
    examples = rows.draw(shots)
    corpus = Corpus([Text(text) for text, _ in examples], [label for _, label in examples])
    start = Model.create(OwnLabels.of(corpus).settings({}))
    model = train(start, Dataset.build(corpus, start.tokenizer), list(corpus.rows_by_label))

    def accuracy(model: Model) -> float:
        served = quickest(replace(built_in.like_base(model), trained_texts=None))
        answers = Classifier(served).classify(rows.texts, examples)
        return rows.accuracy([answer.label for answer in answers])

    return [accuracy(start), accuracy(model)]


def _figures(bench: Bench, command: str, name: str, shots: int | None) -> list[str]:
    def measure() -> object:
        run = f"{name}-{shots or 'all'}"
        own = f"--out={bench.out}/models/{run}" if command == "train" else f"--name={run}"
        return _backmodel(bench, command, [f"--data={_file(bench, name, shots)}", own])

    test = bench.result(f"{command} {name} {shots}", measure)["test"]
    peers = [test[peer] for peer in ("baseline", "logistic", "tf_idf")]
    return [percent(each["score"]) for each in (test, *peers)]


def _backmodel(bench: Bench, command: str, flags: Sequence[str]) -> object:
    program = [sys.executable, "-m", "backmodel", command, f"--home={bench.out}/home", "--json"]
    return json.loads(subprocess.check_output([*program, *flags]))


def _file(bench: Bench, name: str, shots: int | None) -> Path:
    rows, path = _rows(bench, name), bench.out / bench.split / f"{name}-{shots or 'all'}.csv"
    examples = rows.draw(shots)
    texts, labels = zip(*examples, *rows.held_out, strict=True)
    parts = ["train"] * len(examples) + ["test"] * len(rows.held_out)
    path.parent.mkdir(parents=True, exist_ok=True)
    csv.write_csv(pa.table({"text": texts, "label": labels, "partition": parts}), path)
    return path
