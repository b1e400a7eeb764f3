"""`backmodel train` and `backmodel evaluate`, and the figures behind them."""

import json

import numpy as np
import pytest
from sklearn import metrics

from backmodel import Classifier
from backmodel.cli import main
from backmodel.config import EvalSpec
from backmodel.data import Corpus
from backmodel.data.splits import split_classes
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.episodic import draw_episodes, evaluate
from backmodel.evaluation.result import Interval
from backmodel.evaluation.whole_set import answer_rows
from backmodel.model import checkpoint as checkpoints
from backmodel.records import Label, Text
from backmodel.tasks.store import TaskStore


@pytest.fixture
def run(capsys):
    def run(*args):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, args)))
        captured = capsys.readouterr()
        return captured.err if stop.value.code else captured.out

    return run


@pytest.fixture
def command(run, checkpoint, corpus_file):
    return lambda *flags: run("evaluate", "--model", checkpoint, "--data", corpus_file, *flags)


def test_the_interval_covers_the_mean_95_times_in_100():
    intervals = map(Interval.of, np.random.default_rng(0).normal(size=(2000, 100)))
    assert np.mean([abs(mean) < ci95 for mean, ci95 in intervals]) == pytest.approx(0.95, abs=0.015)


def test_an_evaluation_gives_the_scores_that_the_classifier_gives(checkpoint, corpus):
    model, spec, classes = (
        checkpoints.load(checkpoint),
        EvalSpec(episodes=3),
        split_classes(corpus).val,
    )
    result = evaluate(model, Dataset.build(corpus, model.tokenizer), classes, spec)
    rows = corpus.examples()
    for condition, episodes in draw_episodes(corpus, classes, spec).items():
        accuracies = []
        for episode in episodes:
            examples = [rows[row] for support in episode.support for row in support]
            texts, truth = zip(*(rows[row] for row in episode.query_rows), strict=True)
            task = Classifier(model).prepare(
                examples, episode.classes, use_names=condition.use_names
            )
            accuracies.append(
                metrics.accuracy_score(truth, [p.label for p in task.classify(texts)])
            )
        assert result.by_condition[condition.name] == pytest.approx(accuracies)


@pytest.mark.parametrize(("second", "its_episode"), [(5, "b" * 5), (2, "a" * 8 + "b" * 2)])
def test_sources_take_turns_in_an_evaluation_and_only_a_small_one_is_mixed(second, its_episode):
    classes = [f"a{n}" for n in range(8)] + [f"b{n}" for n in range(second)]
    corpus = Corpus([Text("x")] * len(classes) * 8, classes * 8, origins={c: c[0] for c in classes})
    for episodes in draw_episodes(corpus, classes, EvalSpec(episodes=4)).values():
        sources = ["".join(sorted(label[0] for label in episode.classes)) for episode in episodes]
        assert sources == ["a" * 8, its_episode] * 2


def test_train_then_evaluate(run, corpus_file, tiny_settings, tmp_path):
    settings = [f"--set={key}={value}" for key, value in tiny_settings.items()]
    trained = json.loads(
        run("train", "--data", corpus_file, "--out", tmp_path, *settings, "--json")
    )
    flags = ("evaluate", "--model", tmp_path, "--data", corpus_file, "--episodes", 50)
    figures = json.loads(run(*flags, "--ways", 9, "--shots", 5, "--no-names", "--json"))
    assert figures["model"]["version"] == trained["version"]
    assert (figures["ways"], figures["split"]) == (6, "test")
    assert 0 < figures["ci95"] < 0.05 < 0.8 < figures["accuracy"] <= 1
    assert "5-way, 0-shot, with names" in run(*flags, "--shots", 0)


def test_the_whole_label_set_agrees_with_scikit_learn(command, checkpoint, corpus, tmp_path):
    examples = corpus.examples()[::20]
    path = tmp_path / "examples.csv"
    path.write_text("text,label\n" + "".join(f"{e.text.text},{e.label}\n" for e in examples))
    figures = json.loads(command("--ways", "all", "--examples", path, "--json"))

    texts, truth = zip(*(e for e in corpus.examples() if e not in examples), strict=True)
    task = Classifier.load(checkpoint).prepare(examples)
    predicted = [prediction.label for prediction in task.classify(texts)]
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, predicted)
    assert figures["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert figures["macro_f1"] == pytest.approx(f1.mean())
    assert [row["precision"] for row in figures["labels"].values()] == pytest.approx(precision)
    assert [row["recall"] for row in figures["labels"].values()] == pytest.approx(recall)
    assert (figures["seen"]["ways"], figures["unseen"]["ways"], figures["rows"]) == (12, 12, 456)
    point = figures["coverage"][3]
    kept = task.classify(texts, abstain=True, abstain_threshold=point["abstain_threshold"])
    assert np.mean([p.label is not None for p in kept]) == pytest.approx(
        point["coverage"], abs=0.005
    )
    assert point["accuracy"] > figures["accuracy"]
    point = figures["thresholds"][3]
    kept = [
        (p.label, t)
        for p, t in zip(task.classify(texts, min_score=point["min_score"]), truth, strict=True)
        if p.label
    ]
    assert len(kept) / len(texts) == pytest.approx(point["coverage"], abs=0.005)
    assert metrics.accuracy_score(*zip(*kept, strict=True)) == pytest.approx(
        point["precision"], abs=0.005
    )
    assert figures["thresholds"][-1]["coverage"] < 0.1


def test_any_of_a_texts_labels_is_a_right_answer(checkpoint):
    corpus = Corpus([Text("my billings")] * 2, ["billing", "shipping"])
    labels = [Label("billing"), Label("shipping")]
    answers = answer_rows(checkpoints.load(checkpoint), corpus, [0, 1], [], labels)
    assert [(it.true, it.predicted) for it in answers] == [("billing", "billing")] * 2


def test_given_examples_are_the_whole_task(command, checkpoint, corpus, tmp_path):
    """The data's other labels are not added, and the task's labels without examples compete."""
    examples, labels = corpus.examples()[:200:20], [Label("taxes"), Label("spare", "parking")]
    TaskStore(None, tmp_path).put("desk", examples, labels)
    flags = ("--ways", "all", "--examples", "task:desk", "--home", tmp_path)
    figures = json.loads(command(*flags, "--json"))

    texts, truth = zip(*(e for e in corpus.examples() if e not in examples), strict=True)
    task = Classifier.load(checkpoint).prepare(examples, labels)
    predicted = [prediction.label for prediction in task.classify(texts)]
    assert figures["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert figures["labels"]["parking"]["recall"] == 0 < figures["labels"]["taxes"]["recall"]


def test_the_whole_label_set_for_a_person(command):
    printed = command("--ways", "all", "--shots", 2)
    assert all(part in printed for part in ("24-way", "Macro-F1", "unseen", "min_score", "432"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--ways", "many"], "give a number from 2, or 'all'"),
        (["--shots", 20], "Use fewer shots"),
        (["--shots", 0, "--no-names"], "Drop one of them"),
        (["--ways", "all", "--partition", "test"], "no row is in it"),
    ],
)
def test_a_mistake_names_its_remedy(command, flags, message):
    assert message in " ".join(command(*flags).split())
