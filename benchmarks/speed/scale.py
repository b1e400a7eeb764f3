"""How time and memory grow with the labels, the examples and the rows."""

import csv
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from backmodel import Classifier
from benchmarks.bench import Bench
from benchmarks.speed.timing import figure, in_turn, row, seconds
from benchmarks.speed.work import SHOTS, banking
from benchmarks.tables import table

# A child's peak starts at its parent's size, so the parent has to be a small process.
_MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def many_labels(bench: Bench) -> str:
    """CLINC150's texts, five to a label, under labels that are made up."""
    work, corpus = banking(bench), bench.corpus("clinc150")
    model, texts = Classifier.load(work.model), work.texts[:512]
    groups = [
        (f"{label} {part}", rows[part * SHOTS :][:SHOTS])
        for part in range(7)
        for label, rows in corpus.rows_by_label.items()
    ]

    def milliseconds(labels: int) -> Callable[[], float]:
        examples = [(corpus.texts[r], label) for label, rows in groups[:labels] for r in rows]
        classify = partial(model.prepare(examples).classify, texts)
        return lambda: 1000 * seconds(classify) / len(texts)

    times = in_turn(milliseconds(1000), milliseconds(100))
    return table(["Work", "1,000 labels", "100 labels", "Ratio"], [row("A text", *times, "ms")])


def commands(bench: Bench) -> str:
    work, corpus = banking(bench), bench.corpus("huffpost")
    headlines = [
        (text.text, label) for text, label in zip(corpus.texts, corpus.labels, strict=True)
    ]
    numbered = ((f"{text} {n}", label) for n, (text, label) in enumerate(cycle(headlines)))
    with TemporaryDirectory() as scratch:

        def file(name: str, rows: Iterable[Sequence[str]]) -> str:
            path = Path(scratch, f"{name}.csv")
            with path.open("w", newline="", encoding="utf-8") as handle:
                csv.writer(handle).writerows([("text", "label"), *rows])
            return str(path)

        def classify(rows: int, examples: str) -> list[str]:
            texts, out = file(f"{rows}", islice(numbered, rows)), f"{scratch}/out.csv"
            return [
                "classify",
                texts,
                f"--examples={examples}",
                f"--model={work.model}",
                "--out",
                out,
            ]

        few = file("few", work.examples)
        runs = {
            "`--help`": [["--help"]] * 5,
            "`inspect`, 400,000 rows": [["inspect", file("large", islice(numbered, 400_000))]],
            "`classify`, 1 row": [classify(1, few)],
            "`classify`, 5,000 rows": [classify(5_000, few)],
            "`classify`, 50,000 rows": [classify(50_000, few)],
        }
        rows = [
            [name, *(figure(median(values)) for values in zip(*map(_run, each), strict=True))]
            for name, each in runs.items()
        ]
    return table(["Command", "Seconds", "Peak MiB"], rows)


def _run(arguments: Sequence[str]) -> tuple[float, float]:
    """A command's seconds, and its peak memory in MiB."""
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "backmodel", *arguments]
    taken, kibibytes = map(float, subprocess.check_output(command).split())
    return taken, kibibytes / 1024
