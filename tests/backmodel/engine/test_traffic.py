"""Tests, unlabelled texts and a teacher's examples: what a task knows beside people's examples."""

import pickle

import numpy as np
import pandas as pd
import pytest

from backmodel.errors import InputError
from backmodel.inputs import as_examples
from backmodel.options import Options
from backmodel.records import Text
from tests.backmodel.rows import accuracy, rows_of
from tests.conftest import TOPICS

KNOWN = TOPICS[:6]
EXAMPLES = rows_of(KNOWN, 25, seed=0)


def traffic(each, seed):
    """Half of it is about subjects that the task lacks."""
    rows = rows_of(TOPICS[:12], each, seed, stray=0.2)
    return [(text, label if label in KNOWN else None) for text, label in rows]


def precision_on(task, rows, **options):
    pairs = zip(task.classify([text for text, _ in rows], **options), rows, strict=True)
    right = [found.label == label for found, (_, label) in pairs if found.label]
    return np.mean(right), len(right) / len(rows)


def test_the_report_comes_from_the_tests_once_there_are_enough(model):
    tests = traffic(20, seed=1)
    few, enough = (model.prepare(EXAMPLES, tests=it).report() for it in (tests[:5], tests))
    assert (few["source"], enough["source"]) == ("examples", "tests")
    assert "has 5 tests" in few["warnings"][0]
    assert enough["accuracy"] < 0.5 < 0.9 < few["accuracy"]
    assert enough["out_of_scope"] == {"rows": 120, "refused": 0}
    assert enough["thresholds"][0]["precision"] == enough["accuracy"]


def test_the_report_follows_the_defaults_of_the_task(model):
    task = model.prepare(EXAMPLES, tests=traffic(20, seed=1))
    task.defaults = {"precision": 0.9}
    report = task.report()
    assert report["out_of_scope"]["refused"] > 0.8
    assert report["accuracy"] > 0.7
    task.defaults = {"precision": 1}
    assert "tests support at most" in task.report()["warnings"][0]


def test_a_tasks_own_precision_out_of_reach_refuses_texts_and_fails_no_call(model):
    task = model.prepare(EXAMPLES, tests=traffic(20, seed=1))
    task.defaults = {"precision": 1}
    new, known = task.classify(["the billing and the shipping", EXAMPLES[0][0]])
    assert (new.label, new.min_score, known.label) == (None, 1, EXAMPLES[0][1])
    with pytest.raises(InputError, match="tests support at most"):
        task.classify(["billing"], precision=0.999)


def test_leaving_labels_out_lets_no_more_texts_past_the_precision(model):
    task, options = model.prepare(EXAMPLES, tests=traffic(20, seed=1)), Options(precision=0.9)
    texts, among = [Text(text) for text, _ in traffic(30, seed=2)], task.labels[:2]
    whole, limited = (
        [it.prediction for it in task.predict(texts, options, w)] for w in ((), among)
    )
    passes = [max(map(it.scores.get, among)) >= it.min_score for it in whole]
    assert [it.label is not None for it in limited] == passes
    assert 0 < sum(passes) < sum(max(it.scores.values()) >= whole[0].min_score for it in limited)


def test_a_catch_all_is_the_right_answer_to_a_test_with_no_label(model):
    report = model.prepare(EXAMPLES, ["other"], tests=traffic(20, seed=1)).report()
    assert min(report["out_of_scope"]["refused"], report["accuracy"]) > 0.7


def test_tests_calibrate_the_scores_and_change_no_label(model):
    plain, tested = (model.prepare(EXAMPLES, tests=it) for it in ((), traffic(20, seed=1)))
    texts, labels = zip(*traffic(30, seed=2), strict=True)
    before, after = plain.scores(texts), tested.scores(texts)
    right = np.mean(np.array(plain.labels)[after.argmax(1)] == np.array(labels))
    assert (before.argmax(1) == after.argmax(1)).all()
    assert abs(after.max(1).mean() - right) < min(0.1, abs(before.max(1).mean() - right))


@pytest.mark.parametrize(("given", "least"), [("tests", 0.88), ("unlabelled", 0.85), (None, 0.75)])
def test_precision_holds_on_traffic_that_is_half_out_of_scope(model, given, least):
    rows = traffic(30, seed=1)
    more = {"tests": {"tests": rows}, "unlabelled": {"unlabelled": [it for it, _ in rows]}}
    task = model.prepare(EXAMPLES, **more.get(given, {}))
    precision, coverage = precision_on(task, traffic(30, seed=2), precision=0.9)
    assert precision > least
    assert coverage > 0.2


def test_the_answer_names_the_threshold_that_precision_chose(model):
    task, texts = model.prepare(EXAMPLES), [text for text, _ in traffic(3, seed=1)]
    asked = task.classify(texts, precision=0.9)
    fixed = task.classify(texts, min_score=asked[0].as_dict()["min_score"])
    assert [it.label for it in asked] == [it.label for it in fixed]
    assert None in [it.label for it in fixed]
    assert "min_score" not in fixed[0].as_dict()


def test_a_text_that_is_a_test_is_no_example(model):
    text = "billings billinged"
    task = model.prepare([*EXAMPLES, (text.upper(), "shipping")], tests=[(text, "billing")])
    assert task.classify([text])[0].label == "billing"


def test_tests_may_be_a_table_or_a_mapping_and_must_have_the_tasks_labels(model):
    rows = traffic(4, seed=1)
    grouped = {label: [text for text, it in rows if it == label] for _, label in rows}
    forms = rows, grouped, pd.DataFrame(rows, columns=["text", "label"])
    first, *others = (model.prepare(EXAMPLES, tests=form).report() for form in forms)
    assert others == [first, first]
    with pytest.raises(InputError, match=r"tests: the task has no label 'biling'.*'billing'"):
        model.prepare(EXAMPLES, tests=[("my bill", "biling")])


def test_unlabelled_texts_help_names_and_are_never_shown_or_counted(model):
    names, asked = TOPICS[:12], rows_of(TOPICS[:12], 20, seed=2)
    texts = [text for text, _ in rows_of(names, 40, seed=1)]
    plain, taught = (model.prepare(labels=names, unlabelled=it) for it in ((), texts))
    assert accuracy(taught, asked) > accuracy(plain, asked) + 0.03
    assert taught.report()["rows"] == 0
    (found,) = taught.classify(texts[:1], explain=True)
    assert {it.text for it in found.evidence}.isdisjoint(texts)


def test_unlabelled_texts_count_alike_in_any_order_and_after_an_edit(model):
    texts, examples = [Text(text) for text, _ in traffic(10, seed=1)], as_examples(EXAMPLES[::6])
    earlier = model.revised_task(examples[:-3], [], unlabelled=texts)
    edited = model.revised_task(examples, [], earlier, unlabelled=texts)
    at_once = model.revised_task(examples, [], unlabelled=texts[::-1] + texts[:9])
    np.testing.assert_allclose(edited.scores(texts), at_once.scores(texts), atol=1e-4)


def test_a_teachers_example_is_no_correction_and_counts_in_no_figure(model):
    text = Text("my billings is billinged, and billingful")
    examples = as_examples([*EXAMPLES, (text, "shipping")])
    by_person, by_teacher = (model.revised_task(examples, [], taught=it) for it in ((), [text]))
    assert [it.classify([text])[0].label for it in (by_person, by_teacher)] == [
        "shipping",
        "billing",
    ]
    all_taught = model.revised_task(examples, [], taught=[it.text for it in examples])
    assert all_taught.report()["accuracy"] is None
    assert all_taught.classify([text], precision=0.5)[0].min_score >= 0.5


def test_a_copy_without_texts_gives_the_same_answers(model):
    secret, rows = "the billings of zqxjkv, please", traffic(10, seed=1)
    unlabelled = [f"{text} wvutsr" for text, _ in traffic(10, seed=2)]
    task = model.prepare([*EXAMPLES, (secret, "login")], tests=rows, unlabelled=unlabelled)
    content, texts = (
        pickle.dumps(task.without_texts()),
        [secret, "musics", "refunds and the loginer"],
    )
    assert not [
        it for it in ("zqxjkv", "wvutsr", rows[0][0], EXAMPLES[0][0]) if it.encode() in content
    ]
    for options in ({}, {"multi_label": True}, {"precision": 0.7}):
        assert pickle.loads(content).classify(texts, **options) == task.classify(texts, **options)
