"""From a batch of texts to their scores: the head, and the few rules that stand round it."""

import hashlib
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakSet

import numpy as np

from backmodel.cancellation import cancellable
from backmodel.engine import constants
from backmodel.engine.adjustment import Outputs
from backmodel.engine.arrays import Doubles, Flags, Indices, logit, sigmoid, softmax
from backmodel.engine.backbone import Backbone
from backmodel.engine.cache import EncodingCache
from backmodel.engine.clauses import Wording, subjects
from backmodel.engine.encoder import Encoding
from backmodel.engine.head import Head
from backmodel.engine.lazy import cached_property
from backmodel.engine.names import Kind
from backmodel.engine.spelling import Spelling
from backmodel.errors import BackmodelWarning
from backmodel.phrases import plain
from backmodel.records import Text

CERTAIN = 20.0  # the logit of a text's own label, when it is one of the examples
MIN_OVERLAP = 0.1  # of an unreadable text's n-grams that one class must know, for it to get a label

_UNREADABLE = (
    "The encoder knows almost none of the characters of some texts, which are marked `unreadable`. "
    "For languages other than English, train a model with "
    "--set encoder=sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2."
)
_warned: WeakSet[Backbone] = WeakSet()


class Batch(NamedTuple):
    texts: Sequence[Text]  # as they were read
    encodings: Sequence[Encoding]
    ways: Indices  # the labels that were scored
    scores: Doubles  # [Q, ways]
    shares: Doubles  # [Q]: what those labels have together, when all compete
    fits: Doubles  # [Q]
    is_example: Flags  # [Q]
    has_no_label: Flags  # [Q]: nothing could read it, or it is an example with none


class Scorer:
    def __init__(self, cache: EncodingCache, head: Head) -> None:
        self._cache, self.head, self._backbone = cache, head, cache.backbone
        self._abstain_logit = logit(cache.backbone.facts.calibration.abstain_threshold)

    def __call__(self, given: Sequence[Text], *, multi_label: bool, among: Sequence[int]) -> Batch:
        """`among` limits the choice to those labels."""
        texts, catch_all = self.mended(given), self.head.catch_all
        encodings = self._cache.queries(texts)
        terms = self.head(texts, encodings)
        outputs = self.head.outputs(terms)
        unread = np.array([each.is_unreadable for each in encodings])
        if unread.any() and self._backbone not in _warned:
            _warned.add(self._backbone)
            warnings.warn(_UNREADABLE, BackmodelWarning, stacklevel=1)
        if not self._backbone.method:
            self._look_past_greetings(texts, outputs)
        # A relatedness network learned from whole texts' tags.
        if multi_label and self._backbone.facts.reads_examples:
            self._read_clauses(texts, encodings, outputs)
        ways = np.array(among, np.int64) if among else np.arange(len(catch_all))
        shares = np.ones(len(texts))
        if among:
            if not catch_all[ways].any():
                shares = softmax(outputs.softmax)[:, ways].sum(1).clip(min=1e-12)
            outputs = _limited(outputs, ways, catch_all)

        # An example gets its own labels, and any other text that nothing can read a catch-all.
        blank = unread & (terms.overlap < MIN_OVERLAP)
        known, is_example = blank[:, None] & catch_all, np.zeros(len(texts), np.bool_)
        for row, text in enumerate(given):
            if (own := self._answer(text)) is not None:
                known[row], is_example[row], blank[row] = catch_all * (not own), True, not own
                known[row, own] = True
        known = known[:, ways]
        if (settled := known.any(1) | blank).any():
            for logits in outputs:
                squeezed = np.tanh(logits[settled] / CERTAIN)  # Each side keeps its order.
                logits[settled] = squeezed + np.where(known[settled], CERTAIN, -CERTAIN)
        scores = sigmoid(outputs.binary) if multi_label else softmax(outputs.softmax)
        fits = sigmoid(outputs.fit.max(1))
        has_no_label = blank & ~known.any(1)
        return Batch(texts, encodings, ways, scores, shares, fits, is_example, has_no_label)

    def mended(self, texts: Sequence[Text]) -> Sequence[Text]:
        return texts if self._backbone.method else list(map(self._spelling, texts))

    def forget_texts(self) -> None:
        """Work out all that needs the examples' words, and drop those."""
        _ = self._answers, self._wording, self._spelling
        self.head.supports.items, self.head.supports.encodings = [], []
        self.head.evidence.freeze()

    def _look_past_greetings(self, texts: Sequence[Text], outputs: Outputs) -> None:
        """A text's own words decide if they fit a label, and are nearer to a support than the
        shared words are to any but the examples that have them. Else those are the request."""
        for row, text in enumerate(texts):
            if not (split := self._wording.split(text)):
                continue
            encodings = self._cache.queries(split[:2])
            supports = self.head.supports
            near, usual = (
                np.sort(supports.pooled @ it.vector[: supports.width]) for it in encodings
            )
            again = self.head.outputs(self.head([split.own], encodings[:1]))
            fits = again.fit[:, ~self.head.catch_all].max() > self._abstain_logit
            if fits and near[-1] > usual[: -split.examples].max(initial=-1):
                for whole, part in zip(outputs, again, strict=True):
                    whole[row] = part[0]

    def _read_clauses(
        self, texts: Sequence[Text], encodings: Sequence[Encoding], outputs: Outputs
    ) -> None:
        """Give each label its best score in the text or in any clause, since two subjects in one
        vector weaken each other. A clause about nothing earns no label, not even a catch-all."""
        found = [
            (row, clause)
            for row, text in enumerate(cancellable(texts))
            if len(encodings[row].pooled) == 1  # Windows already keep a long text's subjects apart.
            for clause in subjects(text)
        ]
        if found:
            rows, clauses = zip(*found, strict=True)
            _, binary, fit = self._outputs(clauses)
            if not self._backbone.method:
                binary = np.minimum(binary, fit - self._abstain_logit)
                binary -= constants.CONSTANTS.clause_doubt
            binary[:, self.head.catch_all] = -np.inf
            np.maximum.at(outputs.binary, list(rows), binary)
            np.maximum.at(outputs.fit, list(rows), fit)

    def _outputs(self, texts: Sequence[Text]) -> Outputs:
        return self.head.outputs(self.head(texts, self._cache.queries(texts)))

    def _answer(self, text: Text) -> list[int] | None:
        """The labels of which `text` is an example: as it is, or else in any case and spacing."""
        if not (alike := self._answers.get(_digest(text, plain(text.text)))):
            return None
        exact = _digest(text, text.text)
        same = [each for each in alike if each[0] == exact]
        return [way for _, ways in same or alike for way in ways]

    @cached_property
    def _answers(self) -> dict[bytes, list[tuple[bytes, list[int]]]]:
        """A teacher may be wrong, so only people's examples are certain."""
        answers, supports = defaultdict(list), self.head.supports
        places = dict(zip(supports.labels, self.head.ways.tolist(), strict=True))
        for text, kind, labels, _, is_taught in supports.items:
            if kind == Kind.EXAMPLE and not is_taught:
                own = _digest(text, text.text), [places[label] for label in labels]
                answers[_digest(text, plain(text.text))].append(own)
        return dict(answers)

    @cached_property
    def _spelling(self) -> Spelling:
        return Spelling(self._backbone.tokenizer, (it.text for it in self.head.supports.items))

    @cached_property
    def _wording(self) -> Wording:
        return Wording(it.text for it in self.head.supports.items if it.kind == Kind.EXAMPLE)


def _digest(text: Text, words: str) -> bytes:
    spans = repr(text[1:]) if text.head else ""
    return hashlib.blake2s((words + spans).encode(), digest_size=12).digest()


def _limited(outputs: Outputs, ways: Indices, catch_all: Flags) -> Outputs:
    """The columns of `ways`. A catch-all among them takes what the other classes would have."""
    kept = []
    for logits in outputs:
        rest = np.logaddexp.reduce(np.delete(logits, ways, 1), 1, keepdims=True)
        kept.append(np.where(catch_all, np.logaddexp(logits, rest), logits)[:, ways])
    return Outputs(*kept)
