"""A tiny world that trains in a second: made-up words in topics, with vectors to match."""

import csv
import os

import numpy as np
import pytest

# Before torch is imported. On a busy machine, threads that wait for each other take minutes.
os.environ["OMP_NUM_THREADS"] = "1"

RAY_FIXTURES = {"head", "ray_server", "cluster"}

# Two are not ASCII, and one of those is not Latin-1, as with real labels.
TOPICS = [
    *("billing", "shipping", "refund", "login", "weather", "music", "travel", "cooking"),
    *("sûreté", "health", "banking", "phone", "garden", "cinema", "school", "housing"),
    *("vœux", "farming", "fishing", "painting", "printer", "insurance", "parking", "taxes"),
]
FILLER = [
    *("the", "a", "my", "is", "i", "was", "to", "of", "and", "please"),
    *("this", "text", "about", "it", "with", "for", "on"),
]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if RAY_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.ray)
        # A folder's tests share a cluster, so one worker takes all that need it.
        file = item.nodeid.partition("::")[0]
        group = file.split("/")[1] if item.get_closest_marker("ray") else file
        item.add_marker(pytest.mark.xdist_group(group))


def topic_words(topic):
    return [topic, *(topic + ending for ending in ("s", "er", "ed", "ful", "ish", "ery", "ism"))]


@pytest.fixture(scope="session")
def vectors_file(tmp_path_factory):
    """Topics differ in 12 dimensions. The other 12 are noise, which training can learn to drop."""
    rng = np.random.default_rng(0)
    vectors = {word: rng.normal(0, 0.5, 24) for word in FILLER}
    for topic in TOPICS:
        centre = np.r_[rng.normal(size=12), np.zeros(12)]
        for word in topic_words(topic):
            vectors[word] = centre + rng.normal(0, [0.4] * 12 + [1.6] * 12)
    path = tmp_path_factory.mktemp("vectors") / "vectors.txt"
    path.write_text("".join(f"{w} {' '.join(f'{x:.3f}' for x in v)}\n" for w, v in vectors.items()))
    return path


@pytest.fixture(scope="session")
def corpus_file(tmp_path_factory):
    """24 classes of 20 rows: 12 to train on, 6 to validate on and 6 to test on."""
    rng = np.random.default_rng(1)
    path = tmp_path_factory.mktemp("corpus") / "topics.csv"
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label", "split"])
        for index, topic in enumerate(TOPICS):
            for _ in range(20):
                words = [
                    *rng.choice(topic_words(topic), 2),
                    *rng.choice(FILLER, rng.integers(2, 8)),
                ]
                split = ("test", "val", "train", "train")[index % 4]
                writer.writerow([" ".join(rng.permutation(words)), topic, split])
    return path


@pytest.fixture(scope="session")
def rows_file(corpus_file):
    """The first 12 of those classes, with no split."""
    path = corpus_file.with_name("tickets.csv")
    lines = corpus_file.read_text().splitlines()[: 1 + 12 * 20]
    path.write_text("".join(line.rpartition(",")[0] + "\n" for line in lines))
    return path


@pytest.fixture(scope="session")
def tiny_settings(vectors_file):
    return {
        "encoder": str(vectors_file),
        "steps": 20,
        "validate_every": 10,
        "learning_rate": 0.02,
        "averaging": 0.5,
        "patience": 3,
    }


@pytest.fixture(scope="session")
def train_tiny(corpus_file, tiny_settings):
    """Train on the tiny world with some settings changed. Keywords go to `train`."""
    from backmodel.config import EvalSpec, Settings
    from backmodel.data import load_corpus
    from backmodel.data.splits import split_classes
    from backmodel.evaluation.dataset import Dataset
    from backmodel.model import Model
    from backmodel.objectives import UnseenClasses
    from backmodel.training.finishing import finish

    def run(changes=(), calibrate=False, spec=EvalSpec(episodes=6), **keywords):
        corpus = load_corpus([corpus_file])
        model = Model.create(Settings.of({**tiny_settings, **dict(changes)}))
        dataset = Dataset.build(corpus, model.tokenizer)
        split = split_classes(corpus)
        model = UnseenClasses(split, spec).train(model, dataset, **keywords)
        return finish(model, dataset, split.val) if calibrate else model

    return run


def _saved(model, folder):
    from backmodel.model.checkpoint import save

    save(model, folder)
    return folder


@pytest.fixture(scope="session")
def checkpoint(train_tiny, tmp_path_factory):
    return _saved(train_tiny(calibrate=True), tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="session")
def other_checkpoint(train_tiny, tmp_path_factory):
    return _saved(train_tiny({"seed": 1}), tmp_path_factory.mktemp("models") / "other")


@pytest.fixture(scope="session")
def corpus(corpus_file):
    from backmodel.data import load_corpus

    return load_corpus([corpus_file])


@pytest.fixture(scope="session")
def base():
    """The built-in model, on the real default encoder."""
    from backmodel import Classifier

    return Classifier.load("base")
