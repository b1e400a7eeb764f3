"""Reviewing unlabelled texts: the labelling that it saves, the labels that it finds, its cost."""

import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Collection
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean

import numpy as np
from backmodel.model.quantization import quantized

from backmodel import Classifier
from backmodel.data import load_corpus
from backmodel.model import built_in
from benchmarks.bench import Bench, peak_mib
from benchmarks.label_sets import base, labels_by
from benchmarks.rows import BenchRows
from benchmarks.tables import percent, table

SETS = ("banking77", "clinc150")
FIRST_SHOTS, ROUNDS, ROUND, RANDOM = 2, 5, 100, (500, 800)
POOL = 5000  # training rows to choose from
WITHHELD, DRAWS, FIRST_GROUPS, OLD_SHOTS = 5, 5, 10, (5, 60)
MANY, PRECISIONS = 100_000, ("int8", "float32")


def review(bench: Bench) -> str:
    return f"{_labelling(bench)}\n\n{_new_labels(bench)}"


def cost(bench: Bench) -> str:
    """Each in a process of its own, so that the peak memory is that job's."""

    def measure(precision: str) -> list[float]:
        command = [sys.executable, "-m", __name__, str(bench.data), precision]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    rows = []
    for precision in bench.chosen(PRECISIONS):
        figures = bench.result(f"review cost {precision}", partial(measure, precision))
        rows.append([precision, *(f"{each:,.0f}" for each in figures)])
    headings = ["Seconds", "CPU seconds", "Peak MiB before", "Peak MiB", "Labels found"]
    return table(["Encoder", *headings], rows)


def _seeds(bench: Bench, count: int) -> range:
    """Development withholds other labels than the reported draws do."""
    first = 0 if bench.split == "test" else 100
    return range(first, first + count)


def _labelling(bench: Bench) -> str:
    rows = []
    for name in bench.chosen(SETS):
        draws = [
            bench.result(f"review labelling {name} {seed}", partial(_label, bench, name, seed))
            for seed in _seeds(bench, bench.seeds)
        ]
        rows.append([name, *map(percent, np.mean(draws, axis=0))])
    random = [f"{count} at random" for count in RANDOM]
    return table(["Data", "At first", *random, f"{ROUNDS * ROUND} by `review`"], rows)


def _label(bench: Bench, name: str, seed: int) -> list[float]:
    """Held-out accuracy with the first examples, with random ones added, and with chosen ones."""
    split, classifier = BenchRows.of(bench, name), Classifier(base(), version="-")
    first = split.draw(FIRST_SHOTS, seed)
    pool = dict(split.train[:POOL])
    for text, _ in first:
        pool.pop(text, None)

    chosen = list(first)
    for _ in range(ROUNDS):
        asked = classifier.prepare(chosen).review(list(pool), ROUND)["label_next"]
        chosen += [(each["text"], pool[each["text"]]) for each in asked]
    shuffled = np.random.default_rng([seed, 1]).permutation(list(pool)).tolist()
    random = [first + [(text, pool[text]) for text in shuffled[:count]] for count in RANDOM]
    return [
        split.accuracy(labels_by(base(), examples, (), split.texts))
        for examples in (first, *random, chosen)
    ]


def _new_labels(bench: Bench) -> str:
    rows = []
    for name in bench.chosen(SETS):
        for shots in OLD_SHOTS:
            measure = partial(_withhold, bench, name, shots)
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


def _withhold(bench: Bench, name: str, shots: int, seed: int) -> list[int]:
    """The labels found, the number of groups, and how many stand out when nothing is new."""
    split, rng = BenchRows.of(bench, name), np.random.default_rng([seed, 2])
    withheld = set(rng.choice(split.labels, WITHHELD, replace=False).tolist())
    old = [label for label in split.labels if label not in withheld]
    task = Classifier(base(), version="-").prepare(split.draw(shots, seed, old))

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


def _many_texts(data: Path, precision: str) -> list[float]:
    """CLINC150's texts, numbered so that none repeats, against all but five of its labels."""
    examples = load_corpus(data / "clinc150.parquet").examples()
    split = BenchRows([(text.text, label) for text, label in examples], held_out=[])
    withheld, old = split.labels[:WITHHELD], split.labels[WITHHELD:]
    model = quantized(built_in.base()) if precision == "int8" else built_in.base()
    task = Classifier(model, version="-").prepare(split.draw(5, labels=old))
    rows = enumerate(islice(cycle(split.train), MANY))
    truth = {f"{text} {number}": label for number, (text, label) in rows}

    before, began, cpu = peak_mib(), time.perf_counter(), time.process_time()
    groups = task.review(list(truth))["groups"]
    seconds = time.perf_counter() - began, time.process_time() - cpu
    return [*seconds, before, peak_mib(), _found(groups, truth, withheld)]


if __name__ == "__main__":
    print(json.dumps(_many_texts(Path(sys.argv[1]), sys.argv[2])))
