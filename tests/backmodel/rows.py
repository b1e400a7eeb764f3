"""Rows of the tiny world, in any number."""

import numpy as np

from tests.conftest import FILLER, topic_words


def rows_of(topics, each, seed, *, stray=0.0):
    """Distinct texts of the tiny world. A share `stray` have a word of another of the topics."""
    rng, rows = np.random.default_rng(seed), {}
    for number, topic in enumerate(topics, 1):
        while len(rows) < number * each:
            second = rng.choice(topics) if rng.random() < stray else topic
            words = [rng.choice(topic_words(topic)), rng.choice(topic_words(second))]
            rows.setdefault(" ".join([*rng.permutation(words), *rng.choice(FILLER, 4)]), topic)
    return list(rows.items())


def accuracy(task, rows, **options):
    predictions = task.classify([text for text, _ in rows], **options)
    pairs = zip(predictions, rows, strict=True)
    return np.mean([it.label == label for it, (_, label) in pairs if it.label])
