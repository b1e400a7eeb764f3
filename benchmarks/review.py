"""Reviewing unlabelled texts: the labelling that it saves, and the labels that it finds."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from functools import partial
from statistics import fmean

import numpy as np

from benchmarks.bench import Bench
from benchmarks.label_sets import by_base, whole_rows
from benchmarks.rows import BenchRows
from benchmarks.suite import prepare
from benchmarks.tables import percent, table

SETS = ("banking77", "clinc150")
FIRST_SHOTS, ROUNDS, ROUND, RANDOM = 2, 5, 100, (500, 800)
POOL = 5000  # training rows to choose from
WITHHELD, DRAWS, FIRST_GROUPS, OLD_SHOTS = 5, 5, 10, (5, 60)


def review(bench: Bench) -> str:
    with ExitStack() as stack:
        sets = {it: stack.enter_context(whole_rows(bench, it)) for it in bench.chosen(SETS)}
        return f"{_labelling(bench, sets)}\n\n{_new_labels(bench, sets)}"


def _seeds(bench: Bench, count: int) -> range:
    """Development withholds other labels than the reported draws do."""
    first = 0 if bench.split == "test" else 100
    return range(first, first + count)


def _labelling(bench: Bench, sets: Mapping[str, BenchRows]) -> str:
    rows = []
    for name, split in sets.items():
        draws = [
            bench.result(f"review labelling {name} {seed}", partial(_label, split, seed))
            for seed in _seeds(bench, bench.seeds)
        ]
        rows.append([name, *map(percent, np.mean(draws, axis=0))])
    random = [f"{count} at random" for count in RANDOM]
    return table(["Data", "At first", *random, f"{ROUNDS * ROUND} by `review`"], rows)


def _label(split: BenchRows, seed: int) -> list[float]:
    """Held-out accuracy with the first examples, with random ones added, and with chosen ones."""
    first = split.draw(FIRST_SHOTS, seed)
    pool = dict(split.train[:POOL])
    for text, _ in first:
        pool.pop(text, None)

    chosen = list(first)
    for _ in range(ROUNDS):
        asked = prepare(chosen).review(list(pool), ROUND)["label_next"]
        chosen += [(each["text"], pool[each["text"]]) for each in asked]
    shuffled = np.random.default_rng([seed, 1]).permutation(list(pool)).tolist()
    random = [first + [(text, pool[text]) for text in shuffled[:count]] for count in RANDOM]
    return [
        split.accuracy(by_base(examples, (), split.texts)) for examples in (first, *random, chosen)
    ]


def _new_labels(bench: Bench, sets: Mapping[str, BenchRows]) -> str:
    rows = []
    for name, split in sets.items():
        for shots in OLD_SHOTS:
            measure = partial(_withhold, split, shots)
            draws = [
                bench.result(f"review groups {name} {shots} {seed}", partial(measure, seed))
                for seed in _seeds(bench, DRAWS)
            ]
            found, groups, false = zip(*draws, strict=True)
            each = ", ".join(map(str, found))
            quiet = f"{false.count(0)} of {len(false)}"
            rows.append(
                [name, shots, f"{fmean(found):.1f} ({each})", f"{fmean(groups):.1f}", quiet]
            )
    headings = [
        f"Found, of {WITHHELD}",
        "Groups",
        "Draws where none stands out when nothing is new",
    ]
    return table(["Data", "Examples a label", *headings], rows)


def _withhold(split: BenchRows, shots: int, seed: int) -> list[int]:
    """The labels found, the number of groups, and how many stand out when nothing is new."""
    rng = np.random.default_rng([seed, 2])
    withheld = set(rng.choice(split.labels, WITHHELD, replace=False).tolist())
    old = [label for label in split.labels if label not in withheld]
    task = prepare(split.draw(shots, seed, old))

    truth, groups = dict(split.held_out), task.review(split.texts)["groups"]
    false = task.review([text for text in truth if truth[text] not in withheld])["groups"]
    return [_found(groups, truth, withheld), len(groups), sum(it["stands_out"] for it in false)]


def _found(groups: list[dict], truth: dict[str, str], withheld: Collection[str]) -> int:
    """How many of the withheld labels have more than half of one of the first groups."""
    return len(
        {
            label
            for group in groups[:FIRST_GROUPS]
            for label, members in Counter(truth[text] for text in group["texts"]).items()
            if label in withheld and 2 * members > len(group["texts"])
        }
    )
