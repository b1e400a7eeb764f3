from dataclasses import replace

import numpy as np
import pytest

from backmodel.data import Corpus, ReadOptions
from backmodel.data.holdout import load_with_holdout, split_rows, with_traffic
from backmodel.errors import DataError
from backmodel.records import NO_LABEL, Example, Text
from backmodel.tasks.edits import Edit
from backmodel.tasks.store import TaskStore


def corpus_of(labels, each, extra=()):
    rows = [
        (f"text {n} of {label}", f"label {label}") for label in range(labels) for n in range(each)
    ]
    texts, names = zip(*rows, *extra, strict=True)
    return Corpus(list(map(Text, texts)), list(names))


def parts(corpus):
    split = split_rows(corpus)
    named = {"train": split.train, "val": split.val, "test": split.test}
    return {
        (corpus.texts[r].text, corpus.labels[r]): part for part, rows in named.items() for r in rows
    }


def test_next_months_rows_leave_this_months_where_they_were():
    before, after = parts(corpus_of(10, 60)), parts(corpus_of(14, 90))
    assert before.items() <= after.items()
    shares = [list(after.values()).count(part) / len(after) for part in ("train", "val", "test")]
    assert shares == pytest.approx([0.7, 0.15, 0.15], abs=0.03)


def test_the_order_of_rows_plays_no_part():
    corpus = corpus_of(10, 5)
    shuffled = corpus.take(np.random.default_rng(0).permutation(len(corpus)).tolist())
    assert parts(corpus) == parts(shuffled)
    assert split_rows(corpus).new == split_rows(shuffled).new


def test_copies_of_a_text_stay_together_under_any_label():
    copies = [(f"TEXT  {n} of 0.", "label 1") for n in range(40)]
    found = parts(corpus_of(3, 40, copies))
    assert all(found[copy] == found[f"text {n} of 0", "label 0"] for n, copy in enumerate(copies))


def test_every_label_of_four_texts_is_in_every_split():
    found = parts(corpus_of(30, 4))
    for label in range(30):
        own = sorted(part for (_, name), part in found.items() if name == f"label {label}")
        assert own == ["test", "train", "train", "val"]


def test_a_files_own_test_rows_are_the_only_ones_and_their_copies_are_not_trained_on():
    corpus = corpus_of(2, 50, [("text 0 of 0", "label 0")])
    given = ["test" if row % 10 == 0 else "train" for row in range(100)] + ["train"]
    split = split_rows(replace(corpus, partitions=given))
    assert sorted(split.test) == list(range(0, 100, 10))
    assert split.val
    assert 100 not in split.train + split.val
    assert "Left out 1 row whose text" in split.notes[-1]


def test_a_holdout_file_is_the_test_rows(rows_file, tmp_path):
    (tmp_path / "later.csv").write_text("text,label\nmy bill,billing\na new subject,brand new\n")
    corpus = load_with_holdout([str(rows_file)], str(tmp_path / "later.csv"), ReadOptions(), None)
    assert {corpus.texts[row].text for row in split_rows(corpus).test} == {
        "my bill",
        "a new subject",
    }


@pytest.mark.parametrize("each", [1, 2, 5])
def test_few_rows_are_all_dealt_into_folds_that_share_out_each_label(each):
    corpus = corpus_of(12, each, [("TEXT 0 of 0", "label 1")])
    split = split_rows(corpus)
    assert sorted(split.final_rows) == list(range(len(corpus)))
    assert not split.has_test
    for fold in split.folds:
        assert (0 in fold) == (len(corpus) - 1 in fold)
        assert corpus.take(fold).labels.count("label 7") <= -(-each // 3)


def test_many_rows_need_no_folds():
    split = split_rows(corpus_of(10, 200))
    assert (split.folds, split.has_test) == ((), True)
    assert set(split.final_rows).isdisjoint(split.test)


def test_a_tasks_tests_are_its_test_rows_and_its_unlabelled_texts_come_along(tmp_path):
    tests = [Example(Text(f"test {n}"), f"label {n % 3}") for n in range(30)]
    edit = Edit(
        add=corpus_of(3, 5).examples(),
        add_tests=[*tests, Example(Text("out of scope"), NO_LABEL)],
        add_unlabelled=[Text("traffic")],
    )
    TaskStore(None, tmp_path).edit("tickets", edit, create=True)
    given = ["task:tickets"], ReadOptions(), tmp_path
    corpus = with_traffic(load_with_holdout(given[0], None, *given[1:]), *given)
    split = split_rows(corpus)
    assert sorted(corpus.take(split.test).examples()) == sorted(tests)
    assert sorted(split.final_rows) == list(range(15))
    assert corpus.unlabelled == [Text("traffic")]


@pytest.mark.parametrize(("labels", "withheld"), [(2, 0), (7, 0), (10, 2), (77, 15), (200, 15)])
def test_a_fifth_of_the_labels_stand_for_new_ones(labels, withheld):
    split = split_rows(corpus_of(labels, 12))
    assert len(split.new) == withheld
    assert ("old labels only" in split.notes[0]) == (withheld == 0)


def test_a_text_with_a_new_label_is_not_trained_on_under_an_old_one():
    corpus = corpus_of(10, 20)
    new = split_rows(corpus).new[0]
    old = next(label for label in corpus.labels if label not in split_rows(corpus).new)
    shared = [(corpus.texts[row].text, old) for row in corpus.rows_by_label[new]]
    corpus = corpus_of(10, 20, shared)
    trained = {corpus.texts[row].text for row in split_rows(corpus).trial_rows(corpus)}
    assert trained.isdisjoint(text for text, _ in shared)


@pytest.mark.parametrize(("labels", "each"), [(1, 50), (2, 1)])
def test_too_little_data_names_what_needs_none(labels, each):
    with pytest.raises(DataError, match="--model base"):
        split_rows(corpus_of(labels, each))
