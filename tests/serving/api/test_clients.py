"""The real Hugging Face and Cohere clients, pointed at the server."""

import re

import cohere
import pytest
from huggingface_hub import InferenceClient, constants
from huggingface_hub.errors import HfHubHTTPError

from tests import stack
from tests.serving.server import EXAMPLES, KEY, LABELS, TEXTS, refusal


@pytest.fixture
def hugging_face(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)  # Offline, it refuses loopback too.
    return InferenceClient(model=f"{server.url}/hf/zero-shot-classification", token=KEY)


@pytest.fixture
def co(server):
    return cohere.Client(KEY, base_url=f"{server.url}/cohere")


def scores(elements):
    return {element.label: element.score for element in elements}


@pytest.mark.parametrize("multi_label", [False, True])
def test_hugging_face_gets_the_scores_best_first(hugging_face, classifier, multi_label):
    answer = hugging_face.zero_shot_classification(TEXTS[1], LABELS, multi_label=multi_label)
    (expected,) = classifier.classify(TEXTS[1:], labels=LABELS, multi_label=multi_label)
    assert answer[0].label == "shipping"
    assert scores(answer) == pytest.approx(expected.scores, abs=1e-4)


def test_inputs_may_be_a_list_as_from_hugging_faces_javascript_client(server):
    def ask(inputs):
        parameters = {"candidate_labels": LABELS}
        return server.post("/hf/zero-shot-classification", inputs=inputs, parameters=parameters)

    alone = [ask(text).json() for text in TEXTS]
    assert alone[0][0].keys() == {"label", "score"}
    for count in (1, 2):
        assert ask(TEXTS[:count]).json() == [
            {**it, "score": pytest.approx(it["score"], abs=1e-4), "index": index}
            for index in range(count)
            for it in alone[index]
        ]
    for inputs, field in [
        ([], "inputs"),
        (" ", "inputs"),
        ([" "], "inputs[0]"),
        ([1], "inputs[0]"),
    ]:
        assert refusal(ask(inputs), 422, "invalid_request").startswith(f"{field}: ")


def test_a_hypothesis_template_describes_each_label(hugging_face, classifier):
    template = "{music} for {}"
    answer = hugging_face.zero_shot_classification(TEXTS[0], LABELS, hypothesis_template=template)
    labels = [{"name": name, "description": "{music} for " + name} for name in LABELS]
    (expected,) = classifier.classify(TEXTS[:1], labels=labels)
    assert scores(answer) == pytest.approx(expected.scores, abs=1e-5)


def test_a_lone_candidate_is_scored_on_its_own(hugging_face):
    fitting, unfitting = (hugging_face.zero_shot_classification(it, ["billing"]) for it in TEXTS)
    assert fitting[0].score > unfitting[0].score


def test_hugging_face_errors_name_its_own_fields(hugging_face):
    with pytest.raises(HfHubHTTPError, match=r"parameters\.candidate_labels\[1\]: it is blank"):
        hugging_face.zero_shot_classification(TEXTS[0], ["billing", " "])
    with pytest.raises(HfHubHTTPError, match=r"parameters\.hypothesis_template"):
        hugging_face.zero_shot_classification(TEXTS[0], LABELS, hypothesis_template="no place")


@pytest.mark.parametrize(
    "label_set",
    [
        {"examples": [cohere.ClassifyExample(**it) for it in EXAMPLES], "model": "embed-english"},
        {"model": "tickets"},
    ],
    ids=min,
)
def test_cohere_gets_a_classification_for_each_input(co, classifier, label_set):
    answer = co.classify(inputs=TEXTS, **label_set)
    expected = classifier.classify(TEXTS, EXAMPLES)
    for text, ours, theirs in zip(TEXTS, answer.classifications, expected, strict=True):
        assert (ours.input, ours.prediction, ours.predictions) == (
            text,
            theirs.label,
            theirs.labels,
        )
        assert ours.confidences == [ours.confidence] == [ours.labels[theirs.label].confidence]
        confidences = {label: it.confidence for label, it in ours.labels.items()}
        assert confidences == pytest.approx(theirs.scores, abs=1e-4)


def test_cohere_is_told_of_a_text_with_no_label_and_of_one_that_was_cut(co):
    answer = co.classify(inputs=["สวัสดีครับ", "the " * 20_000], model="tickets")
    unread = answer.classifications[0]
    assert (unread.prediction, unread.predictions, unread.confidences) == (None, [], [])
    assert answer.meta.warnings == ["The end of inputs[1] was not read."]


def test_cohere_errors_name_its_own_fields(co):
    with pytest.raises(cohere.UnprocessableEntityError, match="model: there is no such task"):
        co.classify(inputs=TEXTS, model="another")
    with pytest.raises(cohere.UnprocessableEntityError, match=r"inputs\[0\]: this is too long"):
        co.classify(inputs=["the " * 20_000], model="tickets", truncate="NONE")


def test_their_answers_name_the_version_in_a_header(server):
    responses = [
        server.post("/cohere/v1/classify", inputs=TEXTS, model="tickets"),
        server.post(
            "/hf/zero-shot-classification", inputs=TEXTS[0], parameters={"candidate_labels": LABELS}
        ),
    ]
    assert [it.headers["X-Model-Version"] for it in responses] == ["1", "1"]


def test_the_manuals_way_from_a_dataframe_to_a_served_task(server, checkpoint, monkeypatch):
    page = (stack.ROOT / "docs/integrations.md").read_text("utf-8").partition("## scikit-learn")[0]
    script = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    script = script.replace("http://127.0.0.1:8000", server.url)
    headers = {"Authorization": server.admin.headers["Authorization"]}
    monkeypatch.setattr("requests.sessions.default_headers", lambda: headers)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    exec(script.replace('"base"', repr(str(checkpoint))), found := {})
    assert len(found["served"]) == 100
    server.admin.delete("/v1/tasks/inbox").raise_for_status()
