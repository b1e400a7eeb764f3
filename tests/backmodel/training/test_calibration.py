import numpy as np
import pytest

from backmodel import Classifier
from backmodel.data.episodes import draw_episode, sample_rows
from backmodel.data.splits import split_classes
from backmodel.model import checkpoint as checkpoints


@pytest.fixture(scope="module")
def model(checkpoint):
    return checkpoints.load(checkpoint)


def answers(model, corpus, shots, **options):
    """Each query's own shots, true label and prediction, over episodes of validation classes."""
    rng, classifier, rows = np.random.default_rng(1), Classifier(model), corpus.examples()
    sample = sample_rows(corpus, split_classes(corpus).val, 20, seed=0)
    for _ in range(25):
        episode = draw_episode(sample, shots, 4 * len(shots), rng)
        examples = [rows[row] for support in episode.support for row in support]
        texts = [rows[row].text for row in episode.query_rows]
        predictions = classifier.classify(texts, examples, episode.classes, **options)
        for way, prediction in zip(episode.targets, predictions, strict=True):
            yield shots[way], episode.classes[way], prediction


@pytest.mark.parametrize("shots", [[0] * 6, [1] * 4, [5] * 6])
def test_confidence_matches_accuracy(model, corpus, shots):
    found = list(answers(model, corpus, shots))
    confidence = np.mean([p.scores[p.label] for _, _, p in found])
    assert confidence == pytest.approx(np.mean([p.label == true for _, true, p in found]), abs=0.08)


def test_a_class_with_only_a_name_is_not_drowned(model, corpus):
    found = list(answers(model, corpus, [0, 15, 15, 15, 15, 15]))
    assert np.mean([p.label == true for shots, true, p in found if shots == 0]) > 0.8
    assert np.mean([p.label == true for shots, true, p in found if shots]) > 0.8


def test_abstaining_keeps_texts_that_fit_and_drops_texts_that_do_not(model, corpus):
    found = answers(model, corpus, [5] * 6, abstain=True)
    assert np.mean([p.label is not None for _, _, p in found]) > 0.9
    split, rows = split_classes(corpus), corpus.examples()
    task = Classifier(model).prepare([row for row in rows if row.label in split.val[:2]][::4])
    others = task.classify([row.text for row in rows if row.label in split.val[2:]], abstain=True)
    assert np.mean([p.label is None for p in others]) > 0.5
