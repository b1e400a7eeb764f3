"""Each competitor against the property that defines it."""

import numpy as np
import pytest
import torch
from torch.nn.functional import conv1d, cross_entropy, one_hot, pad
from torch.testing import assert_close

from backmodel.config import Settings
from backmodel.data import Corpus
from backmodel.evaluation.dataset import Dataset
from backmodel.model import Model
from backmodel.records import Text
from backmodel.research import ft, maml
from backmodel.research.metanet import log_and_sign
from backmodel.training.learner import Learner
from tests.backmodel.nn.tasks import encode, random_texts, score, small_model, support_of

CLASSES = [0, 0, 0, 1, 2, 2]
TARGETS = torch.tensor([2, 0, 1])
QUERIES, SUPPORTS = random_texts(3, seed=1), random_texts(6, seed=2)


def logits(model):
    return score(model, QUERIES, SUPPORTS, CLASSES).logits


def vectors(model):
    return encode(model, QUERIES).pooled, encode(model, SUPPORTS).pooled


def test_the_convolution_is_torchs_over_each_text_alone():
    model = small_model(method="proto", preset="paper")
    for text, found in zip(SUPPORTS, vectors(model)[1], strict=True):
        words = model.network.embedder.table.weight[text].T
        expected = []
        for layer in model.network.convolution.layers:
            kernel = layer.weight.unflatten(1, (-1, len(words))).mT
            expected.append(conv1d(pad(words, (0, kernel.shape[2] - 1)), kernel, layer.bias))
        assert_close(found, torch.cat(expected).relu().amax(1))


def test_proto_is_the_squared_distance_to_the_class_mean():
    model = small_model(method="proto", preset="paper")
    queries, supports = vectors(model)
    means = torch.stack([part.mean(0) for part in supports.split([3, 1, 2])])
    assert_close(logits(model), -torch.cdist(queries, means).square())


@pytest.mark.parametrize("width", [10, 4], ids=["fewer supports than dimensions", "more"])
def test_rr_is_the_direct_solution(width):
    model = small_model(method="rr", width=width)
    queries, supports = (each.detach().double().numpy() for each in vectors(model))
    penalty, scale = 0.3, 2.0
    model.network.log_penalty.data.fill_(np.log(penalty))
    model.network.log_scale.data.fill_(np.log(scale))
    # Ridge regression is least squares with a made-up row for each weight.
    rows = np.r_[supports, penalty**0.5 * np.eye(width)]
    weights = np.linalg.lstsq(rows, np.r_[np.eye(3)[CLASSES], np.zeros((width, 3))])[0]
    assert logits(model).detach().numpy() == pytest.approx(scale * queries @ weights, abs=1e-4)


def test_arr_weighs_words_by_their_statistics_and_not_by_what_they_are():
    model, seen = small_model(method="arr", preset="paper"), []
    network = model.network
    network.frequencies[10:20] = 0.009
    network.generator.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    before = logits(model)
    general = seen[0][0, : len(SUPPORTS[0]), 0]
    assert_close(general, torch.where(SUPPORTS[0] < 20, 0.1, 1.0))

    # Other vectors in the same geometry, as another language might have.
    rotation = torch.linalg.qr(torch.randn(10, 10, generator=torch.Generator().manual_seed(0))).Q
    network.embedder.table.weight.copy_(network.embedder.table.weight @ rotation)
    assert_close(logits(model), before, atol=1e-4, rtol=1e-3)
    network.frequencies.zero_()
    assert not torch.allclose(logits(model), before, atol=1e-4)


def test_arr_counts_words_in_training_classes_other_than_the_episodes():
    model = small_model(method="arr", preset="paper", ways=2)
    labels = ["11", "12", "13", "14"] * 3
    corpus = Corpus([Text(label) for label in labels], labels)
    learner = Learner(model, Dataset.build(corpus, model.tokenizer), labels[:3])
    learner.step(1)
    (other,) = set(labels[:3]) - set(learner.criterion.episode(1).classes)
    assert learner.criterion.model.network.frequencies.nonzero().tolist() == [[int(other)]]
    assert learner.averaged.network.frequencies[11:15].tolist() == pytest.approx([1 / 3] * 3 + [0])


def test_ft_fits_a_new_head_by_gradient_descent_and_leaves_the_encoder():
    model = small_model(method="ft", preset="paper")
    queries, supports = (each.detach() for each in vectors(model))
    centre, head = supports.mean(0), torch.zeros(supports.shape[1], 3, requires_grad=True)
    optimizer = torch.optim.SGD([head], ft.RATE / (supports - centre).square().sum(1).mean().item())
    for _ in range(ft.STEPS):
        optimizer.zero_grad()
        cross_entropy((supports - centre) @ head, torch.tensor(CLASSES)).backward()
        optimizer.step()
    assert_close(logits(model), (queries - centre) @ head, atol=1e-4, rtol=1e-3)
    assert torch.equal(vectors(model)[1], supports)


def test_ft_trains_on_all_classes_under_a_head_that_is_not_kept(corpus, tiny_settings):
    model = Model.create(Settings.of({**tiny_settings, "method": "ft", "ways": 2}))
    classes = list(corpus.rows_by_label)
    learner = Learner(model, Dataset.build(corpus, model.tokenizer), classes)
    assert learner.step(1)[0] == pytest.approx(np.log(len(classes)))
    assert learner.criterion.aux_params["head"].any()
    assert learner.averaged.network.state_dict().keys() == model.network.state_dict().keys()


def test_mamls_gradient_is_of_the_second_order(monkeypatch):
    model = small_model(method="maml", preset="paper", ways=3)
    network, generator = model.network.double(), torch.Generator().manual_seed(0)
    torch.nn.init.normal_(network.head, std=0.3, generator=generator)
    monkeypatch.setattr(torch.Tensor, "float", torch.Tensor.double)
    support, queries = support_of(model, SUPPORTS, CLASSES), encode(model, QUERIES)
    object.__setattr__(support, "shares", support.shares.double())
    weights = [network.head, *network.convolution.parameters()]
    direction = [torch.randn(w.shape, generator=generator).double() for w in weights]

    def loss(distance):
        for each, step in zip(weights, direction, strict=True):
            each.data += distance * step
        return cross_entropy(network.fit(support)(queries), TARGETS)

    def slope():
        gradients = torch.autograd.grad(loss(0), weights)
        return sum((g * step).sum().item() for g, step in zip(gradients, direction, strict=True))

    exact, grad = slope(), torch.func.grad
    assert exact == pytest.approx((loss(1e-7) - loss(-2e-7)).item() / 2e-7, rel=1e-5)
    monkeypatch.setattr(torch.func, "grad", lambda f: lambda w: [g.detach() for g in grad(f)(w)])
    assert slope() != pytest.approx(exact, rel=0.05), "the first order alone is another gradient"


def test_mamls_steps_lower_the_supports_loss(monkeypatch):
    model, losses = small_model(method="maml", preset="paper"), []
    for steps in (0, 1, maml.STEPS):
        monkeypatch.setattr(maml, "STEPS", steps)
        own = score(model, SUPPORTS, SUPPORTS, CLASSES).logits
        losses.append(cross_entropy(own, torch.tensor(CLASSES)).item())
    assert losses[0] > losses[1] > losses[2]


def test_snail_is_causal_and_its_last_place_sees_every_other():
    network = small_model(method="snail", ways=3, shots=2).network
    sequence = torch.randn(1, 7, network.width + 3, generator=torch.Generator().manual_seed(0))
    jacobian = torch.func.jacrev(lambda x: network.blocks(x)[0, :, -8:].sum(-1))(sequence)
    depends = jacobian[:, 0].abs().sum(-1) > 0  # [output place, input place]
    assert torch.equal(depends, torch.ones(7, 7).tril().bool())


def test_metanets_fast_weights_are_written_from_the_supports_gradients():
    model = small_model(method="metanet", preset="paper", ways=3)
    network, supports = model.network, vectors(model)[1].detach()
    of_keys, of_head = network.gradients(support_of(model, SUPPORTS, CLASSES))
    for index, (x, y) in enumerate(zip(supports, torch.tensor(CLASSES), strict=True)):
        loss = cross_entropy(network.head(x), y) + cross_entropy(
            network.key_head(network.to_key(x)), y
        )
        expected = torch.autograd.grad(loss, [network.to_key.weight, network.head.weight])
        assert_close((of_keys[index], of_head[index]), expected)

    # A query that is one of the supports, read sharply, gets that support's fast weights.
    network.log_sharpness.data.fill_(12)
    fast = network.example_writer(log_and_sign(of_head)).squeeze(-1)
    expected = torch.stack([(network.head.weight + w) @ x for w, x in zip(fast, supports)])  # noqa: B905
    assert_close(score(model, SUPPORTS, SUPPORTS, CLASSES).logits, expected, atol=1e-4, rtol=1e-4)
    assert not of_head.requires_grad
    assert one_hot(torch.tensor(CLASSES)).bool().equal(of_head.sum(-1) < 0)
