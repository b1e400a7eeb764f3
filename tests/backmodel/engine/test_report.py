"""What a task says of itself."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from backmodel import Classifier
from backmodel.engine import report as reporting
from backmodel.errors import InputError
from backmodel.model import checkpoint as checkpoints
from backmodel.model import text_hash
from backmodel.records import Text
from tests.backmodel.rows import accuracy, rows_of
from tests.conftest import TOPICS

EXAMPLES, ASKED = (rows_of(TOPICS[:10], each, each, stray=0.5) for each in (100, 150))


@pytest.fixture(scope="module")
def task(model):
    return model.prepare(EXAMPLES)


def test_the_estimate_is_near_the_held_out_accuracy(task):
    report = json.loads(json.dumps(task.report(), allow_nan=False))
    assert 0.5 < report["accuracy"] < 0.9
    assert report["accuracy"] == pytest.approx(accuracy(task, ASKED), abs=report["ci95"] + 0.02)
    assert report["macro_f1"] == pytest.approx(report["accuracy"], abs=0.02)
    assert list(report["labels"]) == task.labels
    assert sum(row["rows"] for row in report["labels"].values()) == report["rows"]


def test_a_row_of_the_threshold_table_holds_on_new_texts(task):
    row = next(row for row in task.report()["thresholds"] if row["coverage"] < 0.55)
    answers = task.classify([text for text, _ in ASKED], min_score=row["min_score"])
    assert np.mean([it.label is not None for it in answers]) == pytest.approx(
        row["coverage"], abs=0.08
    )
    assert accuracy(task, ASKED, min_score=row["min_score"]) == pytest.approx(
        row["precision"], abs=0.04
    )


def test_precision_holds_on_new_texts(task):
    assert accuracy(task, ASKED) < 0.85 < 0.89 < accuracy(task, ASKED, precision=0.9)
    assert all(it.label for it in task.classify([text for text, _ in ASKED], precision=0.3))


def test_a_precision_out_of_reach_says_what_is_in_reach(model):
    task = model.prepare(rows_of(TOPICS[:4], 4, seed=0))
    with pytest.raises(
        InputError, match=r"precision: \d+ left-out examples support at most"
    ) as error:
        task.classify(["billing"], precision=0.99)
    reachable = float(re.search(r"at most ([\d.]+)", str(error.value))[1])
    assert len(task.classify(["billing"], precision=reachable)) == 1
    with pytest.raises(InputError, match="no label has two"):
        model.classify(["billing"], labels=TOPICS, precision=0.5)
    with pytest.raises(InputError, match="raise `threshold`"):
        task.classify(["billing"], precision=0.5, multi_label=True)


@pytest.mark.parametrize("has_head", [True, False])
@pytest.mark.parametrize(
    "copy", [str, str.upper, "{} unknown".format], ids=["same", "case", "near"]
)
def test_copies_do_not_flatter_it(checkpoint, without_head, copy, has_head):
    """The labels are drawn at random, so only a leak can beat chance."""
    model = Classifier.load(checkpoint) if has_head else without_head
    rng = np.random.default_rng(0)
    rows = [(text, rng.choice(["a", "b"])) for text, _ in rows_of(TOPICS, 8, seed=0)]
    report = model.prepare(rows + [(copy(text), label) for text, label in rows]).report()
    assert report["accuracy"] < 0.62
    assert report["rows"] <= len(rows)


def test_a_hard_example_is_no_suspect(task):
    report = task.report()
    assert len(report["suspects"]) < (1 - report["accuracy"]) * report["rows"] * 0.75
    assert all(it["score"] >= 0.8 for it in report["suspects"])


def test_wrong_labels_are_the_first_suspects(model):
    rows = rows_of(TOPICS[:10], 40, seed=0)
    wrong = dict(rows[::20])
    changed = [
        (t, TOPICS[(TOPICS.index(label) + 1) % 10] if t in wrong else label) for t, label in rows
    ]
    suspects = model.prepare(changed).report()["suspects"]
    assert sum(wrong.get(it["text"]) == it["suggested"] for it in suspects[:20]) >= 16
    assert [it["score"] for it in suspects] == sorted(
        (it["score"] for it in suspects), reverse=True
    )


@pytest.mark.parametrize("shots", [0, 1, 3])
def test_it_says_when_there_are_too_few_examples(model, shots):
    report = model.prepare(rows_of(TOPICS[:4], shots, seed=0), TOPICS[:4]).report()
    assert "too few examples" in report["warnings"][0].lower()
    assert (report["accuracy"] is None) == (shots < 2)
    assert shots < 2 or report["ci95"] > 0.1


def test_it_uses_the_rows_that_the_encoder_did_not_train_on_where_it_can(checkpoint):
    rows = rows_of(TOPICS[:2], 30, seed=0)
    trained = frozenset(text_hash(Text(text)) for text, _ in rows[:45])
    model = Classifier(replace(checkpoints.load(checkpoint), trained_texts=trained))
    report = model.prepare(rows).report()
    assert report["labels"][TOPICS[1]]["rows"] <= 15 < report["labels"][TOPICS[0]]["rows"]
    assert f"trained on {report['labels'][TOPICS[0]]['rows']} of" in report["warnings"][0]
    assert "leave out 15 examples that the encoder trained on" in report["warnings"][1]


def test_a_model_that_trained_on_the_examples_is_less_sure(checkpoint):
    def sureness(trained_texts):
        model = Classifier(replace(checkpoints.load(checkpoint), trained_texts=trained_texts))
        return model.prepare(EXAMPLES).scores([text for text, _ in ASKED]).max(1).mean()

    assert (
        sureness(frozenset(text_hash(Text(t)) for t, _ in EXAMPLES)) < sureness(frozenset()) - 0.05
    )


def test_training_records_the_texts_that_it_drew(checkpoint, corpus):
    model = checkpoints.load(checkpoint)
    drawn = {label for text, label in corpus.examples() if text_hash(text) in model.trained_texts}
    assert drawn == set(model.record.training_classes)


def test_with_no_record_of_texts_it_goes_by_the_labels(checkpoint, corpus):
    model = Classifier(replace(checkpoints.load(checkpoint), trained_texts=None))
    assert "may have trained on" in " ".join(model.prepare(corpus.examples()).report()["warnings"])


def test_a_very_large_task_is_sampled_and_says_so(task, monkeypatch):
    monkeypatch.setattr(reporting, "MAX_ROWS", 150)
    assert re.match(r"Only 1[0-5]\d of the 1,000 examples", task.report()["warnings"][-1])


def test_rows_that_the_encoder_trained_on_promise_no_more_than_a_score_says(checkpoint, corpus):
    def min_score(trained_texts):
        model = Classifier(replace(checkpoints.load(checkpoint), trained_texts=trained_texts))
        return model.classify(["billing"], corpus.examples(), precision=0.6)[0].min_score

    assert min_score(frozenset()) < 0.6 <= min_score(frozenset(map(text_hash, corpus.texts)))


def test_tags_with_one_example_each_leave_the_rest_measured(model):
    rows = rows_of(TOPICS[:4], 25, seed=0)
    tagged = [(text, f"tag{n}") for n, (text, _) in enumerate(rows[::4])]
    assert model.prepare(rows + tagged, use_names=False).report()["rows"] > 40


def test_long_texts_that_share_their_opening_are_no_copies(model):
    opening = "please " * 62
    rows = [(opening + f"{text} " * 30, label) for text, label in rows_of(TOPICS[:4], 10, seed=0)]
    assert model.prepare(rows).report()["rows"] > 25


def test_with_several_labels_an_example_each_label_and_the_whole_set_are_measured(model):
    """Nothing in a text says `urgent`, and some texts have no label."""
    rng = np.random.default_rng(0)
    rows = [
        (text, [label] * (label != TOPICS[0]) + ["urgent"] * (rng.random() < 0.3))
        for text, label in rows_of(TOPICS[:5], 40, seed=0)
    ]
    task = model.prepare(rows)
    report = task.report()
    assert report["labels"]["urgent"]["f1"] < 0.6 < 0.85 < report["labels"][TOPICS[1]]["f1"]
    assert report["accuracy"] < 0.8
    assert report["accuracy"] < report["micro_f1"]
    unlabelled = next(text for text, labels in rows if not labels)
    assert task.classify([unlabelled])[0].label is None


def test_examples_that_the_encoder_trained_on_raise_no_threshold(checkpoint):
    """They are close-knit, as training leaves them, and the texts that come later are not."""
    rows, later = rows_of(TOPICS[:4], 30, seed=0), rows_of(TOPICS[:4], 30, seed=1, stray=0.9)

    def refused(trained):
        hashes = frozenset(text_hash(Text(text)) for text, _ in trained)
        model = Classifier(replace(checkpoints.load(checkpoint), trained_texts=hashes))
        found = model.classify([text for text, _ in later], rows, abstain=True)
        return np.mean([it.label is None for it in found])

    assert refused(rows) < refused([]) / 2
