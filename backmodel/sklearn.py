"""`Classifier` as a scikit-learn estimator."""

import json
import threading
from pathlib import Path
from typing import Any, Self

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from backmodel.arguments import Texts, as_texts
from backmodel.classifier import Classifier
from backmodel.config import Device
from backmodel.errors import InputError
from backmodel.inputs import as_name
from backmodel.records import Text

__all__ = ["BackClassifier"]


class BackClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Fitting prepares a task from the rows, and leaves the model as it is.

    `X` is texts: a list, a Series, an array or a table. The keywords are those of
    `Classifier.load` and `prepare`. Names count only when the classes are strings.

    Attributes:
        classes_: The classes, sorted, in the type that they came in. Of spellings that are one
            label, such as "billing" and "billing ", it has one.
        task_: The prepared `Task`.
    """

    def __init__(
        self,
        model: str | Path = "base",
        *,
        use_names: bool = True,
        clean: bool = False,
        exact: bool = False,
        device: Device = "auto",
    ) -> None:
        self.model = model
        self.use_names = use_names
        self.clean = clean
        self.exact = exact
        self.device = device

    def fit(self, X: Texts, y: ArrayLike) -> Self:
        return self._fit(*_checked(X, y), classes=None)

    def partial_fit(self, X: Texts, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Add rows, whose classes may be new. One of `classes` with no rows has its name."""
        texts, labels = _checked(X, y)
        known = [] if classes is None else [np.asarray(classes)]
        if hasattr(self, "task_"):
            known.append(self.classes_)
            unique_labels(labels, *known)  # Raises if numbers are mixed with strings.
            texts, labels = self._texts + texts, np.concatenate([self._labels, labels])
        return self._fit(texts, labels, np.concatenate(known) if known else None)

    def predict(self, X: Texts) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Texts) -> NDArray[np.float64]:
        """[texts, classes], in the order of `classes_`."""
        check_is_fitted(self)
        scores = self.task_.scores(X)
        places = {_name(label): place for place, label in enumerate(self.classes_)}
        probabilities = np.zeros((len(scores), len(places)))
        probabilities[:, [places[label] for label in self.task_.labels]] = scores
        return probabilities

    def _fit(self, texts: list[Text], labels: NDArray[Any], classes: NDArray[Any] | None) -> Self:
        found = np.unique(labels if classes is None else np.concatenate([labels, classes]))
        if not len(found):
            raise InputError("y", "there are no rows. Give a text of each class.")
        classifier = _shared(Classifier.load(self.model, exact=self.exact, device=self.device))
        named = self.use_names and isinstance(found[0], str) and "zero-shot" in classifier.modes
        self.task_ = classifier.prepare(
            zip(texts, map(str, labels.astype(found.dtype)), strict=True),
            map(str, found) if named else (),
            use_names=named,
            clean=self.clean,
        )
        self.classes_, self._texts, self._labels = _one_spelling(found), texts, labels
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags


def _name(label: Any) -> str:
    return as_name(str(label), "y")


def _one_spelling(classes: NDArray[Any]) -> NDArray[Any]:
    """The task's own, if `y` has it. Predictions must be values of `y`, to be compared with it."""
    kept = {_name(it): it for it in sorted(classes, key=lambda it: str(it) == _name(it))}
    return classes[np.isin(classes, list(kept.values()))]


def _checked(X: Texts, y: ArrayLike) -> tuple[list[Text], NDArray[Any]]:
    if y is None:
        raise InputError("y", "BackClassifier requires y to be passed, but the target y is None.")
    texts, labels = as_texts(X), column_or_1d(y, warn=True)
    check_consistent_length(texts, labels)
    check_classification_targets(labels)
    return texts, labels


@cached(LRUCache(1), lambda classifier: json.dumps(classifier.describe()), threading.Lock())
def _shared(classifier: Classifier) -> Classifier:
    """The last one that was the same model, so that folds and batches reuse its encodings."""
    return classifier
