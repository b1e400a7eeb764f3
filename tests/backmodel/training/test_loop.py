import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from backmodel import Classifier
from backmodel.config import EvalSpec, Settings
from backmodel.data import Corpus
from backmodel.data.episodes import TrainingSampler
from backmodel.data.splits import split_classes
from backmodel.errors import DataError, TrainingError
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.episodic import evaluate
from backmodel.evaluation.result import paired
from backmodel.model import Model, checkpoint
from backmodel.model.built_in import like_base
from backmodel.objectives import UnseenClasses
from backmodel.records import Text
from backmodel.training.finishing import refit
from backmodel.training.learner import Learner
from tests.conftest import TOPICS, topic_words

PAPER = {"preset": "paper", "hidden": 16, "learning_rate": 0.1, "averaging": 0}


@pytest.fixture(scope="module")
def trained(train_tiny):
    return train_tiny()


@pytest.fixture(scope="module")
def start(tiny_settings):
    return Model.create(Settings.of(tiny_settings))


def scores(model, corpus):
    task = Classifier(model).prepare(corpus.examples()[:60:4])
    predictions = task.classify(corpus.texts[1:60:4])
    return np.log([[p.scores[label] for label in task.labels] for p in predictions])


def test_it_beats_the_frozen_baseline_on_unseen_classes(trained, start, corpus):
    dataset, classes = Dataset.build(corpus, start.tokenizer), split_classes(corpus).test
    gain = paired(
        *(evaluate(m, dataset, classes, EvalSpec()) for m in (trained, start.frozen_baseline()))
    )
    assert gain.mean - gain.ci95 > 0


def test_the_paper_preset_learns(train_tiny):
    model = train_tiny({**PAPER, "steps": 300, "validate_every": 300, "ways": 5})
    assert model.record.validation > 2 / 6


def test_whitening_shapes_training(train_tiny):
    first, second = (train_tiny({"whitening": it}) for it in (True, False))
    assert not torch.equal(first.network.embedder.mix, second.network.embedder.mix)


@pytest.mark.parametrize("part", ["bi_attention", "instance_attention"])
def test_switching_off_a_part_changes_a_trained_models_scores(trained, corpus, part):
    without = trained.with_settings(trained.settings.replace({part: False}))
    without.network.load_state_dict(trained.network.state_dict())
    assert np.abs(scores(trained, corpus) - scores(without, corpus)).max() > 0.1


@pytest.mark.parametrize("change", [{"gamma": 3}, {"lambda": 5}])
def test_gamma_and_lambda_change_what_it_learns(trained, train_tiny, corpus, change):
    assert np.abs(scores(trained, corpus) - scores(train_tiny(change), corpus)).max() > 0.1


@pytest.mark.parametrize(
    "settings", [{}, PAPER, {"method": "ft"}, {"method": "arr"}, {"method": "relatedness-3"}]
)
def test_a_resumed_run_ends_as_an_unbroken_one(train_tiny, tmp_path, settings):
    def run(**keywords):
        losses = {}

        def note(progress):
            losses[progress.step] = progress.loss
            if progress.step == 13:
                progress.save_state(tmp_path)

        return train_tiny(settings, callback=note, **keywords), losses

    (unbroken, losses), (resumed, later_losses) = run(), run(resume=tmp_path)
    assert later_losses == {step: loss for step, loss in losses.items() if step > 13}
    assert (resumed.version, resumed.record) == (unbroken.version, unbroken.record)


def test_the_seed_alone_decides_the_model(trained, train_tiny):
    before = torch.random.get_rng_state()
    assert train_tiny().version == trained.version != train_tiny({"seed": 1}).version
    assert torch.equal(before, torch.random.get_rng_state())


def test_it_stops_when_patience_runs_out_and_keeps_its_best_step(train_tiny, corpus):
    results = {}
    model = train_tiny(
        {"steps": 1000, "validate_every": 5, "patience": 2},
        callback=lambda p: p.result and results.update({p.step: p.result.score}),
        calibrate=True,
    )
    assert model.record.step == max(results, key=results.get) == max(results) - 10
    dataset = Dataset.build(corpus, model.tokenizer)
    again = evaluate(like_base(model), dataset, split_classes(corpus).val, EvalSpec(episodes=6))
    assert again.score == model.record.validation == max(results.values())


def test_divergence_names_the_remedy(train_tiny):
    with pytest.raises(TrainingError, match="Lower learning_rate"):
        train_tiny({"learning_rate": 1e30})


def test_a_refit_has_seen_every_class_and_is_never_scored_as_unseen(start, trained, corpus):
    dataset = Dataset.build(corpus, start.tokenizer)
    model = refit(start, trained, dataset)
    assert model.record.refit
    assert set(model.record.training_classes) == set(TOPICS)
    with pytest.raises(DataError, match="trained on 'billing'"):
        evaluate(model, dataset, split_classes(corpus).test, EvalSpec())


def test_spans_tell_apart_relations_with_the_same_words(tiny_settings):
    """Every text names all the topics. Only its head says which one it is about."""
    rng = np.random.default_rng(0)
    texts, labels = [], [topic for topic in TOPICS for _ in range(8)]
    for label in labels:
        words = {topic: rng.choice(topic_words(topic)) for topic in rng.permutation(TOPICS)}
        text = "the " + " ".join(words.values()) + " "
        start = text.index(f" {words[label]} ") + 1
        texts.append(Text(text, (start, start + len(words[label])), (0, 3)))
    corpus = Corpus(texts, labels)
    accuracy = {}
    for entities in (False, True):
        model = Model.create(Settings.of(tiny_settings), entities=entities)
        dataset, split = Dataset.build(corpus, model.tokenizer), split_classes(corpus)
        model = UnseenClasses(split, EvalSpec(episodes=6, ways=5)).train(model, dataset)
        accuracy[entities] = model.record.validation
    assert accuracy[False] < 0.4 < 0.6 < accuracy[True]


def test_episodes_keep_to_one_corpus_and_take_what_small_classes_have():
    labels = [f"{origin}{size}" for origin in "ab" for size in (1, 2, 3, 9) for _ in range(size)]
    corpus = Corpus(
        [Text("x")] * len(labels), labels, origins={label: label[0] for label in labels}
    )
    sampler = TrainingSampler(corpus, sorted(set(labels)), ways=3, shots=4, seed=0)
    for step, origin in enumerate("abab"):
        episode = sampler.draw(step, queries=3)
        shots = dict(zip(episode.classes, map(len, episode.support), strict=True))
        assert shots == {f"{origin}2": 1, f"{origin}3": 2, f"{origin}9": 4}
        asked = [row for turn in episode.rotations() for row in turn.query_rows]
        assert sorted(asked) == sorted(set(episode.rows))
        assert all(len(set(turn.rows)) == len(turn.rows) for turn in episode.rotations())


@pytest.mark.parametrize("entities", [False, True])
@pytest.mark.parametrize("changes", [{}, PAPER], ids=["tuned", "paper"])
def test_a_step_reads_back_nothing_but_its_loss(corpus, tiny_settings, changes, entities):
    """On a GPU, each of these operations would make the host wait."""
    waits = ("_local_scalar_dense", "nonzero", "masked_select", "_linalg_check_errors", "svd")
    seen = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            name = function.__name__
            masks = name.startswith(("index.", "index_put")) and any(
                index is not None and index.dtype == torch.bool for index in args[1]
            )
            seen.append(name if masks or any(wait in name for wait in waits) else None)
            return function(*args, **kwargs or {})

    model = Model.create(Settings.of({**tiny_settings, **changes}), entities=entities)
    learner = Learner(model, Dataset.build(corpus, model.tokenizer), split_classes(corpus).train)
    with Watch():
        learner.step(1)
    assert list(filter(None, seen)) == [seen[-1]] == ["_local_scalar_dense.default"]


@pytest.mark.parametrize(("changes", "queries"), [({}, 5), ({"queries": 12}, 12)])
def test_the_paper_presets_episodes_have_so_many_queries(start, corpus, changes, queries):
    model = start.with_settings(start.settings.replace({**PAPER, "ways": 4, "shots": 1, **changes}))
    learner = Learner(model, Dataset.build(corpus, model.tokenizer), split_classes(corpus).train)
    assert learner.step(1)[1] == 4 + queries


def test_centred_vectors_do_not_depend_on_what_all_words_share(start, tmp_path):
    settings = start.settings.replace({**PAPER, "centre_vectors": True})
    shifted = start.with_settings(start.settings)
    shifted.network.embedder.table.weight[1:] += 3
    plain, moved = (it.with_settings(settings) for it in (start, shifted))
    checkpoint.save(moved, tmp_path / "model")
    for model in (moved, checkpoint.load(tmp_path / "model")):
        tables = (it.network.embedder.table.weight for it in (plain, model))
        torch.testing.assert_close(*tables)
