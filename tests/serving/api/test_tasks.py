"""The task routes, on a real server."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from backmodel.tasks.edits import Edit
from backmodel.tasks.store import TaskStore
from tests import stack
from tests.serving.server import EXAMPLES, TEXTS, assert_same, refusal, steady_load

CANT = "Can\N{RIGHT SINGLE QUOTATION MARK}t log in"
ROUTES = [
    *[("GET", f"/v1/tasks{it}") for it in ("", "/t", "/t/examples", "/t/history", "/t/report")],
    *[("POST", f"/v1/tasks/Rückfragen/{it}") for it in ("edits", "rollback", "review")],
    ("GET", "/v1/tasks/t/comparison"),
    *[("PUT", "/v1/tasks/Rückfragen"), ("DELETE", "/v1/tasks/Rückfragen")],
]


@pytest.fixture
def call(server):
    """Call a route under /v1/tasks/Rückfragen, which must succeed. That task is at revision 1."""

    def call(route="", method=None, params=None, **body):
        method = method or ("POST" if body else "GET")
        sent = body if method in ("POST", "PUT") else None
        response = server.admin.request(
            method, f"/v1/tasks/Rückfragen{route}", json=sent, params=params
        )
        assert response.status_code == 200, response.text
        return response.json()

    assert call(method="PUT", examples=EXAMPLES)["revision"] == 1
    yield call
    call(method="DELETE")
    refusal(server.admin.get("/v1/tasks/Rückfragen"), 404, "not_found")


def ask(server, task="Rückfragen", texts=TEXTS, **more):
    return server.post("/v1/episodic", texts=texts, task=task, **more).raise_for_status().json()


def test_correct_read_and_roll_back(server, call, classifier):
    first = ask(server)
    assert first["task"] == {"name": "Rückfragen", "revision": 1}
    assert_same(first["predictions"], classifier.classify(TEXTS, EXAMPLES))

    added = {"text": TEXTS[0], "label": CANT}
    labels = [{"name": "billing ", "description": "Money"}, "login"]
    edited = call("/edits", add=[added], labels=labels, note="Why", if_revision=1)
    assert (edited["name"], edited["revision"], edited["changes"]["added"]) == ("Rückfragen", 2, 1)
    answer = ask(server)
    assert (answer["task"]["revision"], answer["predictions"][0]["label"]) == (2, CANT)
    assert ask(server, "Rückfragen@1") == first

    call("/edits", labels=["billing", {"name": "login", "catch_all": True}])
    _, billing, login, _ = call()["labels"]
    assert (billing["examples"], billing["description"], login["catch_all"]) == (2, "Money", True)
    assert call("/examples", params={"label": f" {CANT}"})["examples"] == [added]
    page = call("@1/examples", params={"word": "BILLING", "offset": 1, "limit": 1})
    assert (page["total"], page["examples"]) == (2, EXAMPLES[1:2])

    assert call("/rollback", revision=1)["revision"] == 4
    assert_same(ask(server)["predictions"], classifier.classify(TEXTS, EXAMPLES))
    assert [it["note"] for it in call("/history")["revisions"]] == [None, None, "Why", None]


def test_the_next_request_sees_each_edit_and_none_fails_meanwhile(server, call, home):
    with steady_load(
        lambda: server.post("/v1/episodic", texts=TEXTS, task="Rückfragen")
    ) as responses:
        for number in range(8):
            revision = call("/edits", add=[{"text": TEXTS[0], "label": f"l{number}"}])["revision"]
            answer = ask(server)
            assert answer["task"]["revision"] == revision
            assert answer["predictions"][0]["label"] == f"l{number}"
        TaskStore(home=home).edit("Rückfragen", Edit(rename={"l7": "from a command"}))
        assert ask(server)["predictions"][0]["label"] == "from a command"
    assert {response.status_code for response in responses} == {200}


def test_writers_at_once_lose_nothing(call):
    def add(number):
        return call("/edits", add=[{"text": f"text {number}", "label": "billing"}])["revision"]

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(add, range(24))) == list(range(2, 26))
    assert call()["examples"] == 27


def test_conflicts_and_retries(server, call):
    edit = {"rename": {"billing": "shipping", "shipping": "billing"}, "if_revision": 1}
    for _ in range(2):
        response = server.admin.post(
            "/v1/tasks/Rückfragen/edits", json=edit, headers={"Idempotency-Key": "1"}
        )
        assert response.json()["revision"] == 2
    assert "revision 2" in refusal(
        server.admin.post("/v1/tasks/Rückfragen/edits", json=edit), 409, "conflict"
    )
    put = server.admin.put("/v1/tasks/Rückfragen", json={"labels": ["a"]})
    assert "`if_revision`" in refusal(put, 409, "conflict")
    assert call(method="PUT", labels=["a"], if_revision=2)["changes"]["removed"] == 3


def test_edits_reach_tests_unlabelled_texts_settings_and_tags(server, call):
    tests = [{"text": "a fee", "label": "billing"}, {"text": "a joke", "label": None}]
    parts = {"add_tests": tests, "add_unlabelled": ["one", "two"], "settings": {"top_k": 1}}
    assert call("/edits", **parts, tags={"prod": 1}, note="Live")["changes"]["added_tests"] == 2
    taught = {"text": "one", "label": "billing"}
    call("/edits", add=[taught], teacher="chat:x")
    expected = {"tests": 2, "unlabelled": 1, "teachers": {"chat:x": 1}, "tags": {"prod": 1}}
    assert call().items() >= (expected | {"settings": {"top_k": 1}}).items()
    assert (call("@prod")["tests"], ask(server, "Rückfragen@prod")["task"]["revision"]) == (0, 1)
    assert [(it["tag"], it["note"]) for it in call("/history")["tag_moves"]] == [("prod", "Live")]

    def listed(**params):
        return call("/examples", params=params)["examples"]

    assert (listed(kind="tests"), listed(kind="tests", label="")) == (tests, tests[1:])
    assert listed(kind="unlabelled") == [{"text": "two", "label": None}]
    assert listed(teacher="chat:x") == [taught | {"teacher": "chat:x"}]
    assert listed(teacher="") == EXAMPLES

    late = server.admin.post(
        "/v1/tasks/Rückfragen/edits", json={"remove": ["one"], "seen_revision": 2}
    )
    assert "'one' since revision 2" in refusal(late, 409, "conflict")
    call("/edits", remove_teacher="chat:x", remove_unlabelled=["two"], remove_tests=["a fee"])
    call(method="PUT", examples=EXAMPLES, settings={}, if_revision=4)
    assert call().items() >= {"tests": 1, "unlabelled": 1, "teachers": {}, "settings": {}}.items()


def test_rows_can_be_listed_in_a_random_order_that_stays(call):
    def sample():
        found = call("/examples", params={"kind": "unlabelled", "shuffled": True})["examples"]
        return [it["text"] for it in found]

    texts = [f"text {n:02}" for n in range(20)]
    call("/edits", add_unlabelled=texts)
    first = sample()
    assert first != sorted(first) == texts
    call("/edits", remove_unlabelled=first[:1])
    assert sample() == first[1:]


def test_a_draft_is_compared_with_a_tag_on_the_tests(server, call):
    route = "/v1/tasks/Rückfragen/comparison"
    assert "none to compare on" in server.admin.get(route, params={"against": 1}).text
    refusal(server.admin.get(route, params={"against": "prod"}), 404, "not_found")
    tests = [{"text": f"billings billinger {n}", "label": "billing"} for n in range(8)]
    call("/edits", add_tests=tests, labels=["login"], tags={"prod": 2})
    call("/edits", remove_labels=["billing"])
    answer = call("/comparison", params={"against": "prod"})
    found = answer["against"]
    assert (answer["task"]["revision"], found["task"]["revision"]) == (3, 2)
    assert (found["rows"], found["gain"], found["is_worse"]) == (8, -1, True)
    assert [it["text"] for it in found["changed"]] == [it["text"] for it in tests]


def test_some_labels_and_ids(server, call):
    call("/edits", labels=["login"])
    texts = [{"text": TEXTS[0], "id": 7}, {"text": TEXTS[0], "id": "T-1"}, TEXTS[1]]
    predictions = ask(server, texts=texts, labels=["login", "shipping"])["predictions"]
    assert [it.get("id", "none") for it in predictions] == [7, "T-1", "none"]
    assert {label for it in predictions for label in it["scores"]} == {"login", "shipping"}
    assert server.predictions("/v1/zero-shot", texts=texts, labels=["a", "b"])[0]["id"] == 7


def test_the_report_and_the_review_are_pythons(server, call, classifier, corpus):
    examples = [{"text": text.text, "label": label} for text, label in corpus.examples()[:100]]
    call(method="PUT", examples=examples, if_revision=1)
    task, inbox = classifier.prepare(examples), [it.text for it in corpus.texts[100:140]]
    report, review = call("/report"), call("/review", texts=inbox, count=5)
    assert report["task"] == review["task"] == {"name": "Rückfragen", "revision": 2}
    assert report["accuracy"] == pytest.approx(task.report()["accuracy"])
    expected = task.review(inbox, 5)["label_next"]
    assert [it["text"] for it in review["label_next"]] == [it["text"] for it in expected]


def test_unsure_texts_wait_for_review_until_they_are_labelled(server, call):
    ask(server, texts=[EXAMPLES[0]["text"]])
    ask(server, texts=["the weathers"], min_score=1)
    assert [it["text"] for it in call("/review", "POST")["label_next"]] == ["the weathers"]
    call("/edits", add=[{"text": "the weathers", "label": "weather"}])
    assert call("/review", "POST")["texts"] == 0


def test_while_the_store_is_away_a_loaded_task_answers_and_edits_wait(server, call, home):
    ask(server)
    away = (home / "tasks.db").rename(home / "away.db")
    try:
        assert ask(server)["task"]["revision"] == 1
        response = server.admin.post("/v1/tasks/Rückfragen/edits", json={"labels": ["new"]})
        assert "cannot be used" in refusal(response, 503, "unavailable")
        assert server.health() == 200
    finally:
        away.rename(home / "tasks.db")
    assert call("/edits", labels=["new"])["revision"] == ask(server)["task"]["revision"] == 2
    stack.wait_until(lambda: not server.model()["problems"])


def test_a_task_from_a_file_is_read_only(server, call):
    listed = {it["name"]: it for it in server.admin.get("/v1/tasks").json()["tasks"]}
    assert listed["tickets"].items() >= {"revision": None, "labels": 2, "examples": 3}.items()
    assert listed["Rückfragen"] == listed["tickets"] | {"name": "Rückfragen", "revision": 1}
    assert server.admin.get("/v1/tasks/tickets/examples").json()["examples"] == EXAMPLES
    assert server.admin.get("/v1/tasks/tickets/report").json()["task"]["name"] == "tickets"
    for method, route in ("PUT", ""), ("POST", "/edits"), ("DELETE", ""):
        response = server.admin.request(method, f"/v1/tasks/tickets{route}", json={})
        assert "read-only" in refusal(response, 409, "conflict")


@pytest.mark.parametrize(
    ("route", "body", "start"),
    [
        (
            "/v1/tasks/Rückfragen/edits",
            {"add": [{"text": " ", "label": "a"}]},
            "add[0].text: it is blank",
        ),
        ("/v1/tasks/Rückfragen/edits", {"remove": [" "]}, "remove[0]: it is blank"),
        (
            "/v1/tasks/Rückfragen/edits",
            {"rename": {"biling": "a"}},
            "rename: there is no label 'biling'",
        ),
        ("/v1/tasks/Rückfragen/edits", {"delete": ["a"]}, "body: unknown key 'delete'"),
        ("/v1/tasks/Rückfragen/edits", {"rename": {"a": "b", "b": "a"}}, "rename: this edit"),
        ("/v1/episodic", {"texts": TEXTS, "task": "Rückfragen@9"}, "task: there is no such task"),
        (
            "/v1/episodic",
            {"texts": TEXTS, "task": "Rückfragen", "labels": ["a", "b"]},
            "labels: the task",
        ),
    ],
)
def test_bad_requests_name_their_fault(server, call, route, body, start):
    assert refusal(server.admin.post(route, json=body), 422, "invalid_request").startswith(start)


@pytest.mark.parametrize(("method", "route"), ROUTES)
def test_every_route_needs_the_admin_key_and_has_the_body_limit(server, method, route):
    response = server.client.request(method, route, json={})
    assert "BACKMODEL_ADMIN_KEY" in refusal(response, 401, "unauthorized")
    large = server.admin.request(method, route, json={"note": "x" * 2**23})
    refusal(large, 413, "body_too_large")


def test_a_bugs_traceback_is_in_the_log_that_its_answer_names(server, call, home):
    with closing(sqlite3.connect(home / "tasks.db")) as db, db:
        db.execute(
            """UPDATE backmodel_labels SET label = '{"related": [], "my secret": 1}'
            WHERE task = (SELECT id FROM backmodel_tasks WHERE name = 'Rückfragen')"""
        )
    responses = {
        "The server": server.admin.get("/v1/tasks/Rückfragen"),
        "The model": server.post("/v1/episodic", texts=TEXTS, task="Rückfragen"),
    }
    for subject, response in responses.items():
        named = re.search(r"is in (\S+)", refusal(response, 500, "internal_error"))[1]
        log = (home / named).read_text()
        assert "in labels_at" in log.partition(f"{subject} failed with TypeError")[2]
        assert "my secret" not in log
