"""`base` in one process: beside logistic regression on an 8-bit encoder, and as a task grows."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from backmodel import Classifier
from backmodel.inputs import as_examples
from benchmarks.bench import Bench, peak_mib
from benchmarks.rows import BenchRows
from benchmarks.speed.timing import figure, in_turn, ratios, row, seconds
from benchmarks.tables import table

SHOTS, TEXTS, SINGLES, EDITS = 5, 2000, 100, 9
SIZES = (30_000, 150), (300_000, 150), (25_000, 5000)  # examples, and labels

Classify = Callable[[Sequence[str]], object]

_FIRST_ANSWER = """
from backmodel import Classifier
Classifier.load("base").classify(["I was billed twice"], labels=["billing", "shipping"])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def in_process(bench: Bench) -> str:
    from benchmarks.speed.onnx_peer import OnnxLogistic

    rows, model = BenchRows.of(replace(bench, split="test"), "banking77"), Classifier.load("base")
    few, texts, examples = rows.draw(SHOTS), rows.texts[:TEXTS], as_examples(rows.train)
    small, large, peer = model.prepare(few), model.revised_task(examples, []), OnnxLogistic(few)

    def rate(classify: Classify) -> float:
        return len(texts) / seconds(partial(classify, texts))

    def latency(classify: Classify) -> float:
        return 1000 * median(seconds(partial(classify, [text])) for text in texts[:SINGLES])

    def correct(text: str) -> None:
        model.revised_task([*examples, *as_examples([(text, "wrong")])], [], large).classify([text])

    def first_answer() -> tuple[float, float]:
        said = []
        command = [sys.executable, "-c", _FIRST_ANSWER]
        taken = seconds(lambda: said.append(subprocess.check_output(command)))
        return taken, int(said[0]) / 1024

    classifiers = small.classify, large.classify, peer
    many, one = (in_turn(*(partial(it, each) for each in classifiers)) for it in (rate, latency))
    taken, mib = map(median, zip(*(first_answer() for _ in range(5)), strict=True))
    edit = median(seconds(partial(correct, text)) for text in rows.texts[-EDITS:])
    beside = [
        row(f"{name}, {size:,} examples", found[which], found[2], unit)
        for name, found, unit in ((f"{TEXTS:,} texts", many, "texts/s"), ("One text", one, "ms"))
        for which, size in enumerate((len(few), len(examples)))
    ]
    alone = [
        ["A new process's first answer", f"{figure(taken)} s, {figure(mib)} MiB"],
        [f"A correction to {len(examples):,} examples, and its answer", f"{figure(edit)} s"],
    ]
    return f"{ratios(beside)}\n\n{table(['Work', 'Measured'], alone)}"


def large_tasks(bench: Bench) -> str:
    """Each in a process of its own, so that the peak memory is that task's."""
    lines = []
    for size in SIZES:
        command = [sys.executable, "-m", __name__, str(bench.data), *map(str, size)]
        found = bench.result(
            f"large {size}", lambda it=command: json.loads(subprocess.check_output(it))
        )
        lines.append([*map(figure, (*size, *found))])
    return table(["Examples", "Labels", "Preparing, s", "A text, ms", "Peak MiB"], lines)


def _large_task(data: Path, size: int, labels: int) -> list[float]:
    """CLINC150's texts, numbered so that none repeats. Its labels are cut up to make more."""
    rows = BenchRows.of(Bench(data, data, "test", 1, ()), "clinc150")
    parts, tasks = -(-labels // len(rows.labels)), []
    numbered = enumerate(islice(cycle(rows.train), size))
    examples = [(f"{text} {n}", f"{label} {n % parts}") for n, (text, label) in numbered]
    preparing = seconds(lambda: tasks.append(Classifier.load("base").prepare(examples)))
    tasks[0].classify(rows.texts[:1])
    texts = rows.texts[:256]
    return [preparing, 1000 * seconds(partial(tasks[0].classify, texts)) / len(texts), peak_mib()]


if __name__ == "__main__":
    print(json.dumps(_large_task(Path(sys.argv[1]), *map(int, sys.argv[2:]))))
