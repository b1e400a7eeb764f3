"""Checkpoints as each release wrote them. Never rewrite one: users hold others like it."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from backmodel import Classifier
from backmodel.model import checkpoint

FORMATS = Path(__file__).with_name("formats")
RELEASED = pytest.mark.parametrize("name", ["1/tuned", "1/paper", "2/tuned", "3/tuned"])


@RELEASED
def test_a_released_checkpoint_arrives_whole_and_is_saved_whole(name, tmp_path):
    weights = load_file(FORMATS / name / checkpoint.WEIGHTS)
    trained = weights.pop(checkpoint.TRAINED_TEXTS, None)
    manifest = json.loads((FORMATS / name / checkpoint.MANIFEST).read_text())
    checkpoint.save(opened := checkpoint.load(FORMATS / name), tmp_path)
    for model in (opened, checkpoint.load(tmp_path)):
        torch.testing.assert_close(dict(model.network.state_dict()), weights, rtol=0, atol=0)
        assert model.trained_texts == (None if trained is None else set(trained.tolist()))
        assert model.settings.as_dict().items() >= manifest["settings"].items()
        assert model.tokenizer.prompt == manifest.get("prompt", "")
        assert list(model.record.training_classes) == manifest["record"]["training_classes"]
        assert list(model.calibration.softmax) == manifest["calibration"]["choice"]
        assert list(model.calibration.binary) == manifest["calibration"]["alone"]


@RELEASED
def test_a_released_checkpoint_gives_the_right_labels(name):
    """The encoders are tiny and random. So with the head, only copies of examples are plain."""
    model = Classifier.load(FORMATS / name, exact=True)
    request, scores = json.loads((FORMATS / f"{name}.json").read_text())["answers"][0]
    assert model.describe()["head"] == name.endswith("tuned")
    if name.endswith("tuned"):
        texts, labels = zip(*request["examples"][:4], strict=True)
    else:
        texts, labels = request["texts"], [max(each, key=each.get) for each in scores]
    found = model.classify(**{**request, "texts": list(texts)})
    assert [prediction.label for prediction in found] == list(labels)
