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
from backmodel.training import loop
from backmodel.training.finishing import refit_on_rows
from backmodel.training.learner import Learner


@pytest.fixture(scope="module")
def start(tiny_settings):
    return Model.create(Settings.of({**tiny_settings, "steps": 10, "validate_every": 5}))


@pytest.fixture(scope="module")
def dataset(rows_file, start):
    return Dataset.build(load_corpus(rows_file), start.tokenizer)


@pytest.fixture(scope="module")
def tested(dataset):
    """The same rows, of which a fifth are named as test rows."""
    parts = ["train" if row % 5 else "test" for row in range(len(dataset.corpus))]
    return replace(dataset, corpus=replace(dataset.corpus, partitions=parts))


def test_a_trial_sees_no_new_label_and_the_refit_all_but_the_test_rows(start, tested):
    corpus, split = tested.corpus, split_rows(tested.corpus)
    trial = OwnLabels.of(corpus).train(start, tested)
    assert set(trial.record.training_classes) == corpus.rows_by_label.keys() - set(split.new)

    model = refit_on_rows(start, trial, tested, split)
    assert set(model.record.training_classes) == corpus.rows_by_label.keys()
    assert model.has_head
    assert model.record.step == trial.record.step > 0
    assert model.trained_texts.isdisjoint(text_hash(corpus.texts[row]) for row in split.test)
    assert not model.trained_texts.isdisjoint(text_hash(corpus.texts[row]) for row in split.val)


def test_test_rows_have_no_effect_on_the_model(start, tested):
    own = OwnLabels.of(tested.corpus)
    texts = list(tested.corpus.texts)
    for row in own.split.test:
        texts[row] = texts[0]._replace(text="the weather")
    other = Dataset.build(replace(tested.corpus, texts=texts), start.tokenizer)
    models = [own.finish(own.train(start, each), start, each) for each in (tested, other)]
    assert len({(model.version, model.calibration) for model in models}) == 1


def test_a_fold_is_scored_by_a_model_that_never_saw_it(start, dataset, monkeypatch):
    own, train, seen = OwnLabels.of(dataset.corpus), loop.train, []
    start = start.with_settings(start.settings.replace({"validate_every": start.settings.steps}))

    def noting(start, part, *more, **keywords):
        seen.append(set(part.corpus.texts))
        return train(start, part, *more, **keywords)

    monkeypatch.setattr(loop, "train", noting)
    _, result = own.choose(start, dataset)
    assert len(result.samples) == len(set(dataset.corpus.texts))
    for texts, fold in zip(seen, own.split.folds, strict=True):
        assert texts == set(dataset.corpus.texts) - set(dataset.corpus.take(fold).texts)


def test_a_model_that_is_behind_gives_way_to_the_untrained_one(start, dataset):
    own = OwnLabels.of(dataset.corpus)
    weak = start.with_settings(start.settings.replace({"method": "proto", "steps": 1}))
    kept, _ = own.choose(weak, dataset)
    assert (kept.record.step, kept.settings.method) == (0, "back")


def test_a_model_that_is_level_with_the_untrained_one_is_kept(start, dataset):
    level = start.with_settings(start.settings.replace({"learning_rate": 1e-9, "steps": 1}))
    kept, _ = OwnLabels.of(dataset.corpus).choose(level, dataset)
    assert kept.record.step == 1


def test_one_example_a_label_trains_against_the_labels_name(start, dataset):
    single = dataset.take([rows[0] for rows in dataset.corpus.rows_by_label.values()])
    model = loop.train(start, single, list(single.corpus.rows_by_label))
    assert model.version != start.version


@pytest.mark.parametrize(("labels", "each"), [(4, 5), (4, 1), (2, 5), (2, 1)])
def test_a_catch_all_label_trains_though_its_name_is_no_support(start, dataset, labels, each):
    own = list(dataset.corpus.rows_by_label.values())[:labels]
    corpus = dataset.corpus.take([row for rows in own for row in rows[:each]])
    renamed = ["other" if it == corpus.labels[0] else it for it in corpus.labels]
    part = Dataset.build(Corpus(corpus.texts, renamed), start.tokenizer)
    model = loop.train(start, part, sorted(set(renamed)))
    assert (model.version != start.version) == (labels * each > 2)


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


def test_few_rows_get_ten_epochs_and_many_a_number_of_tokens():
    def settings(labels, each, **named):
        schedule = Schedule(lengths=(10, 20), sizes=(each,) * labels)
        named |= schedule.recipe(named)
        return Settings.of(named | schedule.missing(named))

    few, many = settings(64, 5), settings(4, 10_000)
    assert (few.ways, few.shots, few.tuned_layers) == (24, 1, 1)
    assert few.steps * 48 == pytest.approx(10 * 64 * 5, rel=0.01)
    assert (many.ways, many.shots) == (4, 11)
    assert many.steps * (48 * 15 + 4 * 18) == pytest.approx(300_000, rel=0.01)
    assert settings(64, 5, steps=100).validate_every == 25
    untrained = [it.averaging**it.steps for it in (settings(64, 1), few, many)]
    assert untrained == pytest.approx([0.9, 9 / 14, 0], abs=0.001)
    assert few.learning_rate == 3e-4 > settings(64, 5, encoder="a/larger-one").learning_rate
