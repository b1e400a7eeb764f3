"""`backmodel serve`: what Ray adds to the application."""

import json
import os
import re
import subprocess
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from serving.metrics import SERIES
from tests import stack
from tests.serving.server import EXAMPLES, KEY, LABELS, TEXTS, TICKETS, refusal, replicas


def test_the_printed_curl_works(ray_server):
    output = ray_server.output.read_text()
    assert KEY not in output
    command = re.search(r"^curl .*", output, re.MULTILINE)[0]
    assert ray_server.url in command
    environment = stack.environment(ray_server.home, BACKMODEL_API_KEY=KEY, no_proxy="*")
    answer = subprocess.check_output(command, shell=True, env=environment)
    assert json.loads(answer)["predictions"][0]["label"] in LABELS


def test_by_default_one_replica_listens_itself_and_only_on_loopback(ray_server, proxy):
    hosts = {host for host, _ in stack.listeners(stack.descendants(ray_server.process.pid))}
    assert (hosts <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}) == (proxy == "default")
    (replica,) = replicas(ray_server.process.pid)
    address = "127.0.0.1", ray_server.client.base_url.port
    assert (address in stack.listeners([replica])) == (proxy == "default")
    assert [it["application"] for it in ray_server.model()["replicas"]] == ["backmodel"]


def test_users_texts_stay_out_of_the_logs(ray_server):
    private, post = "zq-private-words", ray_server.post
    ray_server.predictions("/v1/zero-shot", texts=[private], labels=[private, "other"])
    refused = post("/v1/zero-shot", texts=[private], labels=[private, "zz"], use_names=False)
    assert private in refusal(refused, 422, "invalid_request")
    post("/v1/zero-shot", texts=private, labels=LABELS)

    (replica,) = replicas(ray_server.process.pid)
    logs = next(it.path for it in replica.open_files() if "/logs/serve/" in it.path)
    files = [ray_server.output, *filter(Path.is_file, Path(logs).parents[1].rglob("*"))]
    contents = b"".join(map(Path.read_bytes, files))
    assert b"/v1/zero-shot" in contents
    assert private.encode() not in contents


def test_prometheus_has_every_series(ray_server):
    examples = [*EXAMPLES, {"text": "the weathers", "label": "réclamation\n返金"}]
    ray_server.admin.put("/v1/tasks/Rückfragen", json={"examples": examples}).raise_for_status()
    for options in ({}, {"min_score": 1}):
        for given in ({"task": "Rückfragen"}, {"examples": EXAMPLES}):
            ray_server.predictions(
                "/v1/episodic", texts=[*TEXTS, "the weathers"], **given, **options
            )
    url = re.search(r"Metrics +(\S+)", ray_server.output.read_text())[1]
    token = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    endings = {"counter": "_total", "gauge": "", "histogram": "_count"}
    wanted = {f"ray_backmodel_{name}{endings[it.kind]}" for name, it in SERIES.items()}
    wanted |= {"ray_serve_num_http_requests_total", "ray_serve_http_request_latency_ms_count"}

    def scrape():
        page = httpx.get(url, headers=token, timeout=60, trust_env=False).raise_for_status()
        families = text_string_to_metric_families(page.text)
        samples = [it for family in families for it in family.samples if it.value]
        return wanted <= {it.name for it in samples} and samples

    tags = {pair for it in stack.wait_until(scrape, interval=1) for pair in it.labels.items()}
    assert tags >= {("model", "back"), ("version", "1"), ("task", "R%C3%BCckfragen")}
    assert ("label", "r%C3%A9clamation%0A%E8%BF%94%E9%87%91") in tags


def test_a_killed_replicas_successor_takes_its_port_and_its_last_good_file(ray_server):
    file = ray_server.home / "tickets.csv"
    file.write_text(TICKETS.replace(f"{EXAMPLES[0]['text']},billing\n", ""))
    (problem,) = stack.wait_until(lambda: ray_server.model()["problems"])
    assert "from 3 examples to 2" in problem
    stack.wait_until(lambda: problem in (ray_server.home / "logs/serve.log").read_text())

    (replica,) = replicas(ray_server.process.pid)
    replica.kill()
    stack.wait_until(lambda: ray_server.health() != 200 or replicas(ray_server.process.pid))
    stack.wait_until(lambda: ray_server.health() == 200)
    report = ray_server.model()
    assert (report["tasks"]["tickets"]["examples"], report["problems"]) == (3, [problem])
    file.write_text(TICKETS)
    stack.wait_until(lambda: not ray_server.model()["problems"])
