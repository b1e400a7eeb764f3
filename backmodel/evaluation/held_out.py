"""Scoring a model as it will be served: on held-out rows, with old and new labels competing.

Tasks are bounded in tokens, so that a large corpus of long texts costs no more than a small one.
Which rows they hold depends on the corpus alone, and so is the same for every model.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from backmodel.classifier import Classifier
from backmodel.config import Condition, EvalSpec
from backmodel.data.corpus import Corpus
from backmodel.data.holdout import MIN_SCORED, NEW_SHOTS, RowSplit
from backmodel.engine import metrics
from backmodel.engine.arrays import Floats
from backmodel.engine.names import as_words
from backmodel.evaluation.result import EvalResult, Mistake
from backmodel.records import Example, Label, Text

# What a new label is given beside its name. Of the other fields, only `seed` applies to rows.
SPEC = EvalSpec(conditions=(Condition(shots=0), Condition(shots=NEW_SHOTS)))
OLD_LABELS = "old_labels"  # the one condition, where no label is new

# Tokens of examples, and of rows to be scored.
VALIDATION_TOKENS = 32_000, 26_000
FRESH_TOKENS = 80_000, 60_000
TEST_TOKENS = 300_000, 100_000
MIN_EXAMPLES = 3  # of each label, however long they are

Predict = Callable[[Sequence[Example], Sequence[Label], Sequence[Text]], Sequence[str]]


class HeldOutTask(NamedTuple):
    """`examples` are rows, for each condition. `scored` has one row of each text to classify."""

    corpus: Corpus
    examples: Mapping[str, Sequence[int]]
    scored: Sequence[int]
    new: Collection[str] = ()

    @property
    def texts(self) -> list[Text]:
        return [self.corpus.texts[row] for row in self.scored]

    @property
    def tokens(self) -> int:
        rows = {*self.scored, *(row for rows in self.examples.values() for row in rows)}
        return sum(estimate_tokens(self.corpus.texts[row]) for row in rows)


def estimate_tokens(text: Text) -> int:
    """About how many a text has, in any encoder's vocabulary."""
    return len(text.text.encode()) * 2 // 9 + 2


def task_for_validation(corpus: Corpus, split: RowSplit, spec: EvalSpec = SPEC) -> HeldOutTask:
    """With a `seed` above 0 it is larger, and has other rows as far as there are any."""
    given, asked = FRESH_TOKENS if spec.seed else VALIDATION_TOKENS
    order = -1 if spec.seed else 1
    old = _examples(corpus, split.trial_rows(corpus)[::order], given)
    new = [row for row in split.train[::order] if corpus.labels[row] in split.new]
    examples = {each.name: old + _first(corpus, new, each.shots) for each in spec.conditions}
    scored = _scored(corpus, split.val[::order], asked)
    return HeldOutTask(corpus, examples if split.new else {OLD_LABELS: old}, scored, split.new)


def task_for_fold(corpus: Corpus, split: RowSplit, fold: int) -> HeldOutTask:
    """Its examples are the other folds."""
    others = sum(split.folds[:fold] + split.folds[fold + 1 :], ())
    return _task(corpus, others, split.folds[fold])


def task_for_test(corpus: Corpus, split: RowSplit) -> HeldOutTask:
    return _task(corpus, split.final_rows, split.test)


def _task(corpus: Corpus, known: Sequence[int], scored: Sequence[int]) -> HeldOutTask:
    given, asked = TEST_TOKENS
    examples = _examples(corpus, np.random.default_rng(0).permutation(known).tolist(), given)
    return HeldOutTask(corpus, {OLD_LABELS: examples}, _scored(corpus, scored, asked))


def task_of_classes(corpus: Corpus, classes: Sequence[str]) -> HeldOutTask:
    """A few examples of each class, and its other rows to classify."""
    own = [row for label in classes for row in corpus.rows_by_label[label]]
    rows = np.random.default_rng(0).permutation(own).tolist()
    examples = _first(corpus, rows, MIN_EXAMPLES)
    given = set(examples)
    others = [row for row in rows if row not in given] or rows
    return HeldOutTask(
        corpus, {OLD_LABELS: examples}, _scored(corpus, others, VALIDATION_TOKENS[1])
    )


def _examples(corpus: Corpus, rows: Sequence[int], tokens: int) -> list[int]:
    return list(dict.fromkeys(_first(corpus, rows, MIN_EXAMPLES) + _within(corpus, rows, tokens)))


def _scored(corpus: Corpus, rows: Sequence[int], tokens: int) -> list[int]:
    distinct = list({corpus.texts[row]: row for row in rows}.values())
    return max(distinct[:MIN_SCORED], _within(corpus, distinct, tokens), key=len)


def _within(corpus: Corpus, rows: Sequence[int], tokens: int) -> list[int]:
    totals = np.cumsum([estimate_tokens(corpus.texts[row]) for row in rows])
    return list(rows[: int(np.searchsorted(totals, tokens, "right"))])


def _first(corpus: Corpus, rows: Sequence[int], each: int) -> list[int]:
    """The first few of each label."""
    taken: dict[str, list[int]] = {}
    for row in rows:
        taken.setdefault(corpus.labels[row], []).append(row)
    return [row for own in taken.values() for row in own[:each]]


def by_model(classifier: Classifier, unlabelled: Sequence[Text] = ()) -> Predict:
    """The answers that a server would give. Each text is encoded once, for all conditions."""
    held = []

    def predict(
        examples: Sequence[Example], labels: Sequence[Label], texts: Sequence[Text]
    ) -> list[str]:
        named = labels if "zero-shot" in classifier.modes else ()
        task = classifier.prepare(examples, named, unlabelled=unlabelled)
        held.append(classifier.encode(texts))
        return list(map(task.labels.__getitem__, task.scores(texts).argmax(1)))

    return predict


def by_logistic_regression(frozen: Classifier, **keywords: str) -> Predict:
    """On the encoder's unit vectors. It gets each label's name as one more example, which helps."""
    from backmodel.evaluation.logistic import fit_logistic

    def vectors(texts: Sequence[Text]) -> Floats:
        return np.array([it.vector[: it.pooled.shape[1]] for it in frozen.encode(texts)])

    def predict(
        examples: Sequence[Example], labels: Sequence[Label], texts: Sequence[Text]
    ) -> list[str]:
        known, truth = _with_names(examples, labels)
        fitted = fit_logistic(vectors(known), truth, **keywords)
        return list(map(str, fitted.predict(vectors(texts))))

    return predict


def by_tf_idf(
    examples: Sequence[Example], labels: Sequence[Label], texts: Sequence[Text]
) -> list[str]:
    """A linear SVM on words and characters, which also gets the labels' names."""
    from backmodel.evaluation.logistic import fit_tf_idf

    known, truth = _with_names(examples, labels)
    fitted = fit_tf_idf([it.text for it in known], truth)
    return list(map(str, fitted.predict([it.text for it in texts])))


def _with_names(
    examples: Sequence[Example], labels: Sequence[Label]
) -> tuple[list[Text], list[str]]:
    rows = [*examples, *(Example(Text(as_words(it.name)), it.name) for it in labels)]
    return [row.text for row in rows], [row.label for row in rows]


def evaluate(predict: Predict, task: HeldOutTask) -> EvalResult:
    """An answer is right if it is any of its text's labels."""
    corpus, labels, texts = task.corpus, task.corpus.task_labels(), task.texts
    owed = [corpus.labels_of[text] for text in texts]
    is_new = np.array([any(label in task.new for label in own) for own in owed])
    by_condition, mistakes, asked, f1s = {}, [], Counter[str](), []
    figures: dict[str, float] = {}
    for name, rows in task.examples.items():
        predicted = predict(corpus.take(rows).examples(), labels, texts)
        true = [it if it in own else own[0] for it, own in zip(predicted, owed, strict=True)]
        right = by_condition[name] = np.equal(true, predicted).astype(np.float64)
        answers = map(Mistake, task.scored, true, predicted)
        mistakes += [answer for answer in answers if answer.true != answer.predicted]
        asked.update(true)
        f1s += [label["f1"] for label in metrics.by_label(true, predicted).values()]
        if is_new.any() and not is_new.all():
            figures |= {f"old_{name}": fmean(right[~is_new]), f"new_{name}": fmean(right[is_new])}
    examples = max(map(len, task.examples.values()))
    figures["macro_f1"] = fmean(f1s)
    return EvalResult(by_condition, len(labels), mistakes, asked, examples, figures)
