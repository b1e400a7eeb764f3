"""Teaching a task that has only its labels' names and unlabelled texts.

python -m benchmarks.teaching --data DATA --out OUT --split val --name banking77
"""

import random
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

from backmodel import Classifier, Task
from backmodel.cli import run
from backmodel.engine.arrays import unit
from backmodel.records import Text
from backmodel.tasks.edits import Edit
from backmodel.tasks.records import Content
from backmodel.tasks.store import TaskStore
from backmodel.teachers.teacher import Question, Reply, Teacher
from backmodel.teachers.teaching import Teaching
from benchmarks.suite import SuiteRows, encoded

NLI = "cross-encoder/nli-MiniLM2-L6-H768"
WRONG = 0.2  # of the stand-in's answers
NEAR = 3  # labels, of which a wrong answer is one


class StandIn:
    """No model: it gives the true label, or for a fifth of the texts one of the nearest others."""

    def __init__(self, model: Classifier, rows: SuiteRows, seed: int) -> None:
        labels, rng = rows.labels, random.Random(seed)
        texts = [Text(text) for text, _ in rows.train]
        vectors = np.array([it.pooled.mean(0) for it in model.encode(texts)])
        ways = np.array([labels.index(label) for _, label in rows.train])
        centres = unit(np.array([vectors[ways == way].mean(0) for way in range(len(labels))]))
        near = np.argsort(-centres @ centres.T)[:, 1 : 1 + NEAR]
        self._answers = {
            text: labels[rng.choice(near[way]) if rng.random() < WRONG else way]
            for text, way in zip(texts, ways, strict=True)
        }

    def ask(self, question: Question, texts: Sequence[Text], keep: Callable[[Reply], None]) -> None:
        for text in texts:
            keep(Reply(text, self._answers[text]))


def teaching(
    data: Annotated[Path, typer.Option(help="The folder that holds suite/.", exists=True)],
    out: Annotated[Path, typer.Option(help="Where encodings are kept between runs.")],
    name: Annotated[str, typer.Option(help="A set of the suite.")] = "banking77",
    teacher: Literal["stand-in", "nli"] = "stand-in",
    split: Literal["val", "test"] = "val",
    budget: int = 1000,
    seed: int = 0,
) -> None:
    """Print, for each round, the agreement with the teacher and the held-out rows' accuracy."""
    model, rows = Classifier.load("base"), SuiteRows.read(data, name, split)
    _held = encoded(model, rows.every_text, out, name)
    texts = [Text(text) for text, _ in rows.train]
    chosen: Teacher
    if teacher == "nli":
        from backmodel.teachers.nli import NliTeacher

        chosen = NliTeacher(NLI, texts)
    else:
        chosen = StandIn(model, rows, seed)
    task: Task | None = None

    def prepare(it: Content) -> Task:
        nonlocal task
        task = model.revised_task(
            it.examples, it.labels, task, unlabelled=it.unlabelled, taught=it.taught
        )
        return task

    with tempfile.TemporaryDirectory() as home:
        store, labels = (
            TaskStore(f"sqlite:///{home}/tasks.db"),
            [{"name": it} for it in rows.labels],
        )
        store.edit(name, Edit(labels=labels, add_unlabelled=texts), create=True)
        lesson = Teaching(store, name, teacher, prepare, budget)
        print(f"{len(texts)} unlabelled, {len(rows.texts)} held out. Asked, agreement, accuracy:")
        for progress in lesson.rounds(chosen, lambda: None):
            assert task
            accuracy = rows.accuracy([it.label for it in task.classify(rows.texts)])
            print(f"{progress.asked:6} {progress.agreement[-1]:6.1%} {accuracy:6.1%}", flush=True)
        truth, given = dict(rows.train), lesson.content.examples
        right = np.mean([truth[text.text] == label for text, label in given])
        print(f"Stopped: {lesson.progress.stopped}. {right:.1%} of the examples are right.")


if __name__ == "__main__":
    run(teaching)
