"""Serving models that are not BACK."""

import pytest

from backmodel import Classifier
from backmodel.model.checkpoint import save
from serving.replica.models import Model
from tests.serving.server import EXAMPLES, TEXTS, assert_same, in_process


@pytest.mark.parametrize("changes", [{"method": "relatedness-1"}, {"method": "maml", "ways": 2}])
def test_a_replica_can_try_out_a_model_that_takes_few_tasks(train_tiny, changes):
    assert 0 < Model.tried("", Classifier(train_tiny({**changes, "steps": 0}))).pace < 1


def test_a_zero_shot_only_model_is_served_and_refuses_examples(train_tiny, tmp_path):
    save(train_tiny({"method": "relatedness-3"}, calibrate=True), tmp_path / "model")
    labels = [{"name": "billing", "related": ["billings", "billinger"]}, "shipping"]
    request = {"texts": TEXTS, "labels": labels, "multi_label": True, "threshold": 0.4}
    with in_process(model=str(tmp_path / "model"), home=tmp_path) as server:
        expected = Classifier.load(tmp_path / "model").classify(**request)
        assert_same(server.predictions("/v1/zero-shot", **request), expected)
        refused = server.post("/v1/episodic", texts=TEXTS, examples=EXAMPLES)
        assert refused.status_code == 422
        assert "zero-shot only" in refused.json()["error"]["message"]
