import pytest

from backmodel import Classifier
from backmodel.model.checkpoint import load


@pytest.fixture(scope="module")
def model(checkpoint):
    return Classifier.load(checkpoint)


@pytest.fixture(scope="session")
def without_head(checkpoint):
    """The frozen baseline, on the tiny model's encoder."""
    return Classifier(load(checkpoint).frozen_baseline())
