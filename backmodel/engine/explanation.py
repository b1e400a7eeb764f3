"""Why a text got its label: the supports that weighed most, and the attention between words."""

import numpy as np

from backmodel.engine.arrays import Doubles, softmax
from backmodel.engine.encoder import Encoding
from backmodel.engine.head import Head
from backmodel.engine.tokenization import Tokenizer
from backmodel.records import Evidence, Text

MAX_SUPPORTS = 3


def explain(
    tokenizer: Tokenizer, head: Head, query: Text, encoding: Encoding, label: str
) -> list[Evidence]:
    """The label's heaviest supports. A weight is a support's part in the class's prototype.

    Of a long text, query or support, the window that counted most is shown.
    """
    supports, matching = head.supports, head.evidence.matching
    if label not in supports.labels:  # a catch-all with no supports
        return []
    best, weights = matching.weights(encoding, supports.labels.index(label))
    query_words, from_query = _whole_words(tokenizer, query, encoding, best)
    evidence = []
    for row in (-weights).argsort(kind="stable")[: min(MAX_SUPPORTS, (weights > 0).sum())]:
        text, support = supports.items[row].text, supports.encodings[row]
        window = int((support.pooled @ encoding.pooled[best]).argmax())
        words, to_support = _whole_words(tokenizer, text, support, window)
        scores = matching.attention(
            encoding.words[encoding.window(best)], support.words[support.window(window)]
        )
        attention = from_query @ softmax(scores.astype(np.float64)) @ to_support.T
        rows = (attention / attention.sum(-1, keepdims=True)).round(4).tolist()
        evidence.append(Evidence(text.text, label, float(weights[row]), words, query_words, rows))
    return evidence


def _whole_words(
    tokenizer: Tokenizer, text: Text, encoding: Encoding, window: int
) -> tuple[list[str], Doubles]:
    """A window's words, and how much of each word vector is each word's: [words, vectors]."""
    words, width = tokenizer.words(text, window), int(encoding.lengths[window])
    length = int(tokenizer([text]).lengths[window])
    parts = np.zeros((len(words), width))
    for row, word in enumerate(words):
        parts[row] = np.bincount(np.array(word.tokens) * width // length, minlength=width)
    return [word.text for word in words], parts / parts.sum(0).clip(min=1)
