"""Every name, argument and field in docs/python.md."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest

import backmodel
from backmodel import BackmodelError, Classifier, Prediction, Task
from tests.released.user import (
    ANSWERS,
    EVIDENCE_KEYS,
    EXAMPLES,
    PREDICTION_KEYS,
    SAVED,
    TEXTS,
    assert_predictions,
    store_uri,
    unpack,
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Classifier.load(home=unpack(tmp_path_factory.mktemp("python")) / "home")


def dicts(predictions):
    return [prediction.as_dict() for prediction in predictions]


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("backmodel.classifier", "Classifier"),
        ("backmodel.classifier", "Task"),
        ("backmodel.errors", "BackmodelError"),
        ("backmodel.records", "Prediction"),
    ],
)
def test_a_public_name_is_also_in_its_own_module(module, name):
    assert getattr(import_module(module), name) is getattr(backmodel, name)


def test_a_model_is_loaded_by_alias_version_or_folder(folder, client):
    source = client.get_model_version("back", "2").source.removeprefix("file://")
    models = [
        Classifier.load(model="models:/back@champion", home="home", tracking_uri=None, exact=True),
        Classifier.load("models:/back/2", tracking_uri=store_uri(folder)),
        Classifier.load(f"{source}/artifacts/checkpoint"),
    ]
    for model in models:
        found = dicts(model.classify(TEXTS, EXAMPLES))
        assert_predictions(found, ANSWERS["examples"]["predictions"])


@pytest.mark.parametrize("variable", ["BACKMODEL_HOME", "MLFLOW_TRACKING_URI"])
def test_a_variable_says_where_the_champion_is(folder, monkeypatch, variable):
    with pytest.raises(BackmodelError):
        Classifier.load()
    places = {"BACKMODEL_HOME": str(folder / "home"), "MLFLOW_TRACKING_URI": store_uri(folder)}
    monkeypatch.setenv(variable, places[variable])
    assert Classifier.load().version == "2"


def test_untuned_gives_the_saved_labels():
    model = Classifier.load("untuned")
    assert model.name == "untuned"
    for answer in SAVED["untuned"].values():
        found = dicts(model.classify(**answer["request"]))
        assert_predictions(found, answer["predictions"])


def test_describe(model):
    description = model.describe()
    assert description["entities"] is False
    assert description["precision"] == "float32"


def test_threads_share_a_prepared_task(model):
    request, saved = (ANSWERS["examples and labels"][key] for key in ("request", "predictions"))
    task = model.prepare(examples=request["examples"], labels=request["labels"])
    assert isinstance(task, Task)
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda text: task.classify(texts=[text], top_k=3)[0], request["texts"])
        assert_predictions(dicts(found), saved)


def test_examples_may_be_pairs_in_any_order(model):
    pairs = [(example["text"], example["label"]) for example in reversed(EXAMPLES)]
    found = dicts(model.classify(TEXTS, examples=pairs))
    assert_predictions(found, ANSWERS["examples"]["predictions"])


def test_a_task_takes_use_names(model):
    saved = ANSWERS["examples without names"]["predictions"]
    assert_predictions(dicts(model.prepare(EXAMPLES, use_names=False).classify(TEXTS)), saved)
    assert_predictions(dicts(model.prepare(EXAMPLES).classify(TEXTS, use_names=False)), saved)


def test_texts_and_examples_may_have_spans(model):
    spans = {"head": [0, 2], "tail": [3, 10]}
    examples = [{**example, **spans} for example in EXAMPLES]
    (prediction,) = model.classify([{"text": TEXTS[0], **spans}], examples)
    assert prediction.label == "billing"


def test_thresholds(model):
    (low,) = model.classify(TEXTS[:1], EXAMPLES, multi_label=True, threshold=0)
    assert low.labels == list(low.scores)
    (high,) = model.classify(TEXTS[:1], EXAMPLES, abstain=True, abstain_threshold=1)
    assert (high.label, high.labels) == (None, [])


def test_a_predictions_fields(model):
    short, long = model.classify([TEXTS[0], "billing " * 5000], EXAMPLES, top_k=2, explain=True)
    assert isinstance(short, Prediction)
    assert (short.label, short.labels, len(short.scores)) == ("billing", ["billing"], 2)
    assert (short.truncated, long.truncated) == (False, True)

    assert len(short.evidence) == 3
    for support in short.evidence:
        assert (support.label, "billing" in support.text) == ("billing", True)
        assert 0 <= support.weight <= 1
        widths = [len(row) for row in support.attention]
        assert widths == [len(support.words)] * len(support.query_words)
    assert short.as_dict().keys() >= PREDICTION_KEYS | {"evidence"}
    assert short.as_dict()["evidence"][0].keys() >= EVIDENCE_KEYS


def test_bad_input_names_its_field(model):
    with pytest.raises(BackmodelError, match=r"examples\[3\]\.label"):
        model.classify(TEXTS, [*EXAMPLES[:3], {"text": "my refund", "label": " "}])
