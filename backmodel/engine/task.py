"""A label set, encoded and ready for texts. Every answer comes from here."""

import copy
import hashlib
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, Self
from weakref import WeakSet

import numpy as np

from backmodel.cancellation import cancellable
from backmodel.cleaning import Cleaner
from backmodel.engine import constants, report
from backmodel.engine.arrays import Doubles, Flags, Indices, logit, sigmoid, softmax
from backmodel.engine.backbone import Backbone, text_hash
from backmodel.engine.cache import Archive, EncodingCache
from backmodel.engine.clauses import Wording, subjects
from backmodel.engine.encoder import Encoding
from backmodel.engine.explanation import explain
from backmodel.engine.head import Head, Outputs
from backmodel.engine.lazy import cached_property
from backmodel.engine.names import Kind, is_catch_all
from backmodel.engine.spelling import Spelling
from backmodel.engine.supports import Support, Supports, list_supports, vote
from backmodel.errors import BackmodelWarning, InputError
from backmodel.options import Options
from backmodel.phrases import folded, plain, suggestion
from backmodel.records import NO_LABEL, Example, Label, Prediction, Scored, Text

BATCH = 256  # texts whose encodings are held at once
CERTAIN = 20.0  # the logit of a text's own label, when it is one of the examples
SURE = 0.8  # the score under which an answer is worth a second look
MIN_OVERLAP = 0.1  # of an unreadable text's n-grams that one class must know, for it to get a label

_OPTIMISTIC = (
    "`precision` rests on examples that the encoder may have trained on, so answers may be right "
    "less often than asked. Add examples that are newer than the model."
)
_UNREADABLE = (
    "The encoder knows almost none of the characters of some texts, which are marked `unreadable`. "
    "For languages other than English, train a model with "
    "--set encoder=sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2."
)
_warned: WeakSet[Backbone] = WeakSet()


class Batch(NamedTuple):
    texts: Sequence[Text]  # as they were read
    encodings: Sequence[Encoding]
    ways: Indices  # the classes that were scored
    scores: Doubles  # [Q, ways]
    fits: Doubles  # [Q]
    is_example: Flags  # [Q]
    has_no_label: Flags  # [Q]: nothing could read it, or it is an example with none


class PreparedTask:
    """Threads may share it. From an `earlier` task, only what has changed is worked out.

    Attributes:
        size: The number of examples.
        cleans: Whether it was prepared with `clean`.
    """

    def __init__(
        self,
        cache: EncodingCache,
        examples: Sequence[Example],
        labels: Sequence[Label],
        *,
        use_names: bool = True,
        clean: bool = False,
        earlier: "PreparedTask | None" = None,
        archive: Archive | None = None,
        keep: bool = True,
    ) -> None:
        self.size, self.cleans, self.use_names = len(examples), clean, use_names
        self._cache, self.backbone = cache, cache.backbone
        described = _described(self.backbone, examples, labels)
        self._labels = tuple(label.name for label in described)
        self.catch_all: Flags = np.array([is_catch_all(label) for label in described])
        self._cleaner = Cleaner.of(cancellable(examples)) if clean else None
        voted, self._outvoted = vote(examples)
        self._items = list_supports(self.backbone.facts, voted, described, self._cleaner)
        self._chosen(use_names)  # Fails before anything is encoded.
        self._encodings = cache.supports([item.text for item in self._items], archive, keep=keep)
        self._heads: dict[bool, Head] = {}
        is_usable = earlier and earlier.backbone is self.backbone
        self.head(use_names, earlier._heads.get(use_names) if earlier and is_usable else None)

    @property
    def labels(self) -> list[str]:
        """The labels, sorted."""
        return list(self._labels)

    @property
    def supports(self) -> int:
        return len(self._items)

    @cached_property
    def nbytes(self) -> int:
        """About what it holds."""
        head, texts = self.head(self.use_names), sum(len(item.text.text) for item in self._items)
        encodings = sum(each.nbytes for each in self._encodings)
        return texts + encodings + head.supports.vectors.nbytes + head.evidence.nbytes

    def report(self) -> dict[str, Any]:
        """How well the task classifies its own examples when each is left out, as JSON values."""
        is_recorded = self.backbone.facts.trained_texts is not None
        return report.measure(self.head(self.use_names), self._labels, self._outvoted, is_recorded)

    def options(self, given: dict[str, Any]) -> Options:
        """A caller's keywords, checked. By default, `use_names` is as the task was prepared."""
        prepared = {"use_names": self.use_names} if given.get("use_names") is None else {}
        return Options.of(given | prepared)

    def predict(
        self, texts: Sequence[Text], options: Options, among: Collection[str] = ()
    ) -> list[Scored]:
        """One answer a text, for texts and options that are checked. `among` limits the labels."""
        ways = self._ways(among)
        if len(ways or self._labels) == 1 and not (options.multi_label or options.abstain):
            raise InputError(
                "labels",
                "one label leaves no choice. Add another, or set `multi_label` to score it.",
            )
        min_score = options.min_score or 0.0
        if options.precision is not None:
            if options.multi_label:
                problem = "it is for one label a text. With `multi_label`, raise `threshold`."
                raise InputError("precision", problem)
            head = self.head(options.use_names)
            min_score = max(min_score, report.min_score_for(options.precision, head.sample))
            if head.folds.trained[head.sample.rows].any():
                warnings.warn(_OPTIMISTIC, BackmodelWarning, stacklevel=1)
        return [
            scored
            for batch in self.batches(texts, options, ways)
            for scored in self._decide(batch, options, min_score)
        ]

    def batches(
        self, texts: Sequence[Text], options: Options, among: Sequence[int] = ()
    ) -> Iterator[Batch]:
        """The texts' scores, before any threshold."""
        if options.clean and not self._cleaner:
            remedy = "Prepare it with `clean`, or serve it with --clean."
            raise InputError("clean", f"this task's examples were not cleaned. {remedy}")
        head = self.head(options.use_names)
        for start in range(0, len(texts), BATCH):
            batch = texts[start : start + BATCH]
            cleaned = list(map(self._cleaner, cancellable(batch))) if self._cleaner else batch
            yield self._score(head, cleaned, options, among)

    def head(self, use_names: bool, earlier: Head | None = None) -> Head:
        """The head with or without names. Each is fitted when first asked for."""
        if use_names not in self._heads:
            rows = self._chosen(use_names)
            items = [self._items[row] for row in rows]
            supports = Supports(items, [self._encodings[row] for row in rows])
            trained = _trained_on(self.backbone, items)
            self._heads[use_names] = Head(
                self.backbone, supports, self._labels, self.catch_all, trained, earlier
            )
        return self._heads[use_names]

    def without_texts(self) -> Self:
        """A copy that gives the same scores, and holds no example's text or tokens."""
        _ = self._answers, self._wording, self._spelling, self.head(self.use_names).sample
        bare = copy.deepcopy(
            self, {id(it): it for it in (self._cache, self.backbone, self.backbone.tokenizer)}
        )
        head = bare.head(self.use_names)
        bare._heads = {self.use_names: head}
        bare._items = head.supports.items = []
        bare._encodings = head.supports.encodings = []
        bare._outvoted = []
        return bare

    def _chosen(self, use_names: bool) -> list[int]:
        """The supports with or without names. Raises if that leaves a class with nothing."""
        rows = [row for row, it in enumerate(self._items) if use_names or it.kind == Kind.EXAMPLE]
        supported = {label for row in rows for label in self._items[row].labels}
        for label, is_exempt in zip(self._labels, self.catch_all, strict=True):
            if label not in supported and not is_exempt:
                problem = f"{label!r} has no examples, and"
                if use_names:
                    remedy = "this model cannot read names. Give it some."
                    raise InputError("labels", f"{problem} {remedy}")
                raise InputError(
                    "use_names", f"{problem} only its name. Give it some, or use names."
                )
        return rows

    def _ways(self, labels: Collection[str]) -> list[int]:
        if not (wanted := set(labels)):
            return []
        if label := min(wanted.difference(self._labels), default=None):
            hint = suggestion(label[:80], self._labels)[:200]
            raise InputError("labels", f"the task has no label {label[:80]!r}. {hint}")
        return [way for way, label in enumerate(self._labels) if label in wanted]

    def _score(
        self, head: Head, texts: Sequence[Text], options: Options, among: Sequence[int]
    ) -> Batch:
        given, texts = texts, texts if self.backbone.method else list(map(self._spelling, texts))
        encodings = self._cache.queries(texts)
        terms = head(texts, encodings)
        outputs = head.outputs(terms)
        unread = np.array([each.is_unreadable for each in encodings])
        if unread.any() and self.backbone not in _warned:
            _warned.add(self.backbone)
            warnings.warn(_UNREADABLE, BackmodelWarning, stacklevel=1)
        if not self.backbone.method:
            self._look_past_greetings(head, texts, outputs)
        # A relatedness network learned from whole texts' tags.
        if options.multi_label and self.backbone.facts.reads_examples:
            self._read_clauses(head, texts, encodings, outputs)
        ways = np.array(among, np.int64) if among else np.arange(len(self._labels))
        if among:
            outputs = _limited(outputs, ways, self.catch_all)

        # An example gets its own labels, and any other text that nothing can read a catch-all.
        blank = unread & (terms.overlap < MIN_OVERLAP)
        known, is_example = blank[:, None] & self.catch_all, np.zeros(len(texts), np.bool_)
        for row, text in enumerate(given):
            if (own := self._answer(text)) is not None:
                known[row], is_example[row], blank[row] = self.catch_all * (not own), True, not own
                known[row, own] = True
        known = known[:, ways]
        if (settled := known.any(1) | blank).any():
            for logits in outputs:
                squeezed = np.tanh(logits[settled] / CERTAIN)  # Each side keeps its order.
                logits[settled] = squeezed + np.where(known[settled], CERTAIN, -CERTAIN)
        scores = sigmoid(outputs.binary) if options.multi_label else softmax(outputs.softmax)
        fits = sigmoid(outputs.fit.max(1))
        return Batch(texts, encodings, ways, scores, fits, is_example, blank & ~known.any(1))

    def _look_past_greetings(self, head: Head, texts: Sequence[Text], outputs: Outputs) -> None:
        """Where a text's own words fit a label, they decide, and not those of an example."""
        found = {
            row: own for row, text in enumerate(texts) if (own := self._wording.own_words(text))
        }
        if found:
            again = self._outputs(head, list(found.values()))
            fits = again.fit[:, ~self.catch_all].max(1) > self._abstain_logit
            for whole, part in zip(outputs, again, strict=True):
                whole[np.array(list(found))[fits]] = part[fits]

    def _read_clauses(
        self, head: Head, texts: Sequence[Text], encodings: Sequence[Encoding], outputs: Outputs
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
            _, binary, fit = self._outputs(head, clauses)
            if not self.backbone.method:
                binary = np.minimum(binary, fit - self._abstain_logit)
                binary -= constants.CONSTANTS.clause_doubt
            np.maximum.at(outputs.binary, list(rows), np.where(self.catch_all, -np.inf, binary))
            np.maximum.at(outputs.fit, list(rows), fit)

    def _outputs(self, head: Head, texts: Sequence[Text]) -> Outputs:
        return head.outputs(head(texts, self._cache.queries(texts)))

    def _decide(self, batch: Batch, options: Options, min_score: float) -> Iterator[Scored]:
        labels, min_fit = self._labels, options.abstain_threshold
        if min_fit is None:
            min_fit = self.backbone.facts.calibration.abstain_threshold
        places = (-batch.scores).argsort(1, kind="stable")
        if not options.multi_label:
            places = places[:, : options.top_k]
        ranked = batch.scores[np.arange(len(places))[:, None], places].tolist()
        each = zip(batch.ways[places].tolist(), ranked, batch.fits.tolist(), strict=True)
        for row, (ways, scores, fit) in enumerate(cancellable(each)):
            names, encoding = list(map(labels.__getitem__, ways)), batch.encodings[row]
            misfit = fit < min_fit
            if batch.has_no_label[row] or scores[0] < min_score or (options.abstain and misfit):
                chosen = []
            elif options.multi_label:
                chosen = names[: sum(score >= options.threshold for score in scores)]
            else:
                chosen = names[:1]
            evidence = None
            if options.explain:
                head, tokenizer = self.head(options.use_names), self.backbone.tokenizer
                evidence = explain(tokenizer, head, batch.texts[row], encoding, names[0])
            prediction = Prediction(
                label=next(iter(chosen), None),
                labels=chosen,
                scores=dict(zip(names[: options.top_k], scores, strict=False)),
                truncated=encoding.truncated,
                evidence=evidence,
                unreadable=encoding.is_unreadable,
            )
            is_unsure = misfit or self.catch_all[ways[0]] or not chosen or scores[0] < SURE
            yield Scored(prediction, fit, bool(is_unsure))

    def _answer(self, text: Text) -> list[int] | None:
        """The classes of which `text` is an example: as it is, or else in any case and spacing."""
        if not (alike := self._answers.get(_digest(text, plain(text.text)))):
            return None
        exact = _digest(text, text.text)
        same = [each for each in alike if each[0] == exact]
        return [way for _, ways in same or alike for way in ways]

    @cached_property
    def _answers(self) -> dict[bytes, list[tuple[bytes, list[int]]]]:
        answers, places = defaultdict(list), {it: way for way, it in enumerate(self._labels)}
        for text, kind, labels, _ in self._items:
            if kind == Kind.EXAMPLE:
                own = _digest(text, text.text), [places[label] for label in labels]
                answers[_digest(text, plain(text.text))].append(own)
        return dict(answers)

    @cached_property
    def _spelling(self) -> Spelling:
        return Spelling(self.backbone.tokenizer, (item.text for item in self._items))

    @cached_property
    def _wording(self) -> Wording:
        return Wording(item.text for item in self._items if item.kind == Kind.EXAMPLE)

    @cached_property
    def _abstain_logit(self) -> float:
        return logit(self.backbone.facts.calibration.abstain_threshold)


def _described(
    backbone: Backbone, examples: Sequence[Example], labels: Sequence[Label]
) -> list[Label]:
    """Every label, sorted. Catch-alls need another label to catch from."""
    named = {label for _, label in examples} - {NO_LABEL}
    described = {name: Label(name) for name in named} | {it.name: it for it in labels}
    if not described:
        raise InputError("labels", "there are no classes. Give examples, labels or both.")
    if examples and not backbone.facts.reads_examples:
        raise InputError(
            "examples",
            f"this model is {backbone.facts.described['settings']['method']}, which is zero-shot "
            "only. Give it labels and no examples, or use a model of another method.",
        )
    found = [described[name] for name in sorted(described)]
    return (
        [it._replace(catch_all=False) for it in found] if all(map(is_catch_all, found)) else found
    )


def _trained_on(backbone: Backbone, items: Sequence[Support]) -> Flags:
    """The examples that the encoder trained on. With no record, all those of its classes."""
    drawn = backbone.facts.trained_texts
    if drawn is None:
        seen = set(map(folded, backbone.facts.described["training"]["training_classes"]))
        found = [not seen.isdisjoint(map(folded, item.labels)) for item in items]
    elif drawn:
        found = [not drawn.isdisjoint(map(text_hash, {it.given, it.text})) for it in items]
    else:
        return np.zeros(len(items), np.bool_)
    return np.logical_and(found, [item.kind == Kind.EXAMPLE for item in items])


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
