from dataclasses import replace

import pytest
import torch

from backmodel.config import Settings
from backmodel.data import Corpus, load_corpus
from backmodel.data.holdout import split_rows
from backmodel.evaluation.dataset import Dataset
from backmodel.model import Model, text_hash
from backmodel.objectives import OwnLabels
from backmodel.objectives.schedule import Schedule
from backmodel.training.finishing import refit_on_rows
from backmodel.training.learner import Learner


@pytest.fixture(scope="module")
def start(tiny_settings):
    return Model.create(Settings.of({**tiny_settings, "steps": 10, "validate_every": 5}))


@pytest.fixture(scope="module")
def dataset(rows_file, start):
    return Dataset.build(load_corpus(rows_file), start.tokenizer)


def test_a_trial_sees_no_new_label_and_the_refit_all_but_the_test_rows(start, dataset):
    corpus, split = dataset.corpus, split_rows(dataset.corpus)
    trial = OwnLabels.of(corpus).train(start, dataset)
    assert set(trial.record.training_classes) == corpus.rows_by_label.keys() - set(split.new)

    trial = replace(trial, record=replace(trial.record, step=10))
    model = refit_on_rows(start, trial, dataset, split)
    assert set(model.record.training_classes) == corpus.rows_by_label.keys()
    assert model.has_head
    assert model.record.step > 10
    assert model.trained_texts.isdisjoint(text_hash(corpus.texts[row]) for row in split.test)
    assert not model.trained_texts.isdisjoint(text_hash(corpus.texts[row]) for row in split.val)


def test_test_rows_have_no_effect_on_the_model(start, dataset):
    own = OwnLabels.of(dataset.corpus)
    texts = list(dataset.corpus.texts)
    for row in own.split.test:
        texts[row] = texts[0]._replace(text="the weather")
    other = Dataset.build(replace(dataset.corpus, texts=texts), start.tokenizer)
    models = [own.finish(own.train(start, each), start, each) for each in (dataset, other)]
    assert len({(model.version, model.calibration) for model in models}) == 1


def test_a_known_first_validation_is_not_repeated(start, dataset):
    own, seen = OwnLabels.of(dataset.corpus), []
    note = {"callback": lambda it: seen.append(it.result), "steps": 0}
    own.train(start, dataset, **note)
    own.train(start, dataset, **note, untrained=seen[0])
    assert seen[1] is seen[0]


def test_a_querys_other_label_is_not_a_wrong_answer(start, dataset):
    texts = dataset.corpus.texts[:4]
    corpus = Corpus([*texts, *texts], ["billing"] * 4 + ["taxes"] * 4)
    model = start.with_settings(start.settings.replace({"lambda": 0}))
    learner = Learner(model, Dataset.build(corpus, model.tokenizer), ["billing", "taxes"])
    assert learner.criterion.loss(1, torch.Generator())[0] == 0


def test_large_and_small_episodes_read_as_many_tokens_unless_steps_are_set():
    schedule = Schedule(tokens=400_000, lengths=(10, 20), labels=60)
    points = [{"ways": 10, "shots": 3}, {"ways": 60, "shots": 1}, {"ways": 60, "shots": 5}]
    for point in points:
        found = schedule.missing(point)
        assert found["steps"] == 4 * found["validate_every"]
        tokens = found["steps"] * schedule.episode_tokens(Settings.of(point))
        assert tokens == pytest.approx(400_000, rel=0.25)
    assert schedule.missing({"steps": 100, "averaging": 0}) == {"validate_every": 25}
