"""Word and character n-grams, which see what the encoder blurs: codes, typos, word order, and
scripts that it lacks.

All that is fitted is a table of how much each class uses each n-gram, so an edit only adds and
subtracts. N-grams are known by a hash, and the table holds no text.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from backmodel.cancellation import cancellable
from backmodel.engine import constants
from backmodel.engine.arrays import Doubles, Indices, owners, runs
from backmodel.engine.backbone import Backbone
from backmodel.engine.evidence import Change, Columns, Evidence, Queries
from backmodel.engine.supports import Supports
from backmodel.phrases import normalised
from backmodel.records import Text

MAX_CHARACTERS = 20_000  # that are read of a text
BATCH_CHARACTERS = 2**15
OPENING = 200  # characters, which hold a subject or a title and so count extra
CHARACTER_SPANS = np.array([[3], [4], [5]])

# A key is an n-gram's hash, above the number of a class or a text.
LOW_BITS = 22
LOW = EVERY_CLASS = 2**LOW_BITS - 1
WHOLE = 2**20  # Counts are integers, in these parts, so that taking one away leaves no trace.

_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+|\S")  # A Chinese character is a word.
_END = "\x02"  # a word at each end of a text, so that its first and last words stand out
_BASE = 0x9E3779B97F4A7C15
_POWERS, _INVERSES = (
    np.full(BATCH_CHARACTERS + 2 * MAX_CHARACTERS + 8, base, np.uint64).cumprod()
    for base in (_BASE, pow(_BASE, -1, 2**64))
)


class Table(NamedTuple):
    keys: Indices  # sorted
    counts: Indices

    @classmethod
    def of(cls, parts: Sequence["Table"]) -> "Table":
        """Their sum."""
        keys, counts = map(np.concatenate, zip(*parts, strict=True))
        order = keys.argsort(kind="stable")
        keys, counts = keys[order], counts[order]
        firsts = _firsts(keys)
        sums = np.add.reduceat(counts, firsts)
        return cls(keys[firsts][sums != 0], sums[sums != 0])


class Ngrams(Evidence):
    """In `votes`, each n-gram backs the classes that use it more than their share, and counts by
    how one-sided it is. `likelihood` is naive Bayes. `overlap` is the share that a class knows.
    """

    def __init__(
        self, backbone: Backbone, supports: Supports, change: Change["Ngrams"] | None = None
    ) -> None:
        self._table: Table
        if change:
            keys, counts = change.earlier._table
            gone = [Table(its, -many) for its, many in _counted(change.removed)]
            keys, counts = map(np.concatenate, zip((keys, counts), *gone, strict=True))
            if (change.ways != np.arange(len(change.ways))).any():
                ways = np.append(change.ways, EVERY_CLASS)[np.minimum(keys & LOW, len(change.ways))]
                keys, counts = (keys & ~LOW | ways)[ways >= 0], counts[ways >= 0]
            self._table = Table.of([Table(keys, counts), *_counted(change.added)])
        else:
            self._table = Table.of(list(_counted(supports)))
        self._weigh(len(supports), len(supports.labels))

    def freeze(self) -> None:
        self._table = Table(*np.empty((2, 0), np.int64))

    @property
    def nbytes(self) -> int:
        return super().nbytes + 2 * self._table.keys.nbytes

    def _weigh(self, texts: int, classes: int) -> None:
        """What a query needs of each n-gram, and of each class that uses it."""
        shape, (keys, counts) = constants.CONSTANTS, self._table
        is_total = keys & LOW == EVERY_CLASS  # the last of an n-gram's entries
        self._hashes, self._ways = keys[is_total] >> LOW_BITS, keys[~is_total] & LOW
        self._sizes = np.diff(np.flatnonzero(is_total), prepend=-1) - 1
        self._starts, gram = self._sizes.cumsum() - self._sizes, owners(self._sizes)
        usual = counts[0] / texts  # what an average text adds to each of its n-grams
        totals, used = counts[is_total] / usual, counts[~is_total] / usual
        self._rates = np.bincount(self._ways, used, classes) / totals.sum()

        expected = totals[gram] * self._rates[self._ways]
        squares = np.bincount(gram, used * (used - 2 * expected), len(totals))
        squares += totals**2 * (self._rates @ self._rates)
        damped = totals + shape.vote_smoothing
        self._purity, self._turnout = np.sqrt(squares.clip(min=0)) / damped, totals / damped
        self._votes = used / damped[gram]
        smoothing = shape.likelihood_smoothing * classes
        self._gains = np.log1p(used / (smoothing * self._rates[self._ways]))
        self._costs = np.log1p(totals / smoothing)
        # One that very many classes use says little, and would take the most time.
        common = self._sizes > shape.ngram_classes
        self._sizes[common], self._purity[common], self._costs[common] = 0, 0, 0

    def __call__(self, queries: Queries) -> Columns:
        parts = [self._score(*batch) for batch in _hashed(queries.texts)]
        votes, likelihood, overlap = np.concatenate(parts, 1, dtype=np.float32)
        return {"votes": votes, "likelihood": likelihood, "overlap": overlap}

    def _score(self, hashes: Indices, texts: Indices, worth: Doubles, count: int) -> Doubles:
        shape, classes = constants.CONSTANTS, len(self._rates)
        grams = self._hashes.searchsorted(hashes).clip(max=len(self._hashes) - 1)
        known = self._hashes[grams] == hashes
        pure = worth * np.where(known, self._purity[grams], shape.unseen_purity)
        pure /= np.sqrt(np.bincount(texts, pure**2, count) + 1e-12)[texts]
        grams, texts, worth, pure = grams[known], texts[known], worth[known], pure[known]

        sizes = self._sizes[grams]
        entries = runs(self._starts[grams], sizes)
        cells, each = (texts * classes).repeat(sizes) + self._ways[entries], worth.repeat(sizes)
        terms = pure.repeat(sizes) * self._votes[entries], each * self._gains[entries], each**2
        sums = np.array([np.bincount(cells, term, count * classes) for term in terms], np.float64)
        sums = sums.reshape(3, count, classes)
        sums[0] -= np.bincount(texts, pure * self._turnout[grams], count)[:, None] * self._rates
        sums[1] -= np.bincount(texts, worth * self._costs[grams], count)[:, None]
        return sums


def _counted(supports: Supports) -> Iterator[Table]:
    start = 0
    for hashes, texts, worth, count in _hashed([item.text for item in supports.items]):
        keys, counts = hashes << LOW_BITS, (WHOLE * worth).astype(np.int64)
        places, ways = supports.pairs_of(start + texts)
        by_class = Table(keys[places] | ways, counts[places])
        means = np.bincount(texts, counts) // np.bincount(texts)
        every_text = Table(np.full(count, EVERY_CLASS), means.astype(np.int64))  # as the hash 0
        yield Table.of([by_class, Table(keys | EVERY_CLASS, counts), every_text])
        start += count


def _hashed(texts: Sequence[Text]) -> Iterator[tuple[Indices, Indices, Doubles, int]]:
    """Batches of texts: their distinct n-grams, the text and the worth of each, and how many
    texts there are. The squares of a text's worths sum to 1."""
    batch, size = [], 0
    for number, text in enumerate(cancellable(texts), 1):
        plain = normalised("NFKC", text.text[:MAX_CHARACTERS]).casefold()[:MAX_CHARACTERS]
        batch.append(" ".join(["", _END, *_WORD.findall(plain), _END, ""]))
        size += len(batch[-1])
        if size >= BATCH_CHARACTERS or number == len(texts):
            yield *_ngrams(batch), len(batch)
            batch, size = [], 0


def _ngrams(texts: Sequence[str]) -> tuple[Indices, Indices, Doubles]:
    """Every n-gram is a range of characters, whose hash is a difference of two running sums."""
    characters = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
    lengths, size = np.array(list(map(len, texts))), len(characters)
    spaces, places = np.flatnonzero(characters == ord(" ")), np.arange(size)
    first = np.concatenate([spaces[:-1], spaces[:-2], *[places] * len(CHARACTER_SPANS)])
    last = np.concatenate([spaces[1:], spaces[2:], *(places + CHARACTER_SPANS - 1)])
    is_word = np.arange(len(first)) < 2 * len(spaces) - 3  # single words, and pairs
    text, ends = owners(lengths)[first], lengths.cumsum()
    # None crosses into the next text, or is only the mark of an end.
    is_mark = (last - first == 2) & (characters.take(first + 1, mode="clip") == ord(_END))
    kept = np.flatnonzero((last < ends[text]) & ~is_mark)
    first, last, text = first[kept], last[kept], text[kept]
    sums = np.concatenate([_POWERS[:1] * 0, (characters * _POWERS[:size]).cumsum()])
    hashes = (sums[last + 1] - sums[first]) * _INVERSES[first] * _POWERS[0]
    hashes = (hashes >> LOW_BITS + 3).view(np.int64) << 1 | is_word[kept]
    keys = (hashes << LOW_BITS | text) << 1 | (first >= (ends - lengths + OPENING)[text])
    keys.sort()
    keys = keys[_firsts(keys >> 1)]
    hashes, text, shape = keys >> LOW_BITS + 1, keys >> 1 & LOW, constants.CONSTANTS
    worth = np.where(hashes & 1, shape.word_worth, 1.0) / np.where(keys & 1, shape.opening_worth, 1)
    return hashes, text, worth / np.sqrt(np.bincount(text, worth**2))[text]


def _firsts(keys: Indices) -> Indices:
    """Where each run of equal keys begins."""
    return np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
