"""`backmodel batch` as a whole command: what a second worker adds, and more or wider rows cost."""

import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import psutil
import pyarrow as pa
from pyarrow import csv

from benchmarks.bench import Bench
from benchmarks.rows import BenchRows
from benchmarks.speed.in_process import SHOTS
from benchmarks.tables import table

SIZES = (10_000, 100_000)  # rows
RUNS = ((1, 0), (2, 0), (1, 2_000))  # workers, and the bytes of a further column in each row


def batch(bench: Bench) -> str:
    """The rate is that of the added rows, so it leaves out starting Ray and the workers."""
    work, rows = BenchRows.of(bench, "banking77"), []
    for run in RUNS:
        (start, least), (end, most) = (
            bench.result(f"batch {size, *run}", partial(_run, work, size, *run)) for size in SIZES
        )
        rate = (SIZES[1] - SIZES[0]) / (end - start)
        rows.append([*run, *map(round, (start, end, rate, least, most))])
    sizes = [f"{size:,} rows" for size in SIZES]
    memory = [f"MiB, {it}" for it in sizes]
    return table(["Workers", "Further bytes a row", *sizes, "Rows a second", *memory], rows)


def _run(work: BenchRows, rows: int, workers: int, further: int) -> tuple[float, float]:
    """Its seconds, and the peak of all its processes' memory, with shared pages counted once."""
    with TemporaryDirectory() as folder:
        texts = list(islice(cycle(work.texts), rows))
        columns = {"id": range(rows), "text": texts}
        if further:
            columns["page"] = [Random(row).randbytes(further // 2).hex() for row in range(rows)]
        csv.write_csv(pa.table(columns), Path(folder, "texts.csv"))
        known, labels = zip(*work.draw(SHOTS), strict=True)
        csv.write_csv(pa.table({"text": known, "label": labels}), Path(folder, "examples.csv"))
        flags = ["--examples=examples.csv", "--out=out", "--home=home", f"--workers={workers}"]
        command = [sys.executable, "-m", "backmodel", "batch", "texts.csv", *flags]
        began, peak = time.perf_counter(), 0
        job = psutil.Popen([*command, "--model=base"], cwd=folder, stdout=sys.stderr)
        while job.poll() is None:
            with suppress(psutil.Error):
                every = [job, *job.children(recursive=True)]
                peak = max(peak, sum(it.memory_full_info().pss for it in every))
            with suppress(psutil.TimeoutExpired):
                job.wait(2)
        if not Path(folder, "out/_SUCCESS").exists():
            raise subprocess.SubprocessError(f"{command} failed.")
        return time.perf_counter() - began, peak / 2**20
