"""The `paper` preset with one part changed."""

import pytest
import torch
from torch.nn.functional import cosine_similarity
from torch.testing import assert_close

from backmodel.nn.tensors import Words
from tests.backmodel.nn.tasks import random_texts, score, small_model

QUERIES, SUPPORTS = random_texts(3, seed=1), random_texts(6, seed=2)
CLASSES = [0, 0, 0, 1, 2, 2]


def scores(model, classes=CLASSES):
    return score(model, QUERIES, SUPPORTS, classes)


@pytest.mark.parametrize(
    ("form", "by_hand"),
    [("dot", torch.dot), ("cosine", lambda a, b: cosine_similarity(a, b, dim=0))],
)
def test_eq_4_can_be_a_dot_product_or_a_cosine(form, by_hand):
    query, support = torch.randn(2, 3, 8, generator=torch.Generator().manual_seed(0))
    network = small_model(preset="paper", word_similarity=form).network
    found = network.attention(Words(query[None], None), Words(support[None, None], None))
    assert_close(found[0, 0], torch.tensor([[by_hand(i, j) for j in support] for i in query]))


def test_without_bi_attention_a_support_does_not_depend_on_the_query():
    for attends in (True, False):
        instances = scores(small_model(preset="paper", bi_attention=attends)).instances
        assert torch.allclose(instances[0], instances[1]) != attends


def test_without_instance_attention_the_prototype_is_the_mean():
    weights = scores(small_model(preset="paper", instance_attention=False)).weights
    assert_close(weights, torch.tensor([1 / 3] * 3 + [1] + [1 / 2] * 2).expand(3, -1))


def test_unshared_weights_steer_eq_13_alone():
    model = small_model(preset="paper", shared_matching=False)
    weights, one_shot = scores(model).weights, scores(model, range(6)).logits
    model.network.w2.weight.data *= 2
    assert_close(scores(model).weights, weights)
    model.network.own_match[0].weight.data *= 2
    assert not torch.allclose(scores(model).weights, weights)
    assert_close(scores(model, range(6)).logits, 2 * one_shot)
