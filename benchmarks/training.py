"""What training on a label set's own rows adds to `base`, with the engine's head."""

import subprocess
import sys
from pathlib import Path
from statistics import fmean

import numpy as np
import pyarrow as pa
from pyarrow import csv

from backmodel import Classifier
from backmodel.data import load_corpus
from backmodel.evaluation.dataset import Dataset
from backmodel.model import Model, built_in, checkpoint
from backmodel.objectives import OwnLabels
from backmodel.training.finishing import train_on_all
from benchmarks.bench import Bench
from benchmarks.rows import BenchRows
from benchmarks.suite import SETS, SuiteRows
from benchmarks.tables import percent, table

SWEPT = ("sofmattress", "complaints", "trec")
WHOLE_BANKING = "banking77-whole"


def trained(bench: Bench) -> str:
    """The suite, on table `suite`'s draws. Each cell is the accuracy, and the mean best score."""
    found = {
        name: [_figures(bench, "train", name, 5), _figures(bench, "recipe", name, None)]
        for name in bench.chosen(SETS)
    }
    found["Mean"] = np.mean(list(found.values()), 0).tolist()
    rows = ([name, *(percent(*it) for it in cells)] for name, cells in found.items())
    return table(["Data", "5 examples a label", "All"], rows)


def trained_banking(bench: Bench) -> str:
    """All of Banking77, on table `banking`'s draw."""
    rows = [[n, percent(_figures(bench, "train", WHOLE_BANKING, n)[0])] for n in (1, 2, 5)]
    return table(["Examples a label", "train"], rows)


def sweeps(bench: Bench) -> str:
    """A default sweep beside a default `train`, at five examples a label."""
    rows = [
        [name, *(percent(_figures(bench, way, name, 5)[0]) for way in ("train", "sweep"))]
        for name in bench.chosen(SWEPT)
    ]
    return table(["Data", "train", "sweep"], rows)


def _figures(bench: Bench, way: str, name: str, shots: int | None) -> list[float]:
    """The model is made from the examples alone, and then scored as it is served."""

    def measure() -> list[float]:
        rows: BenchRows = (
            BenchRows.of(bench, "banking77")
            if name == WHOLE_BANKING
            else SuiteRows.read(bench.data, name, bench.split)
        )
        examples, data = rows.draw(shots), bench.out / bench.split / f"{name}-{shots or 'all'}.csv"
        texts, labels = zip(*examples, strict=True)
        data.parent.mkdir(parents=True, exist_ok=True)
        csv.write_csv(pa.table({"text": texts, "label": labels}), data)
        model = {"recipe": _recipe, "train": _train, "sweep": _sweep}[way](data)
        answers = model.classify(rows.texts, examples, top_k=1)
        sureness = fmean(max(answer.scores.values()) for answer in answers)
        return [rows.accuracy([answer.label for answer in answers]), sureness]

    return list(bench.result(f"{way} {name} {shots}", measure))


def _recipe(data: Path) -> Classifier:
    """The last half of `train`: its default settings on every row, with no validation first."""
    corpus = load_corpus(data)
    start = Model.create(OwnLabels.of(corpus).settings({}))
    winner = built_in.base()  # whose calibration and precision it takes
    model = train_on_all(
        start, winner, Dataset.build(corpus, start.tokenizer), start.settings.steps
    )
    checkpoint.save(model, data.with_suffix(""))
    return Classifier.load(data.with_suffix(""))


def _train(data: Path) -> Classifier:
    _backmodel("train", data, f"--out={data.with_suffix('')}")
    return Classifier.load(data.with_suffix(""))


def _sweep(data: Path) -> Classifier:
    _backmodel("sweep", data, f"--name={data.stem}")
    return Classifier.load(f"models:/{data.stem}/latest", home=data.with_name("home"))


def _backmodel(command: str, data: Path, flag: str) -> None:
    flags = [f"--data={data}", f"--home={data.with_name('home')}", flag]
    subprocess.check_call([sys.executable, "-m", "backmodel", command, *flags], stdout=sys.stderr)
