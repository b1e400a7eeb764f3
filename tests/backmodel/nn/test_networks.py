from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn.functional import cosine_similarity, normalize
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from backmodel.nn.losses import back_loss, draw_negatives
from backmodel.nn.prototypes import Prototypes
from backmodel.nn.tuned import SHORTLIST, WORD_SLOTS
from backmodel.research import paper
from backmodel.research.paper import Trilinear
from tests.backmodel.nn.tasks import random_texts, score, small_model

# Enough supports for a shortlist, and enough words for tokens to share vectors.
CLASSES = [way for way in range(5) for _ in range(SHORTLIST // 3)]
QUERIES = random_texts(4, seed=3, longest=2 * WORD_SLOTS)
SUPPORTS = random_texts(len(CLASSES), seed=4, longest=2 * WORD_SLOTS)


@pytest.mark.parametrize("entities", [False, True])
@pytest.mark.parametrize("preset", ["tuned", "paper"])
def test_every_parameter_gets_a_gradient(preset, entities):
    model = small_model(entities, preset=preset)
    classes = torch.tensor(CLASSES)
    scores = score(model, QUERIES, SUPPORTS, CLASSES)
    negatives = draw_negatives(classes, torch.Generator().manual_seed(0))
    back_loss(scores, torch.arange(4), classes, negatives, 1, 1).backward()
    tuned = {name: p for name, p in model.network.named_parameters() if p.requires_grad}
    tuned.pop("log_priors", None)  # these supports are all of one kind
    assert [name for name, p in tuned.items() if not 0 < p.grad.norm() < torch.inf] == []


@pytest.mark.parametrize(
    "settings",
    [{}, {"method": "frozen"}, {"preset": "paper"}, {"preset": "paper", "bi_attention": False}],
)
def test_a_batch_equals_its_queries_alone(settings):
    model = small_model(**settings)
    alone = [score(model, [query], SUPPORTS, CLASSES).logits for query in QUERIES]
    assert_close(score(model, QUERIES, SUPPORTS, CLASSES).logits, torch.cat(alone))


@pytest.mark.parametrize(
    "sizes", [[1, 3, 2], [40, 1, 5], [40, 30, 5]], ids=["small", "one large", "large"]
)
def test_cosines_are_those_of_the_prototypes_themselves(sizes):
    generator = torch.Generator().manual_seed(0)
    vectors, queries = (normalize(torch.randn(n, 8, generator=generator)) for n in (sum(sizes), 4))
    weights = torch.rand(4, sum(sizes), generator=generator)
    classes = torch.arange(3).repeat_interleave(torch.tensor(sizes))
    prototypes = Prototypes(
        vectors, SimpleNamespace(classes=classes, sizes=np.array(sizes), ways=3)
    )
    built = [w @ v for w, v in zip(weights.split(sizes, 1), vectors.split(sizes), strict=True)]
    expected = torch.stack([cosine_similarity(queries, each) for each in built], 1)
    assert (prototypes._gram is None) == (max(sizes) == 40)
    assert_close(prototypes.cosines(weights, queries), expected)


def test_grouping_the_papers_supports_by_length_changes_no_score(monkeypatch):
    model = small_model(preset="paper")
    assert len(SUPPORTS) >= 2 * paper.GROUP
    grouped = score(model, QUERIES, SUPPORTS, CLASSES)
    monkeypatch.setattr(paper, "MAX_GROUPS", 1)
    assert_close(vars(grouped), vars(score(model, QUERIES, SUPPORTS, CLASSES)))


def test_the_joined_words_of_eq_4_are_never_built():
    sizes = []

    class Sizes(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    with Sizes():
        scores = Trilinear(8)(torch.ones(1, 30, 8), torch.ones(1, 2, 30, 8))
    assert max(sizes) == scores.numel() == 2 * 30 * 30


def test_the_frozen_baseline_is_the_cosine_to_the_class_mean():
    model = small_model(method="frozen")
    table = model.network.embedder.table.weight

    def unit(text):
        return table[text].mean(0) / table[text].mean(0).norm()

    means = torch.stack([unit(text) for text in SUPPORTS]).unflatten(0, (5, -1)).mean(1)
    expected = torch.stack([cosine_similarity(unit(query)[None], means) for query in QUERIES])
    assert_close(score(model, QUERIES, SUPPORTS, CLASSES).logits, 20 * expected)
