"""Logistic regression on a few columns, by Newton's method, with a prior on its weights."""

import numpy as np

from backmodel.engine.arrays import Doubles, softmax

MAX_STEPS = 30


def fit_softmax(features: Doubles, targets: Doubles, prior: Doubles, precision: Doubles) -> Doubles:
    """Weights [K] for rows of candidates [rows, candidates, K]. A row's `targets` sum to its worth.

    The weights' prior is normal, with the mean `prior` and the inverse covariance `precision`.
    """
    flat, worth = features.reshape(-1, len(prior)), targets.sum(1, keepdims=True)

    def measure(weights: Doubles) -> tuple[float, Doubles]:
        scores, moved = softmax((flat @ weights).reshape(targets.shape)), weights - prior
        missed = -np.sum(targets * np.log(scores + 1e-300))
        return float(missed + moved @ precision @ moved / 2), scores

    weights = prior
    loss, scores = measure(weights)
    for _ in range(MAX_STEPS):
        gradient = (worth * scores - targets).ravel() @ flat + precision @ (weights - prior)
        means = (scores[:, None] @ features)[:, 0]
        hessian = (flat.T * (worth * scores).ravel()) @ flat - (worth * means).T @ means + precision
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-6:
            return weights - step
        while (tried := measure(weights - step))[0] > loss + 1e-9:
            step /= 2
        weights, (loss, scores) = weights - step, tried
    return weights


def fit_binary(features: Doubles, truth: Doubles, prior: Doubles, precision: Doubles) -> Doubles:
    """The same for yes or no, from features [rows, K]."""
    either = np.stack([features, 0 * features], 1)
    return fit_softmax(either, np.stack([truth, 1 - truth], 1), prior, precision)
