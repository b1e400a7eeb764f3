"""Other encoders on one whole label set, with no training."""

from functools import partial
from statistics import fmean

from backmodel.evaluation.remembering import Remembering
from backmodel.model.quantization import quantized

from backmodel.config import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, Settings
from backmodel.evaluation.peers import base_of
from backmodel.evaluation.speed import texts_per_second
from backmodel.model import Model
from benchmarks.bench import Bench
from benchmarks.label_sets import labels_by
from benchmarks.rows import BenchRows
from benchmarks.tables import percent, table

ENCODERS = {
    "all-MiniLM-L6-v2": {"encoder": DEFAULT_ENCODER},
    "e5-small-v2": {"encoder": "intfloat/e5-small-v2", "prompt": "query:"},
    "all-mpnet-base-v2": {"encoder": "sentence-transformers/all-mpnet-base-v2"},
    "multilingual MiniLM": {"encoder": MULTILINGUAL_ENCODER},
}
DRAWS = {0: 1, 5: 3, None: 1}  # by examples a label


def encoders(bench: Bench) -> str:
    rows = []
    for name in bench.chosen(ENCODERS):
        model = base_of(Model.create(Settings.of(ENCODERS[name])))
        accuracies = bench.result(f"encoder {name}", partial(_accuracies, bench, model))
        speeds = (
            f"{texts_per_second(it, bench.corpus('banking77')):.0f}" if it else ""
            for it in (model, quantized(model))
        )
        rows.append([name, *map(percent, accuracies), *speeds])
    return table(["Encoder", "Names", "5", "All", "Texts a second", "In 8 bits"], rows)


def _accuracies(bench: Bench, model: Model) -> list[float]:
    split, model = BenchRows.of(bench, "banking77"), Remembering.of(model)
    return [
        fmean(
            split.accuracy(labels_by(model, split.draw(shots, seed), split.labels, split.texts))
            for seed in range(draws)
        )
        for shots, draws in DRAWS.items()
    ]
