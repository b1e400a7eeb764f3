"""`Classifier` beside SetFit, and what its two short cuts cost in accuracy."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean, median
from unittest.mock import patch

from backmodel import Classifier
from backmodel.nn import tuned
from benchmarks.bench import Bench
from benchmarks.speed.onnx_peer import OnnxLogistic
from benchmarks.speed.timing import ROUNDS, in_turn, ratios, row, seconds
from benchmarks.speed.work import Work, banking, champion, setfit
from benchmarks.tables import percent, table

SINGLES = 100


def in_process(bench: Bench) -> str:
    work, (peer, fitting) = banking(bench), setfit(bench)
    model, exact = Classifier.load(work.model), Classifier.load(work.model, exact=True)
    task = model.prepare(work.examples)

    def rate(classify: Callable[[Sequence[str]], object]) -> Callable[[], float]:
        return lambda: len(work.texts) / seconds(partial(classify, work.texts))

    def latency(classify: Callable[[Sequence[str]], object]) -> Callable[[], float]:
        texts = work.texts[:SINGLES]
        return lambda: 1000 * median(seconds(partial(classify, [text])) for text in texts)

    def first_answer() -> float:
        new = Classifier.load(work.model)
        return seconds(lambda: new.classify(work.texts[:1], work.examples))

    quick = Classifier.load(champion(bench, "banking77", "speed"))
    ours = [partial(it.classify, examples=work.examples) for it in (model, exact, quick)]
    logistic = OnnxLogistic(work.examples)
    usual, full, shallow, theirs, onnx = in_turn(*map(rate, (*ours, peer, logistic)))
    waits = in_turn(*map(latency, (task.classify, ours[0], peer, logistic)))
    (firsts,) = in_turn(first_answer)
    return ratios(
        [
            row(f"{len(work.texts):,} texts", usual, theirs, "texts/s"),
            row("The same, with `exact=True`", full, theirs, "texts/s"),
            row("The same, by a `--prefer speed` model", shallow, theirs, "texts/s"),
            row("That model, against the default one", shallow, usual, "texts/s"),
            row("The default one, against ONNX", usual, onnx, "texts/s"),
            row("One text, against ONNX", waits[0], waits[3], "ms"),
            row("One text, on a prepared task", waits[0], waits[2], "ms"),
            row("One text, with the examples given again", waits[1], waits[2], "ms"),
            row("From new examples to the first answer", firsts, [fitting] * ROUNDS, "s"),
        ]
    )


def short_cuts(bench: Bench) -> str:
    work = banking(bench)
    with patch.object(tuned, "SHORTLIST", 10_000):
        plain = _labels(work, exact=True)
    found = {
        "Full precision, attending to every support": plain,
        "With the shortlist": _labels(work, exact=True),
        "With the shortlist and 8 bits": _labels(work, exact=False),
        "SetFit": list(setfit(bench)[0].predict(work.texts)),
        "Logistic regression on ONNX in 8 bits": OnnxLogistic(work.examples)(work.texts),
    }
    rows = [
        [name, *(percent(fmean(map(str.__eq__, labels, each))) for each in (work.answers, plain))]
        for name, labels in found.items()
    ]
    return table(["Model", "Accuracy", "Same label as the first"], rows)


def _labels(work: Work, *, exact: bool) -> list[str]:
    predictions = Classifier.load(work.model, exact=exact).classify(work.texts, work.examples)
    return [str(prediction.label) for prediction in predictions]
