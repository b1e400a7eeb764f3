import json

import pytest

from backmodel.data import ReadOptions, load_corpus
from backmodel.data.label_set import read_label_set
from backmodel.data.splits import split_classes


def write(path, classes, **cells):
    rows = [
        {"text": ["row", str(row), "of", str(label)], "label": label, **cells}
        for label in range(classes)
        for row in range(6)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize(
    ("name", "sizes", "val", "test"),
    [
        ("huffpost", (20, 5, 16), "crime", "education"),
        ("reuters", (15, 5, 11), "jobs", "tin"),
        ("fewrel", (65, 5, 10), "director", "composer"),
    ],
)
def test_numbered_classes_get_their_names_and_their_split(tmp_path, name, sizes, val, test):
    spans = {"head": [0, 0], "tail": [2, 3]} if name == "fewrel" else {}
    corpus = load_corpus(write(tmp_path / f"{name}.json", sum(sizes), **spans))
    split = split_classes(corpus)
    assert tuple(map(len, (split.train, split.val, split.test))) == sizes
    assert val in split.val
    assert test in split.test
    assert corpus.has_entities == bool(spans)
    assert "Bao et al." in corpus.warnings[0]


@pytest.mark.parametrize(
    ("name", "classes", "cells"),
    [
        ("news.json", 41, {}),
        ("reuters.json", 46, {}),
        ("reuters.json", 31, {"text": "a plain string"}),
        ("reuters.json", 31, {"split": "train"}),
    ],
)
def test_other_files_keep_their_numbers(tmp_path, name, classes, cells):
    assert load_corpus(write(tmp_path / name, classes, **cells)).labels[0] == "0"


def test_a_file_of_labels_overrules_the_names(tmp_path):
    (tmp_path / "reuters.labels.json").write_text("{}")
    assert load_corpus(write(tmp_path / "reuters.json", 31)).labels[0] == "0"


def test_examples_keep_the_labels_that_their_user_expects_back(tmp_path):
    path = write(tmp_path / "reuters.json", 31)
    assert read_label_set(str(path), [], None, ReadOptions()).examples[0].label == "0"
