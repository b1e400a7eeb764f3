"""Each kind of evidence, held to an independent implementation, and to a fit from nothing."""

import random

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression, Ridge

from backmodel import Classifier
from backmodel.config import Settings
from backmodel.data import load_corpus
from backmodel.engine import constants
from backmodel.engine.evidence.attention import match
from backmodel.engine.logistic import fit_binary
from backmodel.inputs import as_examples
from backmodel.model import Model
from backmodel.model.matching import gather_support
from backmodel.nn.tensors import Words
from backmodel.records import NO_LABEL, Example, Label, Text
from tests.backmodel.rows import rows_of
from tests.conftest import TOPICS


def columns(model, task, texts):
    texts = list(map(Text, texts))
    return task.head(use_names=True).evidence.columns(texts, model.encode(texts))


@pytest.mark.parametrize("instance_attention", [True, False])
def test_prototypes_score_as_the_torch_network_does(instance_attention):
    parts = {"whitening": False, "bi_attention": False, "instance_attention": instance_attention}
    model, corpus = Model.create(Settings.of(parts)), load_corpus("example")
    classifier, texts = Classifier(model), corpus.texts[5::97]
    labels = [Label("lost card", "Someone has lost a card", ("stolen",))]
    head = classifier.prepare(corpus.examples()[:120:7], labels).head(use_names=True)
    rows, sizes = head.supports.by_class()
    sources = np.stack([rows, np.arange(len(sizes)).repeat(sizes), head.supports.kinds[rows]], 1)
    with torch.no_grad():
        known = model.encode(model.tokenizer([item.text for item in head.supports.items]))
        queries = model.encode(model.tokenizer(texts))
        expected = model.network.adapt(gather_support(known, sources))(queries).logits
    found = head.evidence.matching.scores(queries.pooled.numpy())
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_words_match_as_in_the_torch_network(train_tiny):
    network, rng = train_tiny(steps=0).network, np.random.default_rng(0)
    query, words = (rng.normal(size=(count, 8)).astype(np.float32) for count in (5, 12))
    lengths = np.array([3, 7, 2])
    padded = torch.nn.utils.rnn.pad_sequence(torch.tensor(words).split([3, 7, 2]), batch_first=True)
    expected = network._match(
        Words(torch.tensor(query)[None], torch.ones(1, 5).bool()),
        Words(padded[None], (torch.arange(7) < torch.tensor(lengths)[:, None])[None]),
    )
    found = match(query, np.ones(5, np.float32), words, np.ones(12, np.float32), lengths)
    np.testing.assert_allclose(found, expected[0], atol=1e-5)


@pytest.mark.parametrize("each", [3, 30], ids=["fewer rows than columns", "more"])
def test_the_linear_part_of_ridge_is_that_of_scikit_learn(model, monkeypatch, each):
    shape = constants.CONSTANTS._replace(local_penalty=1e9, inner_share=0.5)
    monkeypatch.setattr(constants, "CONSTANTS", shape)
    task = model.revised_task(as_examples(rows_of(TOPICS[:4], each, seed=0)), [])
    supports, texts = task.head(use_names=True).supports, ["billing music", "the loginer"]
    scale = (2 * supports.pooled.var(0).sum()) ** -0.5  # Word vectors' inner part is the same.
    peer = Ridge(shape.ridge_penalty).fit(scale * supports.vectors, np.eye(4)[supports.ways])
    queries = np.array([it.vector for it in model.encode(list(map(Text, texts)))])
    found = columns(model, task, texts)["ridge"]
    np.testing.assert_allclose(found, peer.predict(scale * queries), atol=1e-3)


def test_logistic_regression_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 3))
    truth = (features @ [2, -1, 0] + rng.logistic(size=200) > 0).astype(float)
    peer = LogisticRegression(C=1, fit_intercept=False, tol=1e-8).fit(features, truth)
    found = fit_binary(features, truth, np.zeros(3), np.eye(3))
    np.testing.assert_allclose(found, peer.coef_[0], atol=1e-4)


def test_a_task_reached_by_edits_scores_as_one_made_at_once(model):
    """Examples come, go and change their labels, and whole labels come and go."""
    rng, texts = random.Random(0), [text for text, _ in rows_of(TOPICS[:9], 3, seed=1)]
    pool, examples, task = as_examples(rows_of(TOPICS[:8], 30, seed=0, stray=0.3)), [], None
    for _ in range(8):
        gone = rng.choice(TOPICS[:8])
        examples = [it for it in examples if it.label != gone and rng.random() < 0.9]
        examples += [it for it in rng.sample(pool, 60) if it.label != gone]
        examples += [Example(rng.choice(pool).text, it) for it in (rng.choice(TOPICS), NO_LABEL)]
        task = model.revised_task(examples, [], task)
        at_once = model.revised_task(rng.sample(examples, len(examples)), [])
        for several in (False, True):
            edited, fresh = (it.scores(texts, multi_label=several) for it in (task, at_once))
            np.testing.assert_allclose(edited, fresh, atol=1e-4)


def test_an_ngram_counts_by_how_few_labels_use_it(model):
    task = model.prepare([("xq-17 zzz", "a1"), ("xq-17 yyy", "a1"), ("kw-99 zzz", "b2")])
    own, shared = columns(model, task, ["kw-99", "zzz"])["votes"]
    assert own[1] > 2 * abs(shared[1])


def test_related_words_that_read_alike_count_once_through_edits(model):
    task = None
    for related in (("top up",), ("top up", "Top-up"), ()):
        labels = [Label("billing", related=related), Label("music")]
        task, at_once = model.revised_task([], labels, task), model.revised_task([], labels)
        np.testing.assert_allclose(task.scores(["top up it"]), at_once.scores(["top up it"]))
