"""Every route, option and key in docs/serving.md, on one server of the saved champion."""

import os
import re

import cohere
import httpx
import pytest
from huggingface_hub import InferenceClient, constants

from tests import stack
from tests.released.user import (
    ANSWERS,
    EVIDENCE_KEYS,
    EXAMPLES,
    READING,
    TEXTS,
    assert_holds,
    assert_predictions,
    store_uri,
    unpack,
    write_tickets,
)
from tests.serving.server import KEY, running, serve_command

pytestmark = pytest.mark.ray

LABELS = ["billing", "shipping"]
LIMITS = {
    **{"body_bytes": 100_000, "texts": 8, "labels": 9, "examples": 10, "characters": 50_000},
    **{"name_characters": 40, "explained_texts": 2, "seconds": 100, "queue": 11},
}


@pytest.fixture(scope="module")
def server(tmp_path_factory, head):
    folder = unpack(tmp_path_factory.mktemp("http"))
    write_tickets(folder / "tickets.csv", [(it["text"], it["label"], "") for it in EXAMPLES])
    port = stack.free_port()
    command = serve_command(
        *("--model", "models:/back@champion", "--exact", "--task", "tickets=tickets.csv", *READING),
        *("--min-replicas", 1, "--max-replicas", 1, "--gpus-per-replica", 0),
        *("--home", "home", "--tracking-uri", store_uri(folder), "--address", head.address),
        *("--host", "127.0.0.1", "--port", port),
        *(f"--limit={name}={value}" for name, value in LIMITS.items()),
    )
    with running(command, folder, port, KEY) as server:
        stack.wait_until(lambda: server.health() == 200, seconds=400)
        yield server


def test_the_saved_requests_get_the_saved_scores(server):
    for answer in ANSWERS.values():
        route = "/v1/episodic" if "examples" in answer["request"] else "/v1/zero-shot"
        body = server.post(route, **answer["request"]).raise_for_status().json()
        assert_holds(body["model"], {"name": "back", "version": "2"})
        assert_predictions(body["predictions"], answer["predictions"])


def test_a_named_task(server):
    found = server.predictions("/v1/episodic", texts=TEXTS, task="tickets")
    assert_predictions(found, ANSWERS["examples"]["predictions"])


def test_texts_and_examples_may_have_spans(server):
    spans = {"head": [0, 2], "tail": [3, 10]}
    texts, examples = [{"text": TEXTS[0], **spans}], [{**it, **spans} for it in EXAMPLES]
    (prediction,) = server.predictions("/v1/episodic", texts=texts, examples=examples)
    assert prediction["label"] == "billing"


@pytest.mark.parametrize(
    ("route", "classes"),
    [("/v1/episodic", {"examples": EXAMPLES[:3]}), ("/v1/zero-shot", {"labels": LABELS})],
)
def test_the_options(server, route, classes):
    def ask(**options):
        return server.predictions(route, texts=TEXTS[:1], **classes, **options)[0]

    assert ask(use_names=True, multi_label=True, threshold=0)["labels"] == LABELS
    assert ask(abstain=True, abstain_threshold=1)["label"] is None
    assert list(ask(top_k=1)["scores"]) == ["billing"]
    assert ask(explain=True)["evidence"][0].keys() >= EVIDENCE_KEYS


def test_the_model_route(server):
    report = server.model()
    assert_holds(report, {"name": "back", "version": "2", "problems": [], "limits": LIMITS})
    assert report.keys() >= {"training", "precision"}
    assert "tickets" in report["tasks"]
    assert {it["model"]["version"] for it in report["replicas"]} == {"2"}


@pytest.mark.parametrize("route", ["/", "/docs", "/healthz"])
def test_a_route_that_needs_no_key(server, route):
    assert httpx.get(server.url + route, timeout=120, trust_env=False).status_code == 200


def test_errors(server):
    def raw(content, **headers):
        headers = {"Content-Type": "application/json", **headers}
        return server.client.post("/v1/zero-shot", content=content, headers=headers)

    blank = server.post("/v1/episodic", texts=TEXTS, examples=[{"text": "a", "label": " "}])
    refusals = [
        (400, "malformed_json", raw("{")),
        (415, "not_json", raw("{}", **{"Content-Type": "text/plain"})),
        (401, "unauthorized", raw("{}", Authorization="Bearer another")),
        (404, "not_found", server.client.get("/v1/nothing")),
        (405, "method_not_allowed", server.client.get("/v1/episodic")),
        (413, "body_too_large", raw(" " * (LIMITS["body_bytes"] + 1))),
        (422, "invalid_request", blank),
        (422, "limit_exceeded", server.post("/v1/zero-shot", texts=TEXTS * 3, labels=LABELS)),
    ]
    for status, code, response in refusals:
        assert (response.status_code, response.json()["error"]["code"]) == (status, code)
        assert response.json()["error"]["message"]
    assert blank.json()["error"]["message"].startswith("examples[0].label")


def test_the_hugging_face_client(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)  # Offline, it refuses loopback too.
    client = InferenceClient(model=f"{server.url}/hf/zero-shot-classification", token=KEY)
    answer = client.zero_shot_classification(
        TEXTS[0], LABELS, multi_label=True, hypothesis_template="about {}"
    )
    labels = [{"name": name, "description": f"about {name}"} for name in LABELS]
    (ours,) = server.predictions("/v1/zero-shot", texts=TEXTS[:1], labels=labels, multi_label=True)
    assert {it.label: it.score for it in answer} == pytest.approx(ours["scores"], abs=1e-4)


def test_the_cohere_client(server):
    client = cohere.Client(KEY, base_url=f"{server.url}/cohere")
    examples = [cohere.ClassifyExample(**example) for example in EXAMPLES]
    native = server.predictions("/v1/episodic", texts=TEXTS, examples=EXAMPLES)
    for classes in ({"examples": examples}, {"model": "tickets"}):
        found = client.classify(inputs=TEXTS, **classes).classifications
        for ours, own, saved in zip(found, native, ANSWERS["examples"]["predictions"], strict=True):
            assert ours.predictions == saved["labels"]
            scores = {label: it.confidence for label, it in ours.labels.items()}
            assert scores == pytest.approx(own["scores"], abs=1e-4)
    for truncate in ("NONE", "START"):
        with pytest.raises(cohere.UnprocessableEntityError):
            client.classify(inputs=["the " * 5000], model="tickets", truncate=truncate)


def test_the_clients_routes_name_the_version(server):
    parameters = {"candidate_labels": LABELS}
    responses = [
        server.post("/cohere/v1/classify", inputs=TEXTS, model="tickets"),
        server.post("/hf/zero-shot-classification", inputs=TEXTS[0], parameters=parameters),
    ]
    assert [response.headers["X-Model-Version"] for response in responses] == ["2", "2"]


def test_the_metrics(server):
    request = {"texts": TEXTS, "labels": ["music", "travel"], "abstain_threshold": 1}
    for _ in range(2):
        server.predictions("/v1/zero-shot", **request, abstain=True)
    url = stack.wait_until(lambda: re.search(r"http://\S+/metrics", server.output.read_text()))[0]
    token = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    series = [
        *("ray_serve_num_http_requests_total", "ray_serve_http_request_latency_ms"),
        "ray_backmodel_model",
        *("ray_backmodel_texts_total", "ray_backmodel_abstentions_total"),
        *("ray_backmodel_cache_hits_total", "ray_backmodel_cache_misses_total"),
    ]

    def scrape():
        page = httpx.get(url, headers=token, timeout=120, trust_env=False).raise_for_status().text
        return all(name in page for name in series) and page

    page = stack.wait_until(scrape, interval=0.5)
    assert re.search(r'^ray_backmodel_model\{.*model="back".*version="2".*\} 1', page, re.M)
