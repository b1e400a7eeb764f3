"""Timing things in turn, so that a machine's slow minute falls on all of them alike."""

import time
from collections.abc import Callable, Sequence
from statistics import median

from benchmarks.tables import table

ROUNDS = 5
HEADINGS = ["Work", "backmodel", "Peer", "Ratio (least to most)"]

Row = list[str]


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def in_turn(*measures: Callable[[], float], rounds: int = ROUNDS) -> list[tuple[float, ...]]:
    """Each measure's value in every round, after one round to warm up."""
    values = [[measure() for measure in measures] for _ in range(rounds + 1)]
    return list(zip(*values[1:], strict=True))


def row(work: str, ours: Sequence[float], theirs: Sequence[float], unit: str) -> Row:
    """Both medians, and the rounds' ratios of ours to theirs."""
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    spread = f"{figure(median(ratios))} ({figure(min(ratios))} to {figure(max(ratios))})"
    return [work, *(f"{figure(median(values))} {unit}" for values in (ours, theirs)), spread]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def ratios(rows: Sequence[Row]) -> str:
    return table(HEADINGS, rows)
