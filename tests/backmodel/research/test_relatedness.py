"""The three zero-shot networks, from their layers to what a user gets."""

from collections import Counter
from typing import get_args

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from backmodel import Classifier
from backmodel.config import Condition, EvalSpec, Relatedness
from backmodel.data import Corpus
from backmodel.errors import DataError, InputError
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.episodic import evaluate
from backmodel.model import checkpoint
from backmodel.records import Text
from backmodel.research.pairs import PairSampler
from tests.backmodel.nn.tasks import small_model

METHODS = get_args(Relatedness)
TEXTS = ["11 12 13 14 15", "16 17 18 19"]


def by_hand(network, text, label):
    table = network.embedder.table.weight
    words = table[[int(word) if word.isdecimal() else 0 for word in text.split()]]
    tag = table[[int(word) for word in label.split()]].mean(0)
    match network.settings.method:
        case "relatedness-1":
            features = torch.cat([words.mean(0), tag])
        case "relatedness-2":
            features = torch.cat([network.lstm(words)[0][-1], tag])
        case _:
            features = network.lstm(torch.cat([words, tag.expand_as(words)], 1))[0][-1]
    return network.head(features).sigmoid().item()


@pytest.mark.parametrize("method", METHODS)
def test_a_score_is_the_mean_relatedness_over_the_category_tree(method):
    model = small_model(method=method, hidden=16)
    model.network.head[2].weight.data *= 10
    tree = {"20": [], "21 22": ["23", "24"]}
    labels = [{"name": name, "related": words} for name, words in tree.items()]
    predictions = Classifier(model).classify(TEXTS, labels=labels, multi_label=True)
    for text, prediction in zip(TEXTS, predictions, strict=True):
        # A name that is a number is a code, and counts only where there is nothing else.
        expected = {
            name: np.mean([by_hand(model.network, text, word) for word in words or [name]])
            for name, words in tree.items()
        }
        assert_close(prediction.scores, expected, atol=1e-4, rtol=0, check_dtype=False)
        assert set(prediction.labels) == {name for name in tree if expected[name] >= 0.5}


@pytest.mark.parametrize("method", METHODS)
def test_it_learns_which_pairs_are_related(method, train_tiny, corpus, tmp_path):
    losses = []
    changes = {"method": method, "steps": 120, "validate_every": 120, "hidden": 32}
    model = train_tiny(changes, callback=lambda p: losses.append(p.loss), calibrate=True)
    assert losses[1] == pytest.approx(np.log(2), abs=0.05)
    checkpoint.save(model, tmp_path / "model")

    labels = model.record.training_classes
    texts = [corpus.texts[corpus.rows_by_label[label][0]] for label in labels]
    classifier = Classifier.load(tmp_path / "model")
    predictions = classifier.classify(texts, labels=labels, multi_label=True)
    chosen = np.array([[label in each.labels for label in labels] for each in predictions])
    assert chosen.diagonal().mean() > 0.75 > 0.25 > chosen.mean()


def test_it_refuses_examples(corpus):
    model = small_model(method="relatedness-1")
    assert Classifier(model).modes == {"zero-shot"}
    with pytest.raises(
        InputError, match="examples: this model is relatedness-1, which is zero-shot"
    ):
        Classifier(model).classify(TEXTS, corpus.examples()[::20])
    spec = EvalSpec(conditions=(Condition(shots=1),))
    with pytest.raises(DataError, match="Use 0 shots"):
        evaluate(model, Dataset.build(corpus, model.tokenizer), list(corpus.rows_by_label), spec)


def test_no_tag_of_a_text_is_drawn_as_unrelated_to_it():
    tags = {"x": "ab", "y": "c", "z": "abc", **{str(n): "c" for n in range(20)}}
    rows = [(Text(text), label) for text, labels in tags.items() for label in labels]
    corpus = Corpus(*zip(*rows, strict=True))
    pairs = PairSampler(corpus, list("abc")).draw(600, np.random.default_rng(0))
    for row, related, unrelated in pairs:
        assert related in tags[corpus.texts[row].text]
        assert unrelated not in tags[corpus.texts[row].text]
    assert min(Counter(pair.related for pair in pairs).values()) > 160

    with pytest.raises(DataError, match="Every text has every label"):
        PairSampler(Corpus([Text("x")] * 2, ["a", "b"]), ["a", "b"])
