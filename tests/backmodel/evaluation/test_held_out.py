from dataclasses import replace

import numpy as np
import pytest

from backmodel import Classifier
from backmodel.config import Settings
from backmodel.data import Corpus, load_corpus
from backmodel.data.holdout import split_rows
from backmodel.errors import SettingsError
from backmodel.evaluation import held_out
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.peers import base_of
from backmodel.evaluation.result import EvalResult, paired
from backmodel.model import Model
from backmodel.objectives import OwnLabels, choose_objective
from backmodel.records import Text


@pytest.fixture(scope="module")
def rows(rows_file):
    return load_corpus(rows_file)


def test_a_trials_score_is_what_its_served_task_gets(rows, tiny_settings):
    model, split = Model.create(Settings.of(tiny_settings)), split_rows(rows)
    result = OwnLabels.of(rows).validate(model, Dataset.build(rows, model.tokenizer))

    task, served = held_out.task_for_validation(rows, split), Classifier(base_of(model))
    for shots in (0, 5):
        examples = rows.take(task.examples[f"{shots}_shot"])
        assert [examples.labels.count(label) for label in split.new] == [shots] * 2
        assert set(examples.texts).isdisjoint(task.texts)
        answers = served.classify(task.texts, examples.examples(), list(rows.rows_by_label))
        right = [it.label == rows.labels[row] for it, row in zip(answers, task.scored, strict=True)]
        assert result.accuracies[f"{shots}_shot"] == np.mean(right)
    assert {"new_0_shot", "old_0_shot", "new_5_shot", "old_5_shot"} < result.figures.keys()


def test_long_texts_get_a_bounded_task_with_every_label():
    labels = [f"label {n % 40}" for n in range(6000)]
    corpus = Corpus([Text(f"{n} " + "word " * 70) for n in range(6000)], labels)
    split = split_rows(corpus)
    task = held_out.task_for_validation(corpus, split)
    assert task.tokens < 1.2 * sum(held_out.VALIDATION_TOKENS)
    assert len({labels[row] for row in task.examples["5_shot"]}) == 40
    fresh = held_out.task_for_validation(corpus, split, held_out.SPEC.replace({"seed": 1}))
    assert len(set(fresh.scored) - set(task.scored)) > len(task.scored)


def test_any_of_a_texts_labels_is_right():
    corpus = Corpus([Text("a"), Text("a"), Text("b")], ["x", "y", "y"])
    task = held_out.HeldOutTask(corpus, {"all": []}, scored=[0, 2])
    assert held_out.evaluate(lambda *_: ["y", "y"], task).score == 1
    result = held_out.evaluate(lambda *_: ["x", "x"], task)
    assert (result.score, result.confusions, result.asked["y"]) == (0.5, {("y", "x"): 1}, 1)
    assert result.figures["macro_f1"] == pytest.approx((2 / 3 + 0) / 2)


def test_two_lucky_rows_are_no_clear_gain():
    right, wrong = (EvalResult({"all": np.full(2, it)}, 2, [], examples=9) for it in (1.0, 0.0))
    gain = paired(right, wrong)
    assert right.ci95 > 0.3
    assert gain.mean == 1
    assert gain.ci95 > 0.9


def chosen(corpus, asked=None, has_holdout=False, has_exam=False, **settings):
    models = [Settings.of(settings)]
    return choose_objective(asked, corpus, models, has_holdout=has_holdout, has_exam=has_exam)[0]


def test_the_default_objective(rows):
    divided = replace(rows, given_splits={"billing": "test"})
    assert chosen(rows) == chosen(divided, "own") == chosen(divided, has_holdout=True) == "own"
    assert chosen(divided) == chosen(rows, has_exam=True) == chosen(rows, "unseen") == "unseen"
    assert chosen(rows, method="maml") == chosen(rows, preset="paper") == "unseen"
    with pytest.raises(SettingsError, match="maml cannot take a whole label set"):
        chosen(rows, "own", method="maml")
    with pytest.raises(SettingsError, match="Drop one"):
        chosen(rows, "unseen", has_holdout=True)
