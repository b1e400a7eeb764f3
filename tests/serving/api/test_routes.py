from concurrent.futures import ThreadPoolExecutor

import pytest

from backmodel import __version__
from tests.conftest import TOPICS
from tests.serving.server import EXAMPLES, KEY, LABELS, TEXTS, assert_same, refusal

OPTIONS = [
    {},
    {"use_names": False},
    {"multi_label": True, "threshold": 0.2},
    {"abstain": True, "abstain_threshold": 1},
    {"top_k": 1},
    {"explain": True},
]


def test_an_answer_has_the_documented_shape(server):
    answer = server.post("/v1/episodic", texts=TEXTS, examples=EXAMPLES).json()
    assert answer["model"] == {"name": "back", "version": "1"}
    assert answer["release"] == __version__
    assert [it["label"] for it in answer["predictions"]] == LABELS
    assert list(answer["predictions"][0]) == [
        "label",
        "labels",
        "scores",
        "truncated",
        "unreadable",
    ]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("label_set", [{"examples": EXAMPLES}, {"task": "tickets"}], ids=min)
def test_episodic_gives_what_python_gives(server, classifier, label_set, options):
    served = server.predictions("/v1/episodic", texts=TEXTS, **label_set, **options)
    assert_same(served, classifier.classify(TEXTS, EXAMPLES, **options))


def test_zero_shot_gives_what_python_gives(server, classifier):
    labels = ["billing", {"name": "Ünï 配送", "description": "shippings", "related": ["shipping"]}]
    served = server.predictions("/v1/zero-shot", texts=TEXTS, labels=labels)
    assert_same(served, classifier.classify(TEXTS, labels=labels))


def test_labels_may_join_examples_and_texts_may_mark_entities(server, classifier):
    texts = [{"text": TEXTS[0], "head": [0, 2], "tail": [3, 11]}]
    served = server.predictions("/v1/episodic", texts=texts, examples=EXAMPLES, labels=["music"])
    assert_same(served, classifier.classify(texts, EXAMPLES, ["music"]))


def test_no_texts_give_no_predictions(server):
    assert server.predictions("/v1/zero-shot", texts=[], labels=LABELS) == []


def test_a_request_at_the_limit_is_answered_in_order(server, classifier):
    texts = [f"{TOPICS[index % 24]} " + "the " * (index % 200) for index in range(1_024)]
    served = server.predictions("/v1/zero-shot", texts=texts, labels=TOPICS, top_k=1)
    assert_same(served, classifier.classify(texts, labels=TOPICS, top_k=1))


def test_concurrent_requests_keep_to_themselves(server, classifier):
    bodies = [
        {"texts": [topic] * (1 + index % 3), "labels": TOPICS[: 1 + index % 4]}
        for index, topic in enumerate(TOPICS)
    ]
    with ThreadPoolExecutor(12) as pool:
        responses = pool.map(lambda body: server.post("/v1/zero-shot", **body), bodies)
    for body, response in zip(bodies, responses, strict=True):
        if len(body["labels"]) == 1:
            assert refusal(response, 422, "invalid_request").startswith("labels: one label")
        else:
            assert_same(response.json()["predictions"], classifier.classify(**body))


def test_small_requests_pass_a_huge_one(server):
    def ask(texts):
        return server.predictions("/v1/zero-shot", texts=texts, labels=LABELS)

    with ThreadPoolExecutor(1) as pool:
        huge, overtakers = pool.submit(ask, ["billing the " * 500] * 200), 0
        while not huge.done():
            ask(TEXTS)
            overtakers += 1
    assert len(huge.result()) == 200
    assert overtakers > 5


def test_the_model_route_lists_tasks_replicas_and_limits(server):
    report = server.model()
    assert (report["name"], report["version"], report["problems"]) == ("back", "1", [])
    assert report["source"] == "models:/back@champion"
    assert report["tasks"]["tickets"]["labels"] == LABELS
    assert report["tasks"]["tickets"]["examples"] == 3
    assert [it["model"] for it in report["replicas"]] == [{"name": "back", "version": "1"}]
    assert report["limits"]["texts"] == 1_024


def test_every_route_in_the_docs_works_as_shown_and_needs_a_key(server):
    paths = server.client.get("/openapi.json").json()["paths"]
    operations = [(path, *it) for path, methods in paths.items() for it in methods.items()]
    assert len(operations) > 15
    order = {"put": 0, "delete": 2}
    for route, method, operation in sorted(operations, key=lambda it: order.get(it[1], 1)):
        path, body = route.format(name="shown"), None
        if "requestBody" in operation:
            body = operation["requestBody"]["content"]["application/json"]["schema"]["examples"][0]
        if path.endswith("/comparison"):
            edit = {"add_tests": [{"text": TEXTS[0], "label": "billing"}]}
            server.admin.post("/v1/tasks/shown/edits", json=edit).raise_for_status()
            path += "?against=1"
        is_admins = path.startswith("/v1/tasks")
        client = server.admin if is_admins else server.client
        assert client.request(method, path, json=body).status_code == 200
        for wrong in ("", "Bearer wrong", f"Basic {KEY}", "Bearer é".encode()):
            response = client.request(method, path, json=body, headers={"Authorization": wrong})
            if path == "/healthz":
                assert response.status_code == 200
            else:
                key = "BACKMODEL_ADMIN_KEY" if is_admins else "BACKMODEL_API_KEY"
                assert key in refusal(response, 401, "unauthorized")
                assert response.headers["WWW-Authenticate"] == "Bearer"


def test_a_catch_all_several_labels_and_thresholds_give_what_python_gives(server, classifier):
    request = {
        "texts": [*TEXTS, "<p>music musics</p>", "สวัสดี"],
        "examples": [*EXAMPLES, {"text": "billingism shippingism", "label": LABELS}],
        "labels": [{"name": "rest", "catch_all": True}],
        "clean": True,
        "min_score": 0.5,
    }
    served = server.predictions("/v1/episodic", **request)
    assert_same(served, classifier.classify(**request))
    assert [(it["label"], it["unreadable"]) for it in served][::3] == [
        ("billing", False),
        ("rest", True),
    ]


def test_a_precision_that_a_named_task_cannot_meet_names_the_remedy(server):
    response = server.post("/v1/episodic", texts=TEXTS, task="tickets", precision=0.99)
    assert "support at most" in refusal(response, 422, "invalid_request")


def test_an_answer_names_the_threshold_that_precision_chose(server, classifier, corpus):
    examples = [{"text": text.text, "label": label} for text, label in corpus.examples()[:100]]
    request = {"texts": TEXTS, "examples": examples, "precision": 0.5}
    served, expected = server.predictions("/v1/episodic", **request), classifier.classify(**request)
    assert served[0]["min_score"] == pytest.approx(expected[0].min_score, abs=1e-4)


def test_a_request_may_ask_a_task_from_a_file_to_clean(server, classifier):
    mails = [f"<p>{text}</p>" for text in TEXTS]
    served = server.predictions("/v1/episodic", texts=mails, task="tickets", clean=True)
    assert_same(served, classifier.classify(TEXTS, EXAMPLES))
