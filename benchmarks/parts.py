"""What each part of `base` adds on a whole label set, by leaving it out."""

from dataclasses import replace
from functools import partial
from statistics import fmean

from backmodel.evaluation.remembering import Remembering

from benchmarks.bench import Bench
from benchmarks.label_sets import base, draws, labels_by
from benchmarks.rows import BenchRows
from benchmarks.tables import percent, table

SETS = ("banking77", "uci_news")
SHOTS = (1, 5, None)
PARTS = ("bi_attention", "instance_attention", "whitening", "head")
LEFT_OUT = {"nothing": (), **{part: (part,) for part in PARTS}, "all four": PARTS}


def parts(bench: Bench) -> str:
    def cell(row: str, name: str, shots: int | None) -> str:
        measure = partial(_accuracy, BenchRows.of(bench, name), LEFT_OUT[row], shots)
        return percent(bench.result(f"parts {name} {row} {shots}", measure))

    columns = [(name, shots) for name in bench.chosen(SETS) for shots in SHOTS]
    rows = [[row, *(cell(row, *column) for column in columns)] for row in LEFT_OUT]
    return table(["Left out", *(f"{name}, {shots or 'all'}" for name, shots in columns)], rows)


def _accuracy(split: BenchRows, left_out: tuple[str, ...], shots: int | None) -> float:
    model = _without(left_out)
    drawn = (split.draw(shots, seed) for seed in draws(split, shots))
    return fmean(split.accuracy(labels_by(model, it, split.labels, split.texts)) for it in drawn)


def _without(left_out: tuple[str, ...]) -> Remembering:
    """None of the parts changes an encoding, so it shares those of `base`."""
    settings = base().settings.replace({part: False for part in left_out if part != "head"})
    network = base().with_settings(settings).to_best_device().network
    return replace(base(), network=network, has_head="head" not in left_out)
