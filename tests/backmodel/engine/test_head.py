"""The head, on tasks that are large enough to have all of it."""

import random

import numpy as np
import pytest
import torch

from backmodel import Classifier
from backmodel.data import load_corpus
from tests.backmodel.rows import accuracy, rows_of
from tests.conftest import TOPICS


def test_it_learns_a_label_that_is_a_heap_of_subjects(base):
    """A fifth of the bundled example's labels, under a name that makes no catch-all."""
    corpus = load_corpus("example")
    heap, rows = list(corpus.rows_by_label)[::5], corpus.examples()
    examples = [
        (rows[row].text, "general" if label in heap else label)
        for label, some in corpus.rows_by_label.items()
        for row in some[:12]
    ]
    asked = [
        (rows[row].text, "general") for label in heap for row in corpus.rows_by_label[label][12:]
    ]
    plain = Classifier.load("untuned")
    assert accuracy(base.prepare(examples), asked) > accuracy(plain.prepare(examples), asked) + 0.2


@pytest.mark.parametrize("shots", [0, 3])
def test_new_labels_are_not_drowned_by_old_ones(model, without_head, shots):
    old, new = TOPICS[:18], TOPICS[18:]
    examples, asked = (
        rows_of(old, 60, seed=0) + rows_of(new, shots, seed=0),
        rows_of(new, 30, seed=1),
    )
    ours, plain = (accuracy(it.prepare(examples, new), asked) for it in (model, without_head))
    assert ours > plain - 0.02


@pytest.mark.parametrize("multi_label", [False, True])
def test_scores_depend_on_no_order_batch_or_repeated_row(model, checkpoint, multi_label):
    examples = [*rows_of(TOPICS[:10], 25, seed=0, stray=0.3), ("music " * 200, "music")]
    texts = [*(text for text, _ in rows_of(TOPICS[:12], 2, seed=1)), "travel cooking " * 150]
    labels = [*TOPICS[:12], "other"]
    together = model.prepare(examples, labels).scores(texts, multi_label=multi_label)
    shuffled = random.Random(0).sample(examples, len(examples)) + examples[:40]
    with torch.inference_mode():
        task = Classifier.load(checkpoint).prepare(shuffled, labels[::-1])
    alone = np.concatenate([task.scores([text], multi_label=multi_label) for text in texts])
    assert alone == pytest.approx(together, abs=1e-3)


def test_scores_are_as_sure_as_they_are_right(model):
    examples, asked = (rows_of(TOPICS[:8], 80, seed, stray=0.8) for seed in (0, 1))
    task = model.prepare(examples)
    right = accuracy(task, asked)
    assert right < 0.8
    assert task.scores([text for text, _ in asked]).max(1).mean() == pytest.approx(right, abs=0.05)


def test_the_array_of_scores_is_in_the_order_of_the_labels(model):
    task = model.prepare(rows_of(TOPICS[:6], 20, seed=0))
    task.labels.reverse()
    (prediction,), (row,) = task.classify(["music musics"]), task.scores(["music musics"])
    assert dict(zip(task.labels, row, strict=True)) == prediction.scores
    assert task.labels == sorted(TOPICS[:6])
    assert task.scores([]).shape == (0, 6)


@pytest.mark.parametrize("each", [2, 40])
@pytest.mark.parametrize(
    "options", [{}, {"multi_label": True}, {"abstain": True, "min_score": 0.99}]
)
def test_a_correction_sticks(model, each, options):
    text = "my billings is billinged, and billingful"
    task = model.prepare([*rows_of(TOPICS[:4], each, seed=0), (text, "shipping")], ["other"])
    same, retyped = task.classify([text, f" {text.upper()}\n"], **options)
    assert same.labels == retyped.labels == ["shipping"]


def test_a_correction_does_not_outweigh_many_examples_of_like_texts(model):
    corrected = ("my billings is billinged, and billingful", "shipping")
    task = model.prepare([*rows_of(TOPICS[:4], 40, seed=0), corrected], ["other"])
    assert task.classify(["billings billinged"])[0].label == "billing"


def test_examples_that_differ_only_in_case_each_keep_their_label(model):
    task = model.prepare([("Music", "a"), ("music", "b")])
    assert [it.label for it in task.classify(["Music", "music"])] == ["a", "b"]


def test_it_learns_from_examples_with_several_labels(model):
    """Nothing in a text says `priority`. It goes with two of the topics."""

    def tagged(rows):
        return [(text, [label] + ["priority"] * (label in TOPICS[:2])) for text, label in rows]

    task, asked = (
        model.prepare(tagged(rows_of(TOPICS[:8], 40, seed=0))),
        tagged(rows_of(TOPICS[:8], 10, 1)),
    )
    predictions = task.classify([text for text, _ in asked], multi_label=True)
    right = [
        set(it.labels) == set(labels) for it, (_, labels) in zip(predictions, asked, strict=True)
    ]
    assert np.mean(right) > 0.85
    assert task.report()["accuracy"] > 0.9


def close_knit_rows(labels):
    """54 examples a label, which fit it far more closely than a text fits a bare name."""
    openings = ("I have a", "About my", "Help with a", "Angry at a", "Fix this", "Why a")
    endings = ("today", "again", "in May", "by mail", "twice", "here", "abroad", "online", "now")
    return [
        (f"{opening} {subject} {ending}", label)
        for label, subject in [("billing", "wrong invoice"), ("shipping", "lost parcel")][:labels]
        for opening in openings
        for ending in endings
    ]


@pytest.mark.parametrize("labels", [1, 2])
def test_many_examples_of_few_labels_do_not_make_every_text_fit_one(base, labels):
    rows = close_knit_rows(labels)
    own, stray = base.classify(
        ["I got a wrong invoice again", "Who won the match?"], rows, multi_label=True
    )
    assert (own.labels, stray.labels) == (["billing"], [])


@pytest.mark.parametrize(
    ("labels", "options"), [([], {"abstain": True}), (["other"], {}), ([], {"multi_label": True})]
)
def test_the_bars_that_old_labels_set_do_not_shut_out_a_new_one(base, labels, options):
    task = base.prepare(close_knit_rows(2), ["login", *labels])
    assert task.classify(["I forgot my password"], **options)[0].labels == ["login"]


def test_adjusting_to_left_out_examples_does_not_undo_a_new_labels_head_start(model):
    old, new = rows_of(TOPICS[:6], 60, seed=0, stray=0.5), rows_of(TOPICS[6:8], 4, seed=0)
    head = model.prepare(old + new).head(use_names=True)
    multipliers = dict(zip(head.evidence.names, head.adjustment.multipliers, strict=True))
    # Only new classes have a bias, so it just follows the common scale, as an absent column does.
    assert multipliers["bias"] == pytest.approx(multipliers["lookalike"], rel=1e-3)
