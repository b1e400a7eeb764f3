"""The numbers that `base` ships with: its calibration, and what 8 bits cost it."""

from dataclasses import replace

from backmodel.data import Corpus, load_corpus
from backmodel.evaluation.dataset import Dataset
from backmodel.model import built_in
from backmodel.records import Text
from backmodel.training import calibration
from backmodel.training.int8_check import with_int8_cost
from benchmarks.bench import Bench
from benchmarks.rows import BenchRows

SETS = ("banking77", "clinc150", "huffpost")


def base_int8_cost(bench: Bench) -> str:
    """The greater of those on the two data sets that are for development."""
    corpora = load_corpus("example"), bench.corpus("emotion")
    models = (with_int8_cost(built_in.base(), it, list(it.rows_by_label)) for it in corpora)
    return f"{max(model.record.int8_cost or 0 for model in models):.4f}"


def base_calibration(bench: Bench) -> str:
    """Fitted on the training rows of three corpora."""
    model, observed = built_in.base(), []
    for name in SETS:
        split = BenchRows.of(replace(bench, split="val"), name)
        corpus = Corpus(
            [Text(text) for text, _ in split.train], [label for _, label in split.train]
        )
        observed += calibration.observe(model, Dataset.build(corpus, model.tokenizer), split.labels)
    return repr(calibration.fit(observed))
