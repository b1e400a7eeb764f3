"""How many texts a second a model is served at, on a small task of the user's own rows."""

import time

from backmodel.classifier import Classifier
from backmodel.data.corpus import Corpus
from backmodel.evaluation.held_out import estimate_tokens
from backmodel.model import Model
from backmodel.model.backbones import as_served

WAYS, SHOTS = 20, 2
TOKENS = 2000  # of the texts to classify
ROUNDS = 3


def texts_per_second(model: Model, corpus: Corpus) -> float:
    """The best of a few rounds, since whatever else the machine does can only slow one down."""
    labels = list(corpus.rows_by_label)[: model.network.max_ways(WAYS)]
    rows = [row for label in labels for row in corpus.rows_by_label[label][:SHOTS]]
    examples = corpus.take(rows).examples() if model.network.reads_examples else []
    task = Classifier(as_served(model)).prepare(examples, labels)
    texts = corpus.texts[:: max(1, sum(map(estimate_tokens, corpus.texts)) // TOKENS)]

    def seconds() -> float:
        began = time.perf_counter()
        task.scores(texts)
        return time.perf_counter() - began

    return len(texts) / min(seconds() for _ in range(ROUNDS))
