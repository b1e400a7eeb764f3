"""What a task makes of unlabelled texts."""

import json
import warnings
from concurrent.futures import CancelledError
from threading import Event

import numpy as np
import pytest

from backmodel import Classifier
from backmodel.cancellation import run_until
from backmodel.config import Settings
from backmodel.engine.arrays import unit
from backmodel.errors import BackmodelWarning, InputError
from backmodel.model import Model
from backmodel.model.built_in import like_base
from backmodel.records import NO_LABEL, Example, Text
from backmodel.review import novelty
from backmodel.review.selection import select
from backmodel.review.similarity import BLOCK, distinct
from tests.backmodel.rows import rows_of
from tests.conftest import FILLER, TOPICS, topic_words

OLD, NEW = TOPICS[:8], TOPICS[8:10]
EXAMPLES = rows_of(OLD, 20, 0)
USUAL, STRANGE = dict(rows_of(OLD, 30, 1)), dict(rows_of(NEW, 40, 2))
TEXTS = [*USUAL, *STRANGE]


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    """`base` on the tiny world's words. Their usual vectors are too noisy for topics to cluster."""
    rng = np.random.default_rng(0)
    vectors = {word: rng.normal(0, 0.07, 64) for word in FILLER}
    for topic, axis in zip(TOPICS, np.eye(64), strict=False):
        vectors |= {word: axis + rng.normal(0, 0.07, 64) for word in topic_words(topic)}
    path = tmp_path_factory.mktemp("vectors") / "vectors.txt"
    path.write_text("".join(f"{w} {' '.join(map(str, v))}\n" for w, v in vectors.items()))
    return like_base(Model.create(Settings(encoder=str(path), steps=0)))


@pytest.fixture(scope="module")
def model(untrained):
    return Classifier(untrained)


@pytest.fixture(scope="module")
def task(model):
    return model.prepare(EXAMPLES)


@pytest.fixture(scope="module")
def found(task):
    return task.review(TEXTS, 20)


def texts_of(found):
    return [each["text"] for each in found["label_next"]]


def topics_of(found):
    """The true topics of each group's texts."""
    return [{(USUAL | STRANGE)[text] for text in group["texts"]} for group in found["groups"]]


def blobs(*sizes, seed=0, spread=0.1):
    """Unit vectors, around one axis for each size."""
    centres = np.repeat(np.eye(64)[: len(sizes)], sizes, axis=0)
    noise = np.random.default_rng(seed).normal(0, spread, centres.shape)
    return unit((centres + noise).astype(np.float32))


def test_suggestions_are_the_tasks_answers_to_texts_that_it_is_unsure_of(task, found):
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    assert len(set(texts_of(found))) == 20
    for each, answer in zip(found["label_next"], task.classify(texts_of(found)), strict=True):
        assert [each["label"], *each["alternatives"]] == list(answer.scores)[:3]
        assert each["score"] == pytest.approx(answer.scores[answer.label], abs=1e-4)
    scores = [each["score"] for each in found["label_next"]]
    assert np.median(scores) < np.quantile(task.scores(TEXTS).max(1), 0.25)


def test_a_smaller_count_gives_the_first_of_the_same_texts(task, found):
    assert task.review(TEXTS, np.int64(5))["label_next"] == found["label_next"][:5]


def test_new_topics_come_back_as_groups_with_their_words(task, found):
    assert sorted(map(sorted, topics_of(found))) == [[topic] for topic in sorted(NEW)]
    for group, (topic,) in zip(found["groups"], topics_of(found), strict=True):
        assert len(group["texts"]) == len(set(group["texts"])) >= 20
        assert set(group["words"]) <= set(topic_words(topic))
        assert len(group["words"]) == 5
        votes = np.bincount(task.scores(group["texts"]).argmax(1), minlength=len(OLD))
        assert votes[task.labels.index(group["nearest"])] == votes.max()


def test_there_are_no_groups_when_every_text_has_a_label(task):
    assert task.review(list(USUAL))["groups"] == []


def test_texts_that_are_all_of_one_new_kind_are_a_group(task):
    texts = [text for text, topic in STRANGE.items() if topic == NEW[0]]
    assert len(task.review(texts)["groups"][0]["texts"]) >= 20


def test_order_copies_and_examples_change_nothing(task, found):
    assert task.review([*TEXTS[::-1], *(f"{text} " for text in TEXTS)], 20) == found
    known = [text.upper() for text, _ in EXAMPLES]
    assert task.review(known) == {"label_next": [], "groups": []}


def test_near_copies_are_listed_once(task):
    text = " ".join(topic_words(NEW[0]))
    variants = [f"{text} {word}" for word in ("a", "my", "is", "i", "was", "to", "of")]
    found = task.review([*USUAL, *variants], 1000)
    assert len(set(texts_of(found)) & set(variants)) == 1
    assert found["groups"] == []


def test_clean_reads_texts_without_markup_and_returns_them_as_given(model, found):
    given = {f"<div><b>{text}</b></div>": text for text in [*TEXTS, EXAMPLES[0][0]]}
    cleaned = model.prepare(EXAMPLES, clean=True).review(list(given), 20)
    assert {given[text] for text in texts_of(cleaned)} == set(texts_of(found))
    assert [it["words"] for it in cleaned["groups"]] == [it["words"] for it in found["groups"]]
    assert set(cleaned["groups"][0]["texts"]) <= given.keys()


def test_what_a_catch_all_takes_can_be_a_group(model):
    task = model.prepare([*EXAMPLES, *((text, "other") for text, _ in rows_of(NEW, 10, 3))])
    assert np.mean([each.label == "other" for each in task.classify(list(STRANGE))]) > 0.9
    found = task.review(TEXTS)
    assert sorted(map(sorted, topics_of(found)[:2])) == [[topic] for topic in sorted(NEW)]
    assert {group["nearest"] for group in found["groups"]} <= set(OLD)


def test_no_texts_one_text_and_unreadable_texts(task):
    assert task.review([]) == {"label_next": [], "groups": []}
    alone = task.review([{"text": "billings sports"}])
    assert (texts_of(alone), alone["groups"]) == (["billings sports"], [])
    with warnings.catch_warnings(action="ignore", category=BackmodelWarning):
        assert texts_of(task.review(["สวัสดี", "billings sports"])) == ["billings sports"]


def test_one_label_is_scored_by_its_fit(model):
    found = model.prepare(EXAMPLES[:20]).review([*list(USUAL)[:30], *STRANGE], 10)
    assert {(it["label"], *it["alternatives"]) for it in found["label_next"]} == {(OLD[0],)}
    assert all(0 < each["score"] < 1 for each in found["label_next"])
    assert set().union(*topics_of(found)) == set(NEW)


def test_names_alone_and_a_model_without_a_head(model, untrained):
    without_head = Classifier(untrained.frozen_baseline())
    for task in (model.prepare(labels=OLD), without_head.prepare(EXAMPLES)):
        found = task.review(TEXTS, 10)
        assert len(found["label_next"]) == 10
        assert topics_of(found)[0] <= set(NEW)


@pytest.mark.parametrize("count", [0, -1, 2.5, "3", True, None])
def test_a_bad_count_is_refused(task, count):
    with pytest.raises(InputError, match="count"):
        task.review(TEXTS, count)


def test_texts_are_checked_as_for_classify(task):
    with pytest.raises(InputError, match=r"texts\[1\]"):
        task.review(["billing", " "])


def test_it_can_be_cancelled(task):
    (cancelled := Event()).set()
    with pytest.raises(CancelledError):
        run_until(cancelled, task.review, TEXTS)


def test_selection_covers_each_uncertain_region_before_it_repeats_one():
    vectors = blobs(30, 20, 10, 1, 40)
    uncertainty = np.repeat(np.float32([0.9, 0.8, 0.8, 1, 0.01]), [30, 20, 10, 1, 40])
    chosen = select(vectors, uncertainty, vectors[-1:], 3)
    assert vectors[chosen].argmax(1).tolist() == [0, 1, 2]


def test_near_copies_are_found_across_blocks():
    vectors = np.tile(blobs(BLOCK - 7), (3, 1))
    assert distinct(vectors, np.arange(len(vectors))).tolist() == list(range(BLOCK - 7))


def test_texts_that_were_not_clustered_still_join_their_group(monkeypatch):
    monkeypatch.setattr(novelty, "MAX_CLUSTERED", 50)
    vectors = blobs(200, 200)
    misfit = np.r_[np.linspace(9, 8, 200), np.zeros(200)].astype(np.float32)
    [(group, stands_out)] = novelty.find_groups(vectors, misfit, shots=20)
    assert (len(group) > 120, group.max() < 200, stands_out) == (True, True, True)
    typical = vectors[group] @ vectors[group].mean(0)
    assert (np.diff(typical) <= 1e-6).all()


@pytest.mark.parametrize(("fitting", "sizes"), [(100, [6, 40]), (10_000, [40, 6])])
def test_a_tiny_group_comes_last_in_a_large_inbox(monkeypatch, fitting, sizes):
    monkeypatch.setattr(novelty, "MAX_CLUSTERED", 46)
    vectors = np.concatenate([blobs(6, 40), blobs(0, 0, fitting, spread=0.05)])
    misfit = np.repeat(np.float32([20, 8, 0]), [6, 40, fitting])
    assert [len(it.rows) for it in novelty.find_groups(vectors, misfit, shots=20)] == sizes


def test_no_group_of_scattered_misfits_stands_out():
    groups = novelty.find_groups(blobs(300, spread=10), np.full(300, 9, np.float32), shots=20)
    assert not any(group.stands_out for group in groups)


def test_a_group_that_could_be_chance_is_given_and_says_so(monkeypatch, task):
    monkeypatch.setattr(novelty, "STANDS_OUT", 1000)
    groups = task.review([*USUAL, *STRANGE])["groups"]
    assert groups
    assert not any(group["stands_out"] for group in groups)


def with_a_teachers(model, rows):
    examples = [Example(Text(text), label) for text, label in [*EXAMPLES, *rows]]
    return model.revised_task(examples, [], taught=[Text(text) for text, _ in rows])


def test_a_teachers_examples_that_the_task_disputes_come_first(model):
    rows = list(USUAL.items())[::4]
    wrong = {text: OLD[OLD.index(label) - 1] for text, label in rows[::20]}
    task = with_a_teachers(model, (dict(rows) | wrong).items())
    for texts in (TEXTS, []):
        found = task.review(texts, 20)
        first = found["label_next"][:3]
        assert {it["text"]: (it["label"], it["alternatives"]) for it in first} == {
            text: (USUAL[text], [label]) for text, label in wrong.items()
        }
        assert len(set(texts_of(found))) == (20 if texts else 3)


def test_texts_that_a_teacher_had_no_label_for_form_groups(model):
    task = with_a_teachers(model, [(text, NO_LABEL) for text in STRANGE])
    assert sorted(map(sorted, topics_of(task.review([])))) == [[it] for it in sorted(NEW)]
