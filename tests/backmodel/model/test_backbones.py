"""The default encoder compiled for the engine, held to torch."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from backmodel import Classifier, loading
from backmodel.config import Settings
from backmodel.data import load_corpus
from backmodel.engine.arrays import unit
from backmodel.model import Model, TrainingRecord
from backmodel.model import checkpoint as checkpoints
from backmodel.model.backbones import as_served, compiled, on_torch
from backmodel.records import Text

on_a_cpu = pytest.mark.skipif(torch.cuda.is_available(), reason="A GPU keeps full precision")


@pytest.fixture(scope="module")
def model():
    return Model.create(Settings())


@pytest.fixture(scope="module")
def example():
    return load_corpus(["example"])


@pytest.mark.parametrize(("int8", "least"), [(False, 0.9999), (True, 0.98)])
def test_compiled_vectors_point_where_those_of_torch_do(model, example, int8, least):
    texts = [*example.texts[::40], Text("a long text, " * 40)]
    pairs = zip(
        on_torch(model).encode(texts), compiled(model, int8=int8).encode(texts), strict=True
    )
    for exact, found in pairs:
        assert exact.vector @ found.vector / 2 > least
        assert np.vecdot(exact.pooled, found.pooled).min() > least
        assert (
            np.vecdot(*(unit(it.words.astype(np.float32)) for it in (exact, found))).mean() > least
        )
        assert exact.tokens.tolist() == found.tokens.tolist()


def test_no_8_bit_vector_depends_on_the_batch_by_a_single_bit(model, example):
    backbone, texts = compiled(model, int8=True), [*example.texts[::30], Text("a b c " * 50)]
    for text, together in zip(texts, backbone.encode(texts), strict=True):
        assert np.array_equal(backbone.encode([text])[0].pooled, together.pooled)


def test_a_model_that_reads_entities_stays_on_torch():
    relations = replace(Model.create(Settings(), entities=True), record=TrainingRecord(int8_cost=0))
    classifier = Classifier(as_served(relations))
    ada, london = (
        {"text": "Ada of London", "head": it, "tail": [4, 6]} for it in ([0, 3], [7, 13])
    )
    assert classifier.describe()["precision"] == "float32"
    assert not np.allclose(*classifier.prepare(labels=["person", "city"]).scores([ada, london]))


@on_a_cpu
def test_a_model_is_compiled_once_and_then_needs_no_torch(base):
    script = """
import sys
from backmodel import Classifier
model = Classifier.load("base")
rows = [("refund my invoice", "billing"), ("my bill", "billing"), ("the parcel is late", "post")]
print(model.classify(["I was billed twice"], rows, ["other"], explain=True)[0].label, model.version)
print([name for name in ("torch", "transformers", "scipy", "sklearn") if name in sys.modules])
"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert said == [f"billing {base.version}", "[]"]
    assert Classifier.load("base", exact=True).version == base.version


@on_a_cpu
def test_the_cache_follows_the_checkpoint_mends_itself_and_is_bounded(model, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "CACHE", cache := tmp_path / "cache")
    monkeypatch.setattr(loading, "MAX_CACHED", 1)
    folder, request = tmp_path / "model", (["I was billed twice"], [], ["billing", "rain"])
    checkpoints.save(replace(model, record=TrainingRecord(int8_cost=0)), folder)
    first = Classifier.load(folder)
    assert Classifier.load(folder).describe() == first.describe()
    next(cache.glob("*/encoder.onnx")).write_bytes(b"cut off")
    assert Classifier.load(folder).classify(*request) == first.classify(*request)
    checkpoints.save(replace(model, record=TrainingRecord(step=7, int8_cost=0)), folder)
    assert Classifier.load(folder).describe()["training"]["step"] == 7
    assert len(list(cache.iterdir())) == 1


@on_a_cpu
@pytest.mark.parametrize(
    ("cost", "precision"), [(0.002, "int8"), (-0.01, "int8"), (0.003, "float32"), (None, "float32")]
)
def test_the_recorded_cost_decides_and_exact_overrules_it(model, tmp_path, cost, precision):
    checkpoints.save(replace(model, record=TrainingRecord(int8_cost=cost)), tmp_path)
    default, exact = Classifier.load(tmp_path), Classifier.load(tmp_path, exact=True)
    assert [it.describe()["precision"] for it in (default, exact)] == [precision, "float32"]
    assert default.version == exact.version
    ours, plain = (
        it.classify(["I was billed twice"], labels=["billing", "refund", "rain"], explain=True)[0]
        for it in (default, exact)
    )
    assert ours.scores == pytest.approx(plain.scores, abs=0.03)
    assert (ours.scores == plain.scores) == (precision == "float32")


def test_word_vectors_are_left_alone(checkpoint):
    facts = Classifier.load(checkpoint).describe()
    assert (facts["precision"], facts["training"]["int8_cost"]) == ("float32", None)


def test_onnx_runtime_is_imported_only_once_its_telemetry_is_off():
    script = """
import os, sys
from backmodel import Classifier

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)

sys.addaudithook(watch)
Classifier.load("base", device="cpu")
"""
    variables = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", script], env=variables).strip() == b"1"
