"""What a task makes of unlabelled texts: which to label next, and which could be a new label."""

from collections import Counter
from collections.abc import Iterator, Sequence
from numbers import Integral
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from backmodel.cancellation import cancellable
from backmodel.engine.arrays import Flags, Floats, Indices, unit
from backmodel.engine.names import Kind
from backmodel.engine.supports import Supports
from backmodel.engine.task import PreparedTask
from backmodel.errors import InputError
from backmodel.phrases import folded
from backmodel.records import Text
from backmodel.review.novelty import Group, find_groups, misfits
from backmodel.review.selection import select
from backmodel.review.similarity import blocks

ALTERNATIVES = 2
WORDS = 5  # telling words a group
MAX_SAMPLE = 1000  # texts on each side of a comparison of words
MAX_CHARACTERS = 2000  # of each of those texts

# scikit-learn's stop words have these too, and a label may well be about one.
_TOPICS = {"amount", "bill", "call", "empty", "fire", "interest", "move", "name", "system", "top"}


class Reading(NamedTuple):
    """All that is kept of a text but its vector."""

    given: Text
    cleaned: Text
    ways: list[int]  # the likeliest classes, best first
    score: float
    uncertainty: float  # the odds of the second class against the first
    nearest: int  # the likeliest class that is not a catch-all
    confidence: float  # that the text is of that class


def review(task: PreparedTask, texts: Sequence[Text], count: int) -> dict[str, Any]:
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise InputError("count", f"expected a whole number from 1, and got {count!r}.")
    head, labels = task.head(task.use_names), task.labels
    texts, supports = _without_copies(texts), head.supports
    known = supports.pooled.copy()
    readings: list[Reading] = []
    vectors = np.empty((len(texts), known.shape[1]), np.float32)
    for reading, vector in _read(task, texts):
        vectors[len(readings)] = vector
        readings.append(reading)
    if not readings:
        return {"label_next": [], "groups": []}
    vectors = vectors[: len(readings)]
    _centre(vectors, known, len(labels))

    # Prompts are alike whatever their class.
    telling = supports.kinds != Kind.PROMPT
    uncertainty = np.array([each.uncertainty for each in readings], np.float32)
    chosen = select(vectors, uncertainty, known[telling], count)
    # A catch-all's examples are no sign that a text near them has a label.
    is_ordinary = ~task.catch_all[head.ways]
    ordinary = supports.rows[is_ordinary[supports.ways] & telling[supports.rows]]
    groups = _groups(readings, vectors, known, supports, ordinary, is_ordinary)
    labelled = [supports.items[row].text for row in ordinary]
    return {
        "label_next": [_suggestion(readings[row], labels) for row in chosen],
        "groups": [_described(group, readings, labelled, labels) for group in groups],
    }


def _without_copies(texts: Sequence[Text]) -> list[Text]:
    """Sorted, so that nothing depends on their order, and by length, which batches well."""
    ordered = sorted(texts, key=lambda text: (len(text.text), text.text, repr(text[1:])))
    firsts: dict[Text, Text] = {}
    for text in cancellable(ordered):
        firsts.setdefault(text._replace(text=folded(text.text)), text)
    return list(firsts.values())


def _read(task: PreparedTask, texts: Sequence[Text]) -> Iterator[tuple[Reading, Floats]]:
    """Examples are left out, and so are unreadable texts, whose vectors all look alike."""
    given = iter(texts)
    for batch in cancellable(task.batches(texts, task.options({}))):
        scores, fits = batch.scores, batch.fits.tolist()
        ordinary = np.where(task.catch_all, -1, scores)
        for row, encoding in enumerate(batch.encodings):
            text, cleaned, fit = next(given), batch.texts[row], fits[row]
            if encoding.is_unreadable or batch.is_example[row]:
                continue
            vector = encoding.vector[: encoding.pooled.shape[1]]
            ways = np.argsort(-scores[row], kind="stable")[: 1 + ALTERNATIVES].tolist()
            # The only rival of a single label is that the text has none.
            best, second = scores[row, ways[:2]].tolist() if len(ways) > 1 else (fit, 1 - fit)
            odds, nearest = min(best, second) / max(best, second), int(ordinary[row].argmax())
            confidence = fit * float(ordinary[row, nearest])
            yield Reading(text, cleaned, ways, best, odds, nearest, confidence), vector


def _centre(vectors: Floats, known: Floats, ways: int) -> None:
    """Take from both, in place, what all texts have in common, which differs by encoder.

    The texts count as one class among the task's, because they may all be of one new kind.
    """
    centre = (ways * known.mean(0) + vectors.mean(0)) / (ways + 1)
    for each in (vectors, known):
        for block in blocks(len(each)):
            each[block] = unit(each[block] - centre)


def _groups(
    readings: Sequence[Reading],
    vectors: Floats,
    known: Floats,
    supports: Supports,
    rows: Indices,
    is_ordinary: Flags,
) -> list[Group]:
    misfit = misfits(
        vectors,
        confidence=np.array([each.confidence for each in readings], np.float32),
        supports=known[rows],
        examples=known[rows[supports.kinds[rows] == Kind.EXAMPLE]],
    )
    shots = supports.shots[is_ordinary & (supports.shots > 0)].tolist()
    return find_groups(vectors, misfit, median(shots or [0]))


def _suggestion(reading: Reading, labels: Sequence[str]) -> dict[str, Any]:
    label, *alternatives = (labels[way] for way in reading.ways)
    return {
        "text": reading.given.text,
        "label": label,
        "score": reading.score,
        "alternatives": alternatives,
    }


def _described(
    group: Group, readings: Sequence[Reading], labelled: Sequence[Text], labels: Sequence[str]
) -> dict[str, Any]:
    members, taken = [readings[row] for row in group.rows], set(group.rows.tolist())
    others = [each.cleaned for row, each in enumerate(readings) if row not in taken]
    [(nearest, _)] = Counter(each.nearest for each in members).most_common(1)
    return {
        "texts": [each.given.text for each in members],
        "words": _telling_words([each.cleaned for each in members], [*others, *labelled]),
        "nearest": labels[nearest],
        "stands_out": group.stands_out,
    }


def _telling_words(group: Sequence[Text], others: Sequence[Text]) -> list[str]:
    """The words that add most to the KL divergence of the group's texts from the others."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

    inside, outside = (
        [text.text[:MAX_CHARACTERS] for text in texts[:: len(texts) // MAX_SAMPLE + 1]]
        for texts in (group, others)
    )
    counter = CountVectorizer(binary=True, min_df=2, stop_words=list(ENGLISH_STOP_WORDS - _TOPICS))
    try:
        shares = counter.fit_transform(inside).mean(0).A1
    except ValueError:  # No word is in two of the texts.
        return []
    usual = (counter.transform(outside).sum(0).A1 + 0.5) / (len(outside) + 1)
    divergence = shares * np.log(shares / usual)
    best = np.argsort(-divergence, kind="stable")[:WORDS]
    return list(map(str, counter.get_feature_names_out()[best[divergence[best] > 0]]))
