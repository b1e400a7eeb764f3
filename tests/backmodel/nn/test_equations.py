"""Both presets against their equations, written as plain loops over unpadded texts."""

# ruff: noqa: B905

import pytest
import torch
from torch.nn.functional import cosine_similarity, normalize
from torch.testing import assert_close

from backmodel.nn import tuned
from backmodel.nn.losses import back_loss, draw_negatives
from backmodel.nn.pooling import class_sum
from backmodel.nn.whitening import CENTRING
from tests.backmodel.nn.tasks import random_texts, score, small_model

CLASSES = [0, 0, 0, 1, 2, 2]
TARGETS = torch.tensor([2, 0, 1])
GAMMA, LAMBDA = 0.7, 1.3
MEMBERS = [[k for k, way in enumerate(CLASSES) if way == n] for n in range(3)]


def bilstm(layer, words):
    return torch.cat([layer.onward(words)[0], layer.backward(words.flip(0))[0].flip(0)], 1)


def join(a, b):
    return torch.cat([a, b, a * b], -1)


def paper_by_loops(net, query, supports):
    def h(a, b):
        return net.v2.weight[0] @ (net.w2.weight @ join(a, b)).relu()

    def summary(words, attended):
        states = bilstm(net.model_layer, (join(words, attended) @ net.w1.weight.T).relu())
        return torch.cat([states.mean(0), states.amax(0)])

    Q, *S = (bilstm(net.context, net.embedder.table.weight[text]) for text in [query, *supports])
    q_hats, instances = [], []
    for Sk in S:
        C = torch.stack([torch.stack([net.trilinear.v1 @ join(i, j) for j in Sk]) for i in Q])
        s_hat = [sum(a * i for a, i in zip(C[:, j].softmax(0), Q)) for j in range(len(Sk))]
        q_hat = [sum(a * j for a, j in zip(C[i].softmax(0), Sk)) for i in range(len(Q))]
        instances.append(summary(Sk, torch.stack(s_hat)))
        q_hats.append(torch.stack(q_hat))
    logits, weights, prototypes = [], [], []
    for members in MEMBERS:
        q = summary(Q, sum(q_hats[k] for k in members) / len(members))
        alpha = torch.stack([h(instances[k], q) for k in members]).softmax(0)
        prototypes.append(sum(a * instances[k] for a, k in zip(alpha, members)))
        logits.append(h(prototypes[-1], q))
        weights.extend(alpha)
    return [torch.stack(part) for part in (logits, weights, prototypes, instances)]


def tuned_by_loops(net, query, supports):
    def found(these, those):
        matches = []
        for word in these:
            cosines = cosine_similarity(word[None], those)
            attended = (tuned.SHARPNESS * cosines).softmax(0) @ normalize(those)
            matches.append(normalize(word, dim=0) @ attended)
        return torch.stack(matches) @ these.norm(dim=1) / these.norm(dim=1).sum()

    states = [net.embedder.table.weight[text] @ net.embedder.mix for text in [query, *supports]]
    q, *s = (normalize(text.mean(0), dim=0) for text in states)
    Q, *S = (net.project(text - text.mean(0)) for text in states)
    spread = [s[k] - CENTRING * sum(s[j] for j in m) / len(m) for m in MEMBERS for k in m]
    scatter = (net.log_priors[0].exp() * sum(torch.outer(x, x) for x in spread)).detach()
    variances, directions = torch.linalg.eigh(scatter)
    ridge = net.log_ridge.exp() + scatter.trace() / len(q)
    metric = directions @ torch.diag((1 + variances / ridge).rsqrt()) @ directions.T
    logits, weights, prototypes = [], [], []
    for members in MEMBERS:
        alpha = torch.stack([net.log_beta.exp() * q @ s[k] for k in members]).softmax(0)
        prototypes.append(sum(a * s[k] for a, k in zip(alpha, members)))
        whitened = sum(a * normalize(metric @ s[k], dim=0) for a, k in zip(alpha, members))
        m = torch.stack([(found(Q, S[k]) + found(S[k], Q)) / 2 for k in members]) - net.chance_match
        cosine = cosine_similarity(metric @ q, whitened, dim=0)
        logits.append(net.log_tau.exp() * (cosine + net.log_w.exp() * alpha @ m))
        weights.extend(alpha)
    return [torch.stack(part) for part in (logits, weights, prototypes, s)]


def loss_by_loops(logits, prototypes, instances, negatives):
    entropy = -sum(row.log_softmax(0)[target] for row, target in zip(logits, TARGETS)) / len(logits)
    hinges = [
        (GAMMA + (s[n] - sk[k]).square().sum() - (s[n] - sk[negatives[k]]).square().sum()).relu()
        for s, sk in zip(prototypes, instances)
        for k, n in enumerate(CLASSES)
    ]
    return entropy + LAMBDA * sum(hinges) / len(hinges)


@pytest.mark.parametrize(
    ("preset", "by_loops", "width"),
    # At a width of 4, there are more supports than dimensions, as in a large task.
    [("paper", paper_by_loops, 10), ("tuned", tuned_by_loops, 10), ("tuned", tuned_by_loops, 4)],
)
def test_tensors_loss_and_gradients_match_the_equations(preset, by_loops, width):
    model = small_model(width=width, preset=preset)
    net = model.network
    parameters = [parameter for parameter in net.parameters() if parameter.requires_grad]
    if preset == "paper":  # weights this large make every softmax far from uniform
        generator = torch.Generator().manual_seed(0)
        for parameter in parameters:
            torch.nn.init.normal_(parameter, std=0.6, generator=generator)
    queries, supports = random_texts(3, seed=1), random_texts(6, seed=2)
    classes = torch.tensor(CLASSES)
    negatives = draw_negatives(classes, torch.Generator().manual_seed(0))

    scores = score(model, queries, supports, CLASSES)
    loss = back_loss(scores, TARGETS, classes, negatives, GAMMA, LAMBDA)
    each = [by_loops(net, query, supports) for query in queries]
    logits, weights, prototypes, instances = map(torch.stack, zip(*each))
    expected = loss_by_loops(logits, prototypes, instances, negatives)

    close = {"atol": 2e-5, "rtol": 1e-3}
    assert_close(scores.logits, logits, **close)
    assert_close(scores.weights, weights, **close)
    mixed = class_sum(scores.weights[..., None] * scores.instances, classes, max(CLASSES) + 1)
    assert_close(mixed, prototypes, **close)
    assert_close(scores.instances.expand_as(instances), instances, **close)
    assert_close(loss, expected, **close)
    gradients = [
        torch.autograd.grad(x, parameters, materialize_grads=True) for x in (loss, expected)
    ]
    assert_close(*gradients, **close)


def test_a_negative_is_of_another_class():
    classes = torch.tensor(CLASSES)
    generator = torch.Generator().manual_seed(0)
    drawn = torch.stack([draw_negatives(classes, generator) for _ in range(50)])
    assert (classes[drawn] != classes).all()
    assert set(drawn[:, 0].tolist()) == {3, 4, 5}
