"""Default sweeps on a data set's own labels, and what the search and the training each add."""

import hashlib
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import pyarrow as pa
from pyarrow import csv

from backmodel.data import load_corpus
from backmodel.data.holdout import NEW_SHOTS, split_rows
from backmodel.data.io.location import Location
from backmodel.data.named import EXAMPLE
from backmodel.evaluation import held_out
from backmodel.evaluation.result import paired
from backmodel.evaluation.speed import texts_per_second
from backmodel.model import built_in
from benchmarks.bench import Bench
from benchmarks.tables import percent, table
from sweeps.config import Preference
from sweeps.state.ledger import Ledger, model_folder, winner_folder
from sweeps.state.models import load

SETS = ("banking77", "emotion", "uci_news")
TEST_ROWS = {"emotion": 600, "uci_news": 1004}  # where the publisher names none
TICKETS, HEADLINES = 30_000, 8  # and in each: about 90 words


def own_labels(bench: Bench) -> str:
    """Training's figures are those that each sweep logged."""
    rows = []
    for name in bench.chosen(SETS):
        ledger = swept(bench, name)
        verdict = ledger.sweep.verdict
        assert verdict
        assert verdict.logistic
        rows.append(
            [
                name,
                sum(trial.has_ended for trial in ledger.trials.values()),
                percent(verdict.test.winner.score),
                *(
                    f"{percent(it.baseline.score)}: {it.gain}"
                    for it in (verdict.test, verdict.logistic)
                ),
                *bench.result(f"winning trial {name}", partial(_winning_trial, bench, name)),
            ]
        )
    headings = ["Data", "Trials", "Champion", "base", "Logistic regression"]
    return table([*headings, "The winning trial: all (old / new)", "Its lead over trial 0"], rows)


def budgets(bench: Bench) -> str:
    """How long each search took, and how much of the trials' time went on validation."""
    rows = []
    for name in bench.chosen((*SETS, "tickets")):
        ledger = swept(bench, name)
        trials = ledger.trials.values()
        validating = sum(it.validation_seconds for it in trials) / sum(it.seconds for it in trials)
        ended = sum(trial.has_ended for trial in trials)
        rows.append([name, ended, round(ledger.sweep.seconds / 60), percent(validating)])
    return table(["Data", "Trials", "Minutes of search", "Validation's share"], rows)


def prefer_speed(bench: Bench) -> str:
    """Both sweeps' champions, as they are served. Each has its best of five turns."""
    verdicts, models = [], []
    for prefer in get_args(Preference):
        ledger = swept(bench, "banking77", prefer)
        verdict = ledger.sweep.verdict
        assert verdict
        verdicts.append(verdict)
        models.append(load(winner_folder(ledger.folder, verdict.winner.trial, verdict.winner.step)))
    served, corpus = models, bench.corpus("banking77")
    rounds = [[texts_per_second(model, corpus) for model in served] for _ in range(5)]
    rows = [
        [prefer, model.network.embedder.depth, percent(verdict.test.winner.score), round(speed)]
        for prefer, model, verdict, speed in zip(
            get_args(Preference), models, verdicts, np.max(rounds, 0), strict=True
        )
    ]
    return table(["Prefer", "Layers", "Accuracy", "Texts a second"], rows)


def fine_tuning(bench: Bench) -> str:
    """A classifier on the same encoder, trained for as long as the quickest whole trial."""
    from benchmarks.fine_tuning import fine_tuned_accuracy

    def measure(name: str) -> list[float]:
        corpus, trials = load_corpus(_file(bench, name)), swept(bench, name).trials.values()
        seconds = min(trial.seconds for trial in trials if trial.status == "finished")
        return [seconds, *fine_tuned_accuracy(corpus, split_rows(corpus), seconds)]

    found = {
        n: bench.result(f"fine-tuning {n}", partial(measure, n)) for n in bench.chosen(TEST_ROWS)
    }
    rows = [[name, round(it[0]), it[1], percent(it[2])] for name, it in found.items()]
    return table(["Data", "Seconds", "Learning rate", "Accuracy"], rows)


def swept(bench: Bench, name: str, prefer: Preference = "accuracy") -> Ledger:
    """A default sweep of the data set, in `home` under `--out`. It is run only once."""
    run = name if prefer == "accuracy" else f"{name}-{prefer}"
    folder = Location.at(bench.out / "home/sweeps") / run
    if not ((ledger := Ledger.read(folder)) and ledger.sweep.status == "finished"):
        data = name if name == EXAMPLE else _file(bench, name)
        flags = [f"--data={data}", f"--home={bench.out}/home", f"--prefer={prefer}"]
        flags += [f"--run={run}", f"--name={run}"]
        command = [sys.executable, "-m", "backmodel", "sweep", *flags]
        subprocess.run(command, stdout=sys.stderr, check=True)
        ledger = Ledger.read(folder)
    assert ledger
    return ledger


def _file(bench: Bench, name: str) -> Path:
    path = bench.out / f"{name}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    csv.write_csv(pa.table(_tickets(bench) if name == "tickets" else _rows(bench, name)), path)
    return path


def _rows(bench: Bench, name: str) -> dict[str, Sequence[str] | None]:
    corpus = bench.corpus(name)
    texts, parts = [text.text for text in corpus.texts], corpus.partitions
    if name in TEST_ROWS:
        order = sorted(range(len(texts)), key=lambda row: hashlib.md5(texts[row].encode()).digest())
        tested = set(order[: TEST_ROWS[name]])
        parts = ["test" if row in tested else "train" for row in range(len(texts))]
    return {"text": texts, "label": corpus.labels, "partition": parts}


def _tickets(bench: Bench) -> dict[str, Sequence[str] | None]:
    """Paragraphs of one HuffPost class's headlines. They share those, so only time is measured."""
    corpus, rng = bench.corpus("huffpost"), np.random.default_rng(0)
    labels = rng.choice(list(corpus.rows_by_label), TICKETS).tolist()
    drawn = (rng.choice(corpus.rows_by_label[label], HEADLINES) for label in labels)
    texts = [". ".join(corpus.texts[row].text for row in rows) for rows in drawn]
    return {"text": texts, "label": labels}


def _winning_trial(bench: Bench, name: str) -> list[str]:
    """Trials as they were before the refit, on the test rows. New labels have five examples."""
    ledger, corpus = swept(bench, name), load_corpus(_file(bench, name))
    split = split_rows(corpus)
    assert ledger.sweep.verdict
    known = sorted(split.train + split.val)
    examples = [row for row in known if corpus.labels[row] not in split.new]
    for label in split.new:
        examples += [row for row in split.train if corpus.labels[row] == label][:NEW_SHOTS]
    task = held_out.task_for_test(corpus, split)._replace(examples={"all": examples}, new=split.new)
    results = {}
    for number in {ledger.sweep.verdict.winner.trial, 0}:
        model = built_in.like_base(load(model_folder(ledger.folder, ledger.trials[number])))
        served = replace(model, trained_texts=frozenset())
        results[number] = held_out.evaluate(held_out.by_model(served), task)
    won = results[ledger.sweep.verdict.winner.trial]
    parts = f" ({percent(won.figures['old_all'], won.figures['new_all'])})" if split.new else ""
    return [percent(won.score) + parts, str(paired(won, results[0]))]
