"""The linear baselines, as a careful user would fit them."""

import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.svm import LinearSVC

CS = (1, 3, 10, 30, 100, 300)
FOLDS = 3


def fit_logistic(vectors: np.ndarray, labels: Sequence[str], **keywords: str) -> LogisticRegression:
    """C is cross-validated. With one example of some label there are no folds, and it is 30."""
    model = LogisticRegression(C=30, max_iter=300, **keywords)
    if (folds := min(FOLDS, *Counter(labels).values())) < 2:
        return model.fit(vectors, labels)
    search = GridSearchCV(model, {"C": CS}, cv=StratifiedKFold(folds, shuffle=True, random_state=0))
    return search.fit(vectors, labels).best_estimator_


def fit_tf_idf(texts: Sequence[str], labels: Sequence[str]) -> Pipeline:
    """Word 1- and 2-grams with punctuation, and character 2- to 5-grams."""
    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]", sublinear_tf=True),
        TfidfVectorizer(ngram_range=(2, 5), analyzer="char_wb", sublinear_tf=True),
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of many small classes
        return make_pipeline(features, LinearSVC(random_state=0)).fit(texts, labels)
