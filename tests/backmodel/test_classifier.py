import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backmodel import Classifier
from backmodel.engine.cache import EncodingCache
from backmodel.errors import InputError
from backmodel.inputs import as_examples
from backmodel.phrases import tidy
from backmodel.records import Text
from tests.conftest import TOPICS

EXAMPLES = [("my billings is billinged", "billing"), ("the shippinger was shippings", "shipping")]
LABELS = ["billing", "shipping", "weather"]


def same(predictions):
    return [pytest.approx(prediction.scores, abs=1e-3) for prediction in predictions]


def test_examples_names_or_both(model):
    for given_ in (
        {"examples": EXAMPLES},
        {"labels": LABELS},
        {"examples": EXAMPLES, "labels": LABELS},
    ):
        (prediction,) = model.classify(["shipping shippings"], **given_)
        assert (prediction.label, prediction.labels) == ("shipping", ["shipping"])
        assert sum(prediction.scores.values()) == pytest.approx(1)
        assert list(prediction.scores.values()) == sorted(prediction.scores.values(), reverse=True)
    assert set(prediction.scores) == set(LABELS)
    assert list(prediction.as_dict()) == ["label", "labels", "scores", "truncated", "unreadable"]
    assert model.classify([], labels=LABELS) == []


def test_scores_depend_on_neither_the_batch_nor_any_order(model, checkpoint, corpus):
    examples, texts = corpus.examples()[::7], [*corpus.texts[1::40], Text("music " * 400)]
    together = model.classify(texts, examples, TOPICS)
    random.Random(0).shuffle(examples)
    task = Classifier.load(checkpoint).prepare(examples, TOPICS[::-1])
    with ThreadPoolExecutor(4) as threads:
        alone = list(threads.map(lambda text: task.classify([text])[0].scores, texts))
    assert alone == same(together)


def test_with_no_head_a_label_scored_on_its_own_ignores_the_others(without_head, corpus):
    examples = corpus.examples()[::5]
    billing = [example for example in examples if example.label == "billing"]
    among, alone = (
        without_head.classify(["billinger"], e, multi_label=True)[0] for e in (examples, billing)
    )
    assert among.scores["billing"] == pytest.approx(alone.scores["billing"], abs=1e-5)


@pytest.mark.parametrize("joint", [". ", ", ", " and ", "\n", "。"])
def test_each_of_two_subjects_scores_at_least_as_it_does_alone(without_head, joint):
    parts = ["my billings was billinged", "the shippinger is shippings"]
    texts = ["weather", joint.join(parts), *parts]
    _, both, billing, shipping = without_head.classify(texts, EXAMPLES, LABELS, multi_label=True)
    assert set(both.labels) == {"billing", "shipping"}
    assert both.scores["billing"] > billing.scores["billing"] - 1e-4
    assert both.scores["shipping"] > shipping.scores["shipping"] - 1e-4


def test_thresholds_and_top_k(without_head):
    task = without_head.prepare(EXAMPLES, LABELS)
    (everything,) = task.classify(["billings"], multi_label=True, threshold=0, top_k=1)
    assert (len(everything.labels), list(everything.scores)) == (3, ["billing"])
    fit = everything.scores["billing"]
    for option in ("threshold", "abstain_threshold"):
        mode = {"multi_label" if option == "threshold" else "abstain": True}
        assert task.classify(["billings"], **mode, **{option: fit})[0].labels == ["billing"]
        (none,) = task.classify(["billings"], **mode, **{option: fit + 1e-6})
        assert (none.label, none.labels, len(none.scores)) == (None, [], 3)


def test_names_that_mean_nothing_are_left_out(model):
    examples = [(EXAMPLES[0][0], "class_b"), (EXAMPLES[1][0], "7")]
    named, unnamed = (
        model.classify(["billinger"], examples, use_names=use) for use in (True, False)
    )
    assert named == unnamed


@pytest.mark.parametrize("examples", [[], [("the", "A"), ("the", "B")]])
@pytest.mark.parametrize("meaning", [{"description": "music musics"}, {"related": ["music"]}])
def test_descriptions_and_related_words_count(model, meaning, examples):
    labels = [{"name": "A", "description": "weather weathers"}, {"name": "B", **meaning}]
    predictions = model.classify(["music musics", "weather weathers"], examples, labels)
    assert [prediction.label for prediction in predictions] == ["B", "A"]


def test_a_long_text_is_read_to_the_limit(model):
    limits = model.describe()["settings"]
    most = limits["max_tokens"] * limits["max_windows"]
    texts = ["the " * (length - 1) + "weather" for length in (most, most + 1)]
    within, beyond = model.classify(texts, labels=LABELS)
    assert (within.truncated, beyond.truncated) == (False, True)
    assert within.scores["weather"] > beyond.scores["weather"]


def test_evidence_is_the_heaviest_supports_with_attention_between_words(model):
    examples = [*EXAMPLES, ("the " * 200 + "Billinger, please", "billing")]
    (prediction,) = model.classify(["Billinged my bill"], examples, explain=True, use_names=False)
    first, second = prediction.evidence
    assert (first.text, first.label) == EXAMPLES[0]
    assert first.weight > second.weight
    assert first.weight + second.weight == pytest.approx(1)
    assert (first.query_words, first.words) == (["Billinged", "my", "bill"], first.text.split())
    assert first.attention[0][3] > 0.9
    assert [len(row) for row in second.attention] == [len(second.words)] * 3
    assert [sum(row) for row in second.attention] == pytest.approx([1] * 3, abs=0.01)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.text().map(tidy).filter(bool), min_size=3, max_size=3, unique=True))
def test_any_text_works_and_labels_come_back_as_typed(model, texts):
    predictions = model.classify(texts, [(texts[0], texts[1])], texts[2:], explain=True)
    for prediction in predictions:
        assert set(prediction.scores) == set(texts[1:])
        assert sum(prediction.scores.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"texts": "billing"}, "texts: expected a list"),
        ({"texts": ["a", " "]}, "texts[1]: it is blank"),
        ({"texts": ["\ud800"]}, "texts[0]: character 0 is half of a surrogate"),
        ({"texts": [{"text": "ab", "head": [0, 1], "tail": [1, 3]}]}, "texts[0].tail: expected"),
        ({"texts": [{"text": "ab", "head": [0, 1]}]}, "both head and tail"),
        ({"examples": [("a", 7)]}, "examples[0].label: expected a string"),
        ({"labels": [{"name": "a", "catch_all": "yes"}]}, "labels[0].catch_all: expected true"),
        ({"examples": ["ab"]}, "examples[0]: expected (text, label)"),
        ({"labels": [{"nmae": "a"}]}, "labels[0]: unknown key 'nmae'"),
        ({"labels": ["a", {"name": "a", "description": "b"}]}, "labels[1]: 'a' is given twice"),
        ({"labels": ["a", "a"]}, "one label leaves no choice"),
        ({"labels": []}, "there are no classes"),
        ({"use_names": False}, "use_names: 'billing' has no examples"),
        ({"top_k": 0}, "top_k: input should be greater than or equal to 1"),
        ({"threshold": float("nan")}, "threshold: input should be a finite number"),
        ({"topk": 1}, "topk: no such option. Did you mean 'top_k'?"),
    ],
)
def test_bad_input_names_its_field(model, request_, message):
    with pytest.raises(InputError, match=re.escape(message)):
        model.classify(**{"texts": ["a"], "labels": LABELS, **request_})


def test_the_paper_preset_is_episodic_only(train_tiny):
    model = Classifier(train_tiny({"preset": "paper", "hidden": 4, "steps": 0}))
    assert model.modes == {"episodic"}
    assert model.classify(["billing"], EXAMPLES, explain=True)[0].evidence[0].weight == 1
    with pytest.raises(InputError, match="cannot read names"):
        model.classify(["billing"], labels=LABELS)


def test_supports_are_encoded_once(checkpoint):
    model = Classifier.load(checkpoint)
    model.prepare(EXAMPLES)
    misses = model.cache_misses
    model.prepare([*EXAMPLES, ("two words", "billing")])
    assert (model.cache_misses, model.cache_hits) == (misses + 1, misses)


def test_the_cache_keeps_within_its_bytes(model, corpus):
    cache, texts = EncodingCache(model.backbone, max_bytes=20_000), sorted(set(corpus.texts))
    assert len(cache.supports(texts, keep=True)) == len(texts)
    cache.supports(texts, keep=True)
    assert 0 < cache.hits < 20


def test_nothing_stays_of_a_revised_task_once_it_is_dropped(checkpoint):
    model, examples = Classifier.load(checkpoint), as_examples(EXAMPLES)
    task = model.revised_task(examples, [])
    misses = model.cache_misses
    task = model.revised_task(examples, [], task)
    assert model.cache_misses == misses
    del task
    model.revised_task(examples, [])
    assert model.cache_misses == 2 * misses


def test_options_may_be_numpy_values_or_none(model):
    options = {"multi_label": np.True_, "threshold": np.float32(0), "top_k": np.int64(2)}
    (prediction,) = model.classify(["billing"], labels=LABELS, explain=None, **options)
    assert (len(prediction.labels), len(prediction.scores), prediction.evidence) == (3, 2, None)


def test_loading_a_classifier_imports_neither_evaluation_nor_any_reader(checkpoint):
    script = "import sys, backmodel; backmodel.Classifier.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, checkpoint], text=True).split()
    assert "backmodel.engine.task" in modules
    unwanted = ("backmodel.data", "backmodel.evaluation", "backmodel.training")
    assert [name for name in modules if name.startswith(unwanted)] == []
