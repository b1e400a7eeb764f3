import pickle
from collections import Counter

import pytest

from backmodel.data import ReadOptions, load_corpus
from backmodel.data.label_set import read_label_set
from backmodel.errors import DataError
from backmodel.records import NO_LABEL
from tests.backmodel.data.samples import ROWS, save, write


def load(tmp_path, *contents):
    return load_corpus([write(tmp_path / f"{n}.csv", text) for n, text in enumerate(contents)])


def warned(corpus, phrase):
    return any(phrase in warning for warning in corpus.warnings)


def test_clean_data_gets_no_warning(tmp_path):
    assert load(tmp_path, "text,label\na,1.1\nb,1.1\nc,11\nd,11\ne,x\nf,x\n").warnings == ()


def test_rows_that_are_left_out_are_counted_with_their_lines(tmp_path):
    corpus = load(tmp_path, "text,label\na,x\n ,x\nb,\nc\nd,x\n")
    assert len(corpus) == 2
    assert warned(corpus, "1 row with no text (line 3)")
    assert warned(corpus, "2 rows with no label (line 4, 5)")


def test_faults_in_rows_that_are_kept_are_counted(tmp_path):
    corpus = load(tmp_path, "text,label\na,Late\na,Late\na,Late\nb,late\nc,late\nc,lost\n")
    assert len(corpus) == 6
    assert warned(corpus, "2 duplicate rows, kept: 'a'")
    assert warned(corpus, "1 text under more than one label, kept: 'c'")
    assert warned(corpus, "2 labels differ only in case")
    assert warned(corpus, "1 class too small")


def test_a_text_in_two_class_splits_is_counted(tmp_path):
    splits = ["train", "train", "val", "val", "test", "test"]
    rows = [f"{t}{n},c{n},{split}" for n, split in enumerate(splits) for t in "ab"]
    corpus = load(tmp_path, "\n".join(["text,label,split", *rows, "a0,c1,train", "b0,c5,test"]))
    assert warned(corpus, "2 texts under more than one label")
    assert warned(corpus, "1 text shared between class splits: 'b0'")


def test_a_split_column_that_divides_classes(tmp_path):
    corpus = load(tmp_path, "text,label,Split\na,x,Training\nb,x,train\nc,y,dev\nd,z,TEST\ne,w,\n")
    assert corpus.given_splits == {"x": "train", "y": "val", "z": "test"}
    assert corpus.partitions is None


@pytest.mark.parametrize(
    "splits", [("train", "test", "train"), ("train", "train", "train"), ("old", "old", "new")]
)
def test_a_split_column_that_divides_rows(tmp_path, splits):
    corpus = load(tmp_path, "text,label,split\na,x,{}\nb,x,{}\nc,y,{}\n".format(*splits))
    assert (corpus.given_splits, corpus.partitions) == ({}, list(splits))
    assert warned(corpus, "divides rows, not classes")


def test_classes_and_rows_can_both_be_divided(tmp_path):
    corpus = load(tmp_path, "text,label,split,partition\na,x,val,train\na,x,val,test\nb,y,test,\n")
    assert corpus.given_splits == {"x": "val", "y": "test"}
    assert corpus.partitions == ["train", "test", ""]
    assert warned(corpus, "1 text shared between row splits")


def test_sources_are_merged_and_a_disputed_class_is_held_out(tmp_path):
    first = "text,label,split\na,x,test\nb,y,train\n"
    second = "text,label,split,partition\nc,x,train,test\nd,z,val,test\n"
    corpus = load(tmp_path, first, second)
    assert corpus.rows_by_label == {"x": [0, 2], "y": [1], "z": [3]}
    assert corpus.given_splits == {"x": "test", "y": "train", "z": "val"}
    assert [corpus.origins[label][-5:] for label in "xyz"] == ["0.csv", "0.csv", "1.csv"]
    assert corpus.partitions == ["", "", "test", "test"]
    assert warned(corpus, "disagree on the split of 1 class")


def test_numbered_labels_take_their_names_from_beside_the_file(tmp_path):
    assert warned(load(tmp_path, "text,label\na,0\nb,1\n"), "labels are numbers")
    write(tmp_path / "0.labels.json", '{"0": ["late", "not here yet"], "1": "never coming"}')
    corpus = load(tmp_path, "text,label\na,0\nb,1\n")
    assert corpus.labels == ["late", "1"]
    assert corpus.descriptions == {"late": "not here yet", "1": "never coming"}
    assert not warned(corpus, "labels are numbers")


@pytest.mark.parametrize("content", ['["x"]', '{"x": 3}', "{"])
def test_unusable_descriptions_name_their_file(tmp_path, content):
    write(tmp_path / "0.labels.json", content)
    with pytest.raises(DataError, match=r"0\.labels\.json"):
        load(tmp_path, "text,label\na,x\n")


def test_the_fingerprint_follows_the_content(tmp_path):
    contents = [
        "text,label\na,x\nb,y\n",
        "text,label\na,x\nc,y\n",
        "text,label\na,x\nb,z\n",
        "text,label\nb,y\na,x\n",
        "text,label,split\na,x,train\nb,y,test\n",
    ]
    assert len({load(tmp_path, content).fingerprint for content in contents}) == len(contents)


def test_a_corpus_can_be_sent_to_another_process(tmp_path):
    corpus = load_corpus([save(tmp_path / "a.csv")])
    assert pickle.loads(pickle.dumps(corpus)) == corpus


def test_examples_may_be_one_a_class_and_skipped_rows_are_counted(tmp_path):
    path = save(tmp_path / "a.csv", [("text", "label"), *ROWS, ("private", "")])
    corpus = load_corpus(path)
    assert corpus.labels == [label for _, label in ROWS]
    assert "1 row with no label" in corpus.warnings[0]
    assert "private" not in " ".join(corpus.warnings)


def test_a_missing_source_lists_the_names():
    with pytest.raises(DataError, match=r"bankng77 does not exist.*example, banking77, clinc150"):
        load_corpus(["bankng77"])


def test_the_example_is_clean_and_balanced():
    corpus = load_corpus(["example"])
    assert corpus.warnings == ()
    assert set(Counter(corpus.labels).values()) == {20}
    assert Counter(corpus.given_splits.values()) == {"train": 24, "val": 12, "test": 12}


def test_a_row_with_several_tags_counts_for_each(tmp_path):
    path = tmp_path / "tagged.json"
    path.write_text('[{"text": "a", "label": ["x", " y", "x", ""]}, {"text": "b", "label": []}]')
    corpus = load_corpus(path)
    assert [(each.text.text, each.label) for each in corpus.examples()] == [("a", "x"), ("a", "y")]
    assert warned(corpus, "1 row with several labels")
    assert warned(corpus, "1 row with an empty list of labels")


@pytest.mark.parametrize(
    ("name", "content", "is_example"),
    [
        ("a.jsonl", '{"text": "a", "label": ["x"]}\n{"text": "b", "label": []}', True),
        ("a.jsonl", '{"text": "a", "label": ["x"]}\n{"text": "b", "label": null}', False),
        ("a.csv", "text,label\na,['x']\nb,[]\n", True),
        ("a.csv", "text,label\na,x\nb,[no label]\n", True),
        ("a.csv", "text,label\na,x\nb,\n", False),
        ("a.csv", "text,x,y\na,1,0\nb,0,0\n", True),
        ("a.csv", "text,x,y\na,1,0\nb,,\n", False),
    ],
)
def test_a_row_of_no_class_is_an_example_and_one_left_blank_is_not(
    tmp_path, name, content, is_example
):
    (path := tmp_path / name).write_text(content)
    read = read_label_set(str(path), (), None, ReadOptions())
    expected = [("a", "x"), *[("b", NO_LABEL)] * is_example]
    assert [(text.text, label) for text, label in read.examples] == expected
    assert [it.name for it in read.labels] == list(load_corpus(path).labels) == ["x"]


def test_a_file_of_empty_lists_has_not_been_labelled_yet(tmp_path):
    (path := tmp_path / "a.jsonl").write_text('{"text": "a", "label": []}')
    with pytest.raises(DataError, match="no row with a text and a label"):
        read_label_set(str(path), (), None, ReadOptions())
