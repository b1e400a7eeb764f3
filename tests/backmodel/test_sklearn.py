import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks
from sklearn.utils.validation import validate_data

from backmodel import Classifier
from backmodel.sklearn import BackClassifier
from tests.conftest import TOPICS


@pytest.fixture(scope="module")
def rows(corpus):
    return pd.DataFrame({"text": [it.text for it in corpus.texts], "label": corpus.labels})[:80]


def test_it_gives_the_classifiers_scores(checkpoint, rows):
    fitted = BackClassifier(checkpoint).fit(rows[["text"]], rows.label)
    expected = Classifier.load(checkpoint).prepare(rows).scores(rows)
    np.testing.assert_allclose(fitted.predict_proba(rows.text), expected, atol=1e-6)


def test_pipelines_and_searches(checkpoint, rows):
    pipeline = make_pipeline(FunctionTransformer(np.char.lower), BackClassifier(checkpoint))
    texts = np.array(rows.text.str.upper(), str)
    assert cross_val_score(pipeline, texts, rows.label, cv=2).min() > 0.8
    grid = {"backclassifier__use_names": [True, False]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=2).fit(texts, rows.label)
    assert len(set(search.cv_results_["mean_test_score"])) == 2


@pytest.mark.parametrize("classes", [[10, 9], [True, False], [2.0, -1.0], ["b", "a"]])
def test_labels_come_back_as_they_came(checkpoint, rows, classes):
    labels = np.repeat(classes, 20)
    fitted = BackClassifier(checkpoint).fit(rows.text[:40], labels)
    found = fitted.predict(rows.text[:40])
    assert (found.dtype, found.tolist()) == (labels.dtype, labels.tolist())
    assert fitted.classes_.tolist() == sorted(classes)


@pytest.mark.parametrize(
    ("spellings", "kept"), [([" billing", "billing"], "billing"), ([" billing"] * 2, " billing")]
)
def test_spellings_of_one_label_are_one_class_that_y_has(checkpoint, rows, spellings, kept):
    fitted = BackClassifier(checkpoint).fit(rows.text[:40], spellings * 10 + ["shipping "] * 20)
    assert fitted.classes_.tolist() == [kept, "shipping "]
    assert fitted.predict(rows.text[:40]).tolist() == [kept] * 20 + ["shipping "] * 20


def test_partial_fit_takes_new_classes(checkpoint, rows):
    grown = BackClassifier(checkpoint).partial_fit(rows.text[:30], rows.label[:30])
    grown.partial_fit(rows.text[30:], rows.label[30:])
    whole = clone(grown).fit(rows.text, rows.label)
    np.testing.assert_array_equal(grown.predict_proba(rows), whole.predict_proba(rows))
    grown.partial_fit(rows.text[:1], rows.label[:1], classes=["music"])
    assert grown.predict(["music"]).tolist() == ["music"]
    with pytest.raises(ValueError, match="string and number"):
        grown.partial_fit(["taxes"], [7])


def test_a_number_with_no_rows_is_never_chosen(checkpoint):
    fitted = BackClassifier(checkpoint).partial_fit(["music", "taxes"], [0, 2], classes=[0, 1, 2])
    assert fitted.predict_proba(["music"])[0, 1] == 0


class OnNumbers(BackClassifier):
    """scikit-learn's checks have only numbers to give, so each number is written as a word."""

    def fit(self, X, y):
        return super().fit(self._written(X, reset=True), y)

    def partial_fit(self, X, y, classes=None):
        return super().partial_fit(self._written(X, not hasattr(self, "task_")), y, classes)

    def predict_proba(self, X):
        return super().predict_proba(self._written(X))

    def _written(self, X, reset=False):
        steps = (2 * validate_data(self, X, reset=reset, dtype=float)).round().astype(int)
        return [" ".join(TOPICS[(it + 12 * n) % 24] for n, it in enumerate(row)) for row in steps]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        tags.input_tags.string = tags.input_tags.one_d_array = False
        return tags


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_scikit_learns_own_checks(checkpoint):
    results = estimator_checks.check_estimator(OnNumbers(str(checkpoint)), on_skip=None)
    assert sum(it["status"] == "passed" for it in results) > 45
