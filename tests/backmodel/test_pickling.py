import copy
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pytest

from backmodel import Classifier
from backmodel.engine.head import Head
from backmodel.model import built_in
from backmodel.model.backbones import compiled

TEXTS = ["billing refund", "the shipping is <b>late</b>"]
PAIRS = [("my billing", "billing"), ("shipping is", "shipping")]


@pytest.mark.parametrize("ship", [lambda it: pickle.loads(pickle.dumps(it)), copy.deepcopy])
@pytest.mark.filterwarnings("ignore:`precision` rests")
def test_a_task_comes_back_fitted(checkpoint, corpus, ship, monkeypatch):
    task = Classifier.load(checkpoint).prepare(corpus.examples(), ["other"], clean=True)
    report, expected = task.report(), task.classify(TEXTS, explain=True, precision=0.5)
    monkeypatch.delattr(Head, "__init__")
    shipped = ship(task)
    assert shipped.classify(TEXTS, explain=True, precision=0.5) == expected
    assert shipped.report() == report


@pytest.mark.parametrize("method", ["proto", "rr", "ft", "maml", "snail", "metanet"])
def test_every_method(train_tiny, method):
    task = Classifier(train_tiny({"method": method}, steps=0)).prepare(PAIRS)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(task)).scores(TEXTS), task.scores(TEXTS)
    )


def test_the_real_encoder_in_another_process(tmp_path):
    full = Classifier(built_in.base(), "base")
    rounded = Classifier(compiled(built_in.base(), int8=True), "base")
    models = [(it, it.describe(), it.classify(TEXTS, PAIRS)) for it in (full, rounded)]
    joblib.dump(models, tmp_path / "models.joblib")
    script = f"""
import joblib
for model, described, expected in joblib.load({str(tmp_path / "models.joblib")!r}):
    assert model.describe() == described
    assert model.classify({TEXTS}, {PAIRS}) == expected
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
