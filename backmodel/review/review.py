"""What a task makes of unlabelled texts: which to label next, and which could be a new label."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import compress
from numbers import Integral
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from backmodel.cancellation import cancellable
from backmodel.engine.arrays import Flags, Floats, Indices, unit
from backmodel.engine.head import Head
from backmodel.engine.names import Kind
from backmodel.engine.report import grade
from backmodel.engine.supports import Supports
from backmodel.engine.task import PreparedTask
from backmodel.errors import InputError
from backmodel.phrases import folded
from backmodel.records import Text
from backmodel.review.novelty import ENOUGH_MISFIT, Group, find_groups, misfits
from backmodel.review.selection import select
from backmodel.review.similarity import blocks

ALTERNATIVES = 2
DISPUTED = 4  # One in so many of the texts to label may be a teacher's example.
MAX_GRADED = 5000  # examples, to find those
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
    """Beside `texts`, it reads what a teacher labelled: those that the task disputes are to be
    labelled first, and those that the teacher had no label for may form groups."""
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise InputError("count", f"expected a whole number from 1, and got {count!r}.")
    head, labels = task.head(task.use_names), task.labels
    supports, catch_alls = head.supports, set(compress(labels, task.catch_all))
    refused = {it.given for it in supports.items if it.is_taught and catch_alls >= set(it.labels)}
    disputed = {it["text"]: it for it in _disputed(head, labels, count // DISPUTED)}
    readings, vectors, known = _survey(task, [*texts, *refused])
    if not readings:
        return {"label_next": list(disputed.values()), "groups": []}

    chosen = [readings[row] for row in _most_useful(readings, vectors, known, supports, count)]
    others = [_suggestion(it, labels) for it in chosen if it.given.text not in disputed]
    # A catch-all's examples are no sign that a text near them has a label.
    is_ordinary = ~task.catch_all[head.ways]
    is_telling = supports.kinds[supports.rows] != Kind.PROMPT
    ordinary = supports.rows[is_ordinary[supports.ways] & is_telling]
    groups = _groups(readings, refused, vectors, known, supports, ordinary, is_ordinary)
    labelled = [supports.items[row].text for row in ordinary]
    return {
        "label_next": [*disputed.values(), *others][:count],
        "groups": [_described(group, readings, labelled, labels) for group in groups],
    }


def choose(task: PreparedTask, texts: Sequence[Text], count: int) -> list[Text]:
    """The `count` of `texts` that are most worth labelling."""
    readings, vectors, known = _survey(task, texts)
    if not readings:
        return []
    rows = _most_useful(readings, vectors, known, task.head(task.use_names).supports, count)
    return [readings[row].given for row in rows]


def _survey(task: PreparedTask, texts: Sequence[Text]) -> tuple[list[Reading], Floats, Floats]:
    """The texts' readings and vectors, and the supports' vectors."""
    texts, known = _without_copies(texts), task.head(task.use_names).supports.pooled.copy()
    readings: list[Reading] = []
    vectors = np.empty((len(texts), known.shape[1]), np.float32)
    for reading, vector in _read(task, texts):
        vectors[len(readings)] = vector
        readings.append(reading)
    vectors = vectors[: len(readings)]
    if readings:
        _centre(vectors, known, len(task.labels))
    return readings, vectors, known


def _most_useful(
    readings: Sequence[Reading], vectors: Floats, known: Floats, supports: Supports, count: int
) -> Indices:
    uncertainty = np.array([each.uncertainty for each in readings], np.float32)
    # Prompts are alike whatever their class.
    return select(vectors, uncertainty, known[supports.kinds != Kind.PROMPT], count)


def _disputed(head: Head, labels: Sequence[str], count: int) -> Iterator[dict[str, Any]]:
    """A teacher's examples that get another label when they are left out, the surest first."""
    if not head.supports.taught.any():
        return
    graded = grade(head, head.left_out(MAX_GRADED, only_measured=False))
    # Some label always scores best, so a text with none is disputed only if one would take it.
    is_contested = (head.supports.label_counts[graded.rows] > 0) | graded.chosen.any(1)
    graded = graded.take(head.supports.taught[graded.rows] & ~graded.right & is_contested)
    for at in np.argsort(graded.own_scores - graded.scores, kind="stable")[:count]:
        item = head.supports.items[graded.rows[at]]
        yield {
            "text": item.given.text,
            "label": labels[graded.ways[at]],
            "score": float(graded.scores[at]),
            "alternatives": list(item.labels),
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
    refused: Collection[Text],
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
    is_refused = np.array([each.given in refused for each in readings])
    misfit[is_refused] = misfit[is_refused].clip(min=ENOUGH_MISFIT)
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
