"""Tables, arrays and mappings mean what the same lists do."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from backmodel import Classifier
from backmodel.arguments import as_examples, as_labels, as_texts
from backmodel.errors import BackmodelWarning, InputError
from backmodel.records import Label, Text

TEXTS = ["billing refund", "the shipping", "music"]
PAIRS = [("my billing", "billing"), ("billings", "billing"), ("shipping is", "shipping")]
COLUMNS = {"Category": [label for _, label in PAIRS], "message": [text for text, _ in PAIRS]}


@pytest.mark.parametrize(
    "given",
    [
        pd.DataFrame({"text": TEXTS}),
        pd.DataFrame({"id": [1, "b", None], "Body": TEXTS}, index=[7, 7, 3]),
        pd.DataFrame({"anything": TEXTS}, dtype="category"),
        pd.DataFrame(TEXTS),
        pd.Series(TEXTS, index=[2, 0, 1]),
        pa.table({"text": TEXTS, "label": [1, 2, 3]}),
        pa.record_batch({"text": TEXTS}),
        pa.chunked_array([TEXTS[:1], TEXTS[1:]]),
        np.array(TEXTS),
        np.array(TEXTS)[:, None],
    ],
    ids=range(10),
)
def test_texts(given):
    assert as_texts(given) == as_texts(TEXTS)


@pytest.mark.parametrize(
    "given",
    [
        pd.DataFrame(COLUMNS),
        pd.DataFrame(PAIRS),
        pa.table(COLUMNS),
        pa.table({**COLUMNS, "Category": [[it] for it in COLUMNS["Category"]]}).to_pandas(),
        pd.get_dummies(pd.DataFrame(COLUMNS), columns=["Category"]),
        {"text": COLUMNS["message"], "label": COLUMNS["Category"]},
        {"billing": pd.Series(["my billing", "billings"]), "shipping": ("shipping is",)},
        np.array(PAIRS),
        np.array(PAIRS, object),
    ],
    ids=range(9),
)
@pytest.mark.filterwarnings("ignore:.*as one label each")
def test_examples(given):
    assert as_examples(given) == as_examples(PAIRS)


def test_a_tables_rows_are_read_as_a_files_are():
    table = pd.DataFrame({"text": ["a", None, "c", " d "], "label": [1, 2, None, 10]})
    with pytest.warns(BackmodelWarning, match=r"Skipped 2 rows .* \(row 1, 2\)"):
        assert as_examples(table) == as_examples([("a", "1"), ("d", "10")])
    spans = {"head_start": [0], "head_end": [1], "tail_start": [2], "tail_end": [3]}
    assert as_texts(pd.DataFrame({"text": ["a b"], **spans})) == [Text("a b", (0, 1), (2, 3))]


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table])
@pytest.mark.parametrize("column", ["name", "Label"])
def test_labels(table, column):
    given = {column: ["a", "b"], "description": ["First", None], "catch_all": [None, True]}
    assert as_labels(table(given)) == [Label("a", "First"), Label("b", catch_all=True)]
    assert as_labels(table({"queue": ["a", "b", "a"]})) == [Label("a"), Label("b")]


@pytest.mark.parametrize(
    ("read", "given", "problem"),
    [
        (as_texts, pd.DataFrame({"subject": ["a"], "body": ["b"]}), "could be the text.*alone"),
        (as_texts, pd.DataFrame([["a", "b"]], columns=["text", "text"]), "could be the text"),
        (as_texts, pd.DataFrame({"text": ["a", None]}), r"texts\[1\].*blank"),
        (as_texts, np.array(PAIRS), "has no text column"),
        (as_examples, pd.DataFrame({"text": ["a"], "queue": ["b"]}), "no label column.*Rename"),
        (as_examples, pd.DataFrame({"text": ["a"], "label": [{"b": "c"}]}), "row 0: expected a"),
        (as_examples, np.array([["1", "a", "b"]]), "has no text column"),
        (as_examples, pd.Series({"a": "b"}), r"expected \(text, label\)"),
        (as_examples, {"my bill": "billing"}, "list of that label's texts"),
        (as_examples, {"billing": []}, "the list is empty"),
        (as_examples, {"question": ["a"], "topic": ["b"]}, "two columns or two labels"),
        (as_examples, {"text": ["a"], "label": ["b", "c"]}, "differ in length"),
        (as_examples, {"text": "a", "label": "b"}, "expected a list"),
        (as_labels, pd.DataFrame({"name": ["a"], "label": ["b"]}), "not clear which"),
    ],
    ids=range(14),
)
def test_what_is_ambiguous_is_refused(read, given, problem):
    with pytest.raises(InputError, match=problem) as refusal:
        read(given)
    assert "--" not in str(refusal.value)


def test_predictions_line_up_with_a_tables_rows(checkpoint):
    model, table = Classifier.load(checkpoint), pd.DataFrame({"text": TEXTS}, index=[5, 3, 9])
    found = pd.DataFrame(model.classify(table, pd.DataFrame(COLUMNS)), index=table.index)
    assert found.scores.tolist() == [it.scores for it in model.classify(TEXTS, PAIRS)]


def test_options_may_be_numpys(checkpoint):
    options = {"top_k": np.array(1), "multi_label": np.array(True), "threshold": np.float32(0)}
    (found,) = Classifier.load(checkpoint).classify(TEXTS[:1], PAIRS, **options)
    assert (len(found.scores), len(found.labels)) == (1, 2)
