"""`backmodel batch` as a whole command: what a second worker adds, and what more rows cost."""

import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pyarrow as pa
from pyarrow import csv

from benchmarks.bench import Bench, table
from benchmarks.speed.work import Work, banking

RUNS = ((10_000, 2), (100_000, 2), (10_000, 1), (100_000, 1))  # rows, workers


def batch(bench: Bench) -> str:
    """The rate is that of the added rows, so it leaves out starting Ray and the workers."""
    work = banking(bench)
    found = {it: bench.result(f"batch {it}", partial(_run, work, *it)) for it in RUNS}
    rows = []
    for few, many in zip(RUNS[::2], RUNS[1::2], strict=True):
        (start, least), (end, most) = found[few], found[many]
        rate = (many[0] - few[0]) / (end - start)
        rows.append([few[1], *map(round, (start, end, rate, least, most))])
    sizes = [f"{count:,} rows" for count, _ in RUNS[:2]]
    return table(["Workers", *sizes, "Rows a second", *(f"MiB, {it}" for it in sizes)], rows)


def _run(work: Work, rows: int, workers: int) -> tuple[float, float]:
    """Its seconds, and the peak of all its processes' memory, with shared pages counted once."""
    with TemporaryDirectory() as folder:
        texts = [work.texts[row % len(work.texts)] for row in range(rows)]
        csv.write_csv(pa.table({"id": range(rows), "text": texts}), Path(folder, "texts.csv"))
        known, labels = zip(*work.examples, strict=True)
        csv.write_csv(pa.table({"text": known, "label": labels}), Path(folder, "examples.csv"))
        flags = ["--examples=examples.csv", "--out=out", "--home=home", f"--workers={workers}"]
        command = [sys.executable, "-m", "backmodel", "batch", "texts.csv", *flags]
        began, peak = time.perf_counter(), 0
        job = psutil.Popen([*command, f"--model={work.model}"], cwd=folder, stdout=sys.stderr)
        while job.poll() is None:
            with suppress(psutil.Error):
                every = [job, *job.children(recursive=True)]
                peak = max(peak, sum(it.memory_full_info().pss for it in every))
            with suppress(psutil.TimeoutExpired):
                job.wait(2)
        if not Path(folder, "out/_SUCCESS").exists():
            raise subprocess.SubprocessError(f"{command} failed.")
        return time.perf_counter() - began, peak / 2**20
