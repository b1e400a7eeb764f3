from dataclasses import replace

import pytest
import torch

from backmodel.config import Settings
from backmodel.data import load_corpus
from backmodel.data.splits import split_classes
from backmodel.model import Model
from backmodel.model.backbones import MAX_INT8_COST, as_served
from backmodel.training import int8_check


@pytest.mark.parametrize("outlier", [False, True])
def test_only_an_encoder_that_rounding_ruins_is_found_costly(outlier):
    """One huge activation, which nothing reads, is harmless until it sets its token's scale."""
    model, corpus = Model.create(Settings()), load_corpus(["example"])
    with torch.no_grad():
        for layer in model.network.embedder.model.encoder.layer if outlier else ():
            layer.intermediate.dense.bias[0] = 1e4
            layer.output.dense.weight[:, 0] = 0
    record = int8_check.with_int8_cost(model, corpus, split_classes(corpus).val).record
    if outlier:
        assert record.int8_cost > 10 * MAX_INT8_COST
        assert as_served(replace(model, record=record)).encoder.precision == "float32"
    else:
        assert 0 <= record.int8_cost < MAX_INT8_COST
