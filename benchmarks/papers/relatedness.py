"""The three networks of Pushp and Srivastava (2017): does learning from more labels help them?"""

from dataclasses import replace
from functools import partial

from backmodel.data import Corpus
from backmodel.records import Text
from benchmarks.bench import Bench
from benchmarks.papers.studies import run_cell
from benchmarks.tables import percent, table

SOURCES = {
    "HuffPost's": "huffpost",
    "All": "huffpost+reuters+fewrel+banking77+clinc150+emotion",
}
TRANSFERS = ("uci_news", "tweet_topics")
SETTINGS = {"steps": 6000, "validate_every": 500}
COLUMNS = (
    *(f"pairs, {labels} labels" for labels in ("seen", "unseen")),
    *(f"{name}, {given}" for name in TRANSFERS for given in ("names", "tree")),
)


def relatedness(bench: Bench) -> str:
    rows = []
    for labels, sources in SOURCES.items():
        corpus = _corpus(bench, sources)
        corpora = {"training": corpus, **{name: bench.corpus(name) for name in TRANSFERS}}
        count = list(corpus.given_splits.values()).count("train")
        for row in (f"Architecture {number}" for number in (1, 2, 3)):
            run = partial(run_cell, bench, "zero_shot", row, corpora, SETTINGS)
            found = bench.result(f"relatedness {labels} {row}", run)
            rows.append([row, count, found["step"], *(percent(found[it]) for it in COLUMNS)])
    return table(["Model", "Labels", "Best step", *COLUMNS], rows)


def _corpus(bench: Bench, sources: str) -> Corpus:
    """HuffPost keeps its split, and every other label is for training. Entities are dropped."""
    corpus = bench.corpus(sources)
    splits = {**dict.fromkeys(corpus.labels, "train"), **bench.corpus("huffpost").given_splits}
    return replace(corpus, texts=[Text(it.text) for it in corpus.texts], given_splits=splits)
