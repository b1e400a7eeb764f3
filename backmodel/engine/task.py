"""A label set, encoded and ready for texts. Every answer comes from here."""

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from backmodel.cancellation import cancellable
from backmodel.cleaning import Cleaner
from backmodel.engine import report, unlabelled
from backmodel.engine.arrays import Doubles, Flags
from backmodel.engine.cache import Archive, EncodingCache
from backmodel.engine.contents import Contents
from backmodel.engine.explanation import explain
from backmodel.engine.head import Head
from backmodel.engine.lazy import cached_property
from backmodel.engine.names import Kind, is_catch_all
from backmodel.engine.precision import Curve, OutOfReachError
from backmodel.engine.scoring import Batch, Scorer
from backmodel.engine.supports import Supports, copy_key, list_supports, vote
from backmodel.errors import InputError
from backmodel.options import Options, overridden
from backmodel.phrases import suggestion
from backmodel.records import Prediction, Scored, Text

BATCH = 256  # texts whose encodings are held at once
SAMPLE = 1500  # tests, left-out examples or unlabelled texts that a threshold is found from
SURE = 0.8  # the score under which an answer is worth a second look


class PreparedTask:
    """Threads may share it. From an `earlier` task, only what has changed is worked out.

    Attributes:
        size: The number of examples.
        cleans: Whether it was prepared with `clean`.
        defaults: Values of options, for calls that give none.
    """

    def __init__(
        self,
        cache: EncodingCache,
        contents: Contents,
        *,
        use_names: bool = True,
        clean: bool = False,
        earlier: "PreparedTask | None" = None,
        archive: Archive | None = None,
        keep: bool = True,
    ) -> None:
        self.size, self.cleans, self.use_names = len(contents.examples), clean, use_names
        self._cache, self.backbone = cache, cache.backbone
        self.defaults: Mapping[str, Any] = {}
        described = contents.described(self.backbone.facts)
        self._labels = tuple(label.name for label in described)
        self.catch_all: Flags = np.array([is_catch_all(label) for label in described])
        self._cleaner = Cleaner.of(cancellable(contents.examples)) if clean else None
        self._tests = contents.voted_tests(self._labels)
        examples = contents.examples
        if tested := set(map(copy_key, self._tests)):
            examples = [each for each in examples if copy_key(each.text) not in tested]
        voted, self._outvoted = vote(examples)
        facts, taught = self.backbone.facts, frozenset(contents.taught)
        self._items = list_supports(facts, voted, described, taught, self._cleaner)
        self._chosen(use_names)  # Fails before anything is encoded.

        self._traffic: list[Text] = unlabelled.draw(contents.unlabelled, {*voted, *self._tests})
        self._learned: list[Text] = [] if self.backbone.method else self._cleaned(self._traffic)
        texts = [*(item.text for item in self._items), *self._learned]
        texts += self._cleaned(list(self._tests)[:SAMPLE])
        self._encodings = cache.supports(texts, archive, keep=keep)
        earlier = earlier if earlier and earlier.backbone is self.backbone else None
        self._unlabelled: unlabelled.Unlabelled | None = None
        if earlier and earlier._learned == self._learned:
            self._unlabelled = earlier._unlabelled
        else:
            found = self._encodings[len(self._items) :][: len(self._learned)]
            readable = [each for each in found if each.readable > 0.5]
            if len(readable) >= unlabelled.MIN_LEARNED:
                self._unlabelled = unlabelled.Unlabelled(readable)
        self._scorers: dict[bool, Scorer] = {}
        self._curves: dict[bool, Curve] = {}
        before = earlier._scorers.get(use_names) if earlier else None
        self._scorer(use_names, before.head if before else None)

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

    def head(self, use_names: bool) -> Head:
        return self._scorer(use_names).head

    def report(self) -> dict[str, Any]:
        """How well the task does, on its tests or else on its left-out examples, as JSON values."""
        head = self.head(self.use_names)
        found = report.of_examples(self.backbone, head, self._labels, self._outvoted)
        notes = [problem] if (problem := self.unmet_precision()) else []
        if len(self._tests) < report.MIN_TESTS:
            return report.with_too_few_tests(found, len(self._tests), notes)
        options = self.options({"top_k": 1, "explain": False})
        if report.has_several_labels(own for own in self._tests.values() if own):
            options = options.model_copy(update={"multi_label": True, "precision": None})
        elif len(self._labels) == 1 and not options.multi_label:
            options = options.model_copy(update={"abstain": True})
        answers = [it.prediction for it in self.predict(list(self._tests), options)]
        caught = {label for label, it in zip(self._labels, self.catch_all, strict=True) if it}
        return report.of_tests(self.backbone, self._tests, answers, caught, options, found, notes)

    def options(self, given: Mapping[str, Any]) -> Options:
        """A caller's keywords, checked. By default, `use_names` is as the task was prepared."""
        return Options.of(overridden({**self.defaults, "use_names": self.use_names}, given))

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
        try:
            needed = self.score_for_precision(options)
        except OutOfReachError:
            if options.precision != self.defaults.get("precision"):
                raise
            needed = 1.0  # Any edit can put the task's own out of reach, and must fail no request.
        return [
            scored
            for batch in self.batches(texts, options, ways)
            for scored in self._decide(batch, options, needed)
        ]

    def score_for_precision(self, options: Options) -> float:
        """The lowest that gives the options' `precision`, with all the labels competing."""
        if options.precision is None:
            return 0.0
        if options.multi_label:
            problem = "it is for one label a text. With `multi_label`, raise `threshold`."
            raise InputError("precision", problem)
        return self._curve(options.use_names).min_score(options.precision)

    def unmet_precision(self) -> str | None:
        """What to tell the user, if the task's own `precision` is out of reach."""
        try:
            self.score_for_precision(self.options({}))
        except OutOfReachError as error:
            return f"The task answers only when it is certain, as it cannot reach its own {error}"
        return None

    def batches(
        self, texts: Sequence[Text], options: Options, among: Sequence[int] = ()
    ) -> Iterator[Batch]:
        """The texts' scores, before any threshold."""
        if options.clean and not self._cleaner:
            remedy = "Prepare it with `clean`, or serve it with --clean."
            raise InputError("clean", f"this task's examples were not cleaned. {remedy}")
        score = self._scorer(options.use_names)
        for start in range(0, len(texts), BATCH):
            batch = self._cleaned(texts[start : start + BATCH])
            yield score(batch, multi_label=options.multi_label, among=among)

    def without_texts(self) -> Self:
        """A copy that gives the same answers, and holds no text or tokens of any row."""
        self._curve(self.use_names)
        shared = self._cache, self.backbone, self.backbone.tokenizer
        bare = copy.deepcopy(self, {id(each): each for each in shared})
        bare._scorers = {self.use_names: bare._scorer(self.use_names)}
        bare._scorers[self.use_names].forget_texts()
        bare._items, bare._encodings, bare._outvoted, bare._tests = [], [], [], {}
        bare._learned, bare._traffic = [], []
        return bare

    def _cleaned(self, texts: Sequence[Text]) -> list[Text]:
        return list(map(self._cleaner, cancellable(texts))) if self._cleaner else list(texts)

    def _scorer(self, use_names: bool, earlier: Head | None = None) -> Scorer:
        """With names or without. Each is fitted when first asked for."""
        if use_names not in self._scorers:
            rows = self._chosen(use_names)
            supports = Supports(
                [self._items[row] for row in rows],
                [self._encodings[row] for row in rows],
                self._unlabelled,
            )
            head = Head(self.backbone, supports, self._labels, self.catch_all, earlier)
            if len(self._tests) >= report.MIN_TESTS:
                texts, truth = self._test_sample()
                texts = self._cleaned(texts)
                head.calibrate(head(texts, self._cache.queries(texts)), truth)
            self._scorers[use_names] = Scorer(self._cache, head)
        return self._scorers[use_names]

    def _test_sample(self) -> tuple[list[Text], Flags]:
        """Some tests, and the labels that are right for each. For one with none, a catch-all is."""
        texts = list(self._tests)[:SAMPLE]
        places = {label: way for way, label in enumerate(self._labels)}
        truth = np.zeros((len(texts), len(places)), np.bool_)
        for row, text in enumerate(texts):
            truth[row, [places[label] for label in self._tests[text]] or self.catch_all] = True
        return texts, truth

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
        if (label := min(wanted.difference(self._labels), default=None)) is not None:
            hint = suggestion(label[:80], self._labels)[:200]
            raise InputError("labels", f"the task has no label {label[:80]!r}. {hint}")
        return [way for way, label in enumerate(self._labels) if label in wanted]

    def _curve(self, use_names: bool) -> Curve:
        """What `precision` goes by."""

        def scores(texts: Sequence[Text]) -> Doubles:
            batches = self.batches(texts, Options(use_names=use_names))
            return np.concatenate([np.empty((0, len(self._labels))), *(b.scores for b in batches)])

        if use_names not in self._curves:
            if len(self._tests) >= report.MIN_TESTS:
                texts, truth = self._test_sample()
                found = scores(texts)
                right = truth[np.arange(len(texts)), found.argmax(1)]
                self._curves[use_names] = Curve.of_tests(found.max(1), right)
            else:
                head = self.head(use_names)
                graded = report.grade(head, head.left_out(SAMPLE, only_measured=True))
                curve = Curve.of_examples(
                    graded.scores, graded.right, scores(self._traffic[:SAMPLE]).max(1)
                )
                flattered = head.folds.trained | head.supports.taught
                is_flattered = 2 * flattered[graded.rows].sum() > len(graded.rows)
                self._curves[use_names] = curve._replace(is_flattered=bool(is_flattered))
        return self._curves[use_names]

    def _decide(self, batch: Batch, options: Options, needed: float) -> Iterator[Scored]:
        # Leaving labels out raises the others' scores, so their threshold rises as much.
        lowest = (needed / batch.shares).clip(options.min_score or 0, 1).tolist()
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
            misfit, min_score = fit < min_fit, lowest[row]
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
                min_score=None if options.precision is None else min_score,
            )
            is_unsure = misfit or self.catch_all[ways[0]] or not chosen or scores[0] < SURE
            yield Scored(prediction, fit, bool(is_unsure))
