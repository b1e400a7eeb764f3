"""`serve run infra/serve.yaml` on a cluster with an MLflow server, as things go wrong."""

from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from types import SimpleNamespace

import httpx
import pytest
import yaml

from backmodel.registry import Registry
from serving.haproxy import haproxy_variables
from tests import stack
from tests.serving.server import (
    ADMIN_KEY,
    EXAMPLES,
    LABELS,
    TEXTS,
    register,
    replicas,
    running,
    steady_load,
)


def write_config(path, port, tracking_uri, proxy):
    """The shipped config, with a short time-out and quick scaling."""
    config = yaml.safe_load((stack.ROOT / "infra/serve.yaml").read_text())
    config["http_options"]["port"] = port
    for application in config["applications"]:
        application["args"].update(tracking_uri=tracking_uri, allow_anonymous=proxy == "haproxy")
        application["args"].update(max_replicas=1, limits={"seconds": 15})
    # Status checks count as requests, and two can wait while a replica loads its model.
    scaling = {"max_replicas": 2, "target_ongoing_requests": 3, "upscale_delay_s": 0}
    config["applications"][0]["deployments"] = [
        {"name": "classifier", "autoscaling_config": scaling}
    ]
    path.write_text(yaml.safe_dump(config))
    return path


@contextmanager
def outage(tracking, mlflow):
    tracking.close()
    try:
        yield
    finally:
        tracking.enter_context(mlflow())


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, checkpoint, proxy):
    """It starts before there is a champion. `at_first` is what it answered then."""
    home, port = tmp_path_factory.mktemp("faults"), stack.free_port()
    mlflow = partial(stack.mlflow_server, home, port=stack.free_port())
    keys = {"BACKMODEL_ADMIN_KEY": ADMIN_KEY} if proxy == "haproxy" else {}
    with (
        haproxy_variables() if proxy == "haproxy" else nullcontext({}) as variables,
        ExitStack() as tracking,
        stack.ray_head(home, jobs=False, **variables, **keys) as head,
    ):
        tracking_uri = tracking.enter_context(mlflow())
        config = write_config(home / "serve.yaml", port, tracking_uri, proxy)
        command = [stack.BIN / "serve", "run", "--address", head.address, config]
        with running(command, home, port, **variables, **keys) as server:
            stack.wait_until(lambda: server.health() == 200, seconds=400)
            at_first = server.post("/v1/zero-shot", texts=TEXTS, labels=LABELS)
            registry = Registry(home, tracking_uri)
            registry.promote("back", register(registry, checkpoint))
            stack.wait_until(
                lambda: [it["model"]["name"] for it in server.model()["replicas"]] == ["back"] * 2
            )
            yield SimpleNamespace(
                server=server,
                at_first=at_first,
                outage=partial(outage, tracking, mlflow),
                pid=head.node.service.process.pid,
            )


def zero_shot(cluster, texts=TEXTS):
    return cluster.server.post("/v1/zero-shot", texts=texts, labels=LABELS)


def test_a_server_answers_with_base_until_its_first_champion(cluster):
    assert cluster.at_first.json()["model"]["name"] == "base"
    assert zero_shot(cluster).json()["model"] == {"name": "back", "version": "1"}


def test_two_servers_on_one_machine_share_no_port(cluster, ray_server):
    """Serve lets two proxies bind one port, and each then answers some of the other's requests."""
    ours, theirs = (
        {port for _, port in stack.listeners(stack.descendants(pid))}
        for pid in (cluster.pid, ray_server.process.pid)
    )
    assert cluster.server.client.base_url.port in ours
    assert ray_server.client.base_url.port in theirs
    assert ours & theirs == set()


def test_zero_shot_is_answered_by_replicas_of_its_own(cluster):
    (others,) = replicas(cluster.pid)
    others.suspend()
    try:
        assert [it["label"] for it in zero_shot(cluster).json()["predictions"]] == LABELS
    finally:
        others.resume()


def test_load_adds_a_replica_and_killing_one_fails_only_the_requests_inside_it(cluster):
    def applications():
        return sorted(it["application"] for it in cluster.server.model()["replicas"])

    def send():
        with suppress(httpx.TransportError):
            return cluster.server.post(
                "/v1/episodic", texts=TEXTS * 50, examples=EXAMPLES
            ).is_success

    (first,), clients = replicas(cluster.pid), 7
    with steady_load(send, clients, pause=0, most=20_000) as answered:
        stack.wait_until(lambda: applications() == ["backmodel"] * 2 + ["zero-shot"], interval=1)
        assert all(answered)
        first.kill()
        so_far = len(answered)
        stack.wait_until(lambda: len(answered) > so_far + 50)
    # A client's next request can reach the replica's socket before the kernel has closed it.
    assert len(answered) - sum(map(bool, answered)) <= 2 * clients


def test_an_edit_outlives_the_replica_that_took_it_and_its_retry_is_made_once(cluster):
    client = cluster.server.admin
    swap = {"rename": {"billing": "shipping", "shipping": "billing"}}

    def send():
        with suppress(httpx.TransportError):
            response = client.post("/v1/tasks/t/edits", json=swap, headers={"Idempotency-Key": "1"})
            return response.is_success and response.json()["revision"]

    client.put("/v1/tasks/t", json={"examples": EXAMPLES}).raise_for_status()
    assert send() == 2
    for replica in replicas(cluster.pid):
        replica.kill()
    assert stack.wait_until(send, interval=0.5) == 2
    answer = cluster.server.post("/v1/episodic", texts=TEXTS, task="t", use_names=False).json()
    assert (answer["task"]["revision"], answer["predictions"][0]["label"]) == (2, "shipping")


def test_with_no_key_the_task_routes_are_for_this_machine_alone(cluster, proxy):
    client = cluster.server.client
    assert client.get("/v1/tasks").status_code == (401 if proxy == "haproxy" else 200)
    for headers in ({"Origin": "http://shop.example"}, {"Host": "shop.example"}):
        explained = {"texts": TEXTS, "task": "t", "explain": True}
        assert client.delete("/v1/tasks/t", headers=headers).status_code in (401, 403)
        assert client.post("/v1/episodic", json=explained, headers=headers).status_code in (
            401,
            403,
        )


def test_a_registry_that_is_down_leaves_the_model_serving(cluster):
    def problems():
        return cluster.server.model()["problems"]

    with cluster.outage(), steady_load(lambda: zero_shot(cluster)) as responses:
        assert "cannot be checked" in stack.wait_until(problems, interval=1)[0]
        assert cluster.server.health() == 200
    assert {response.status_code for response in responses} == {200}
    stack.wait_until(lambda: not problems(), interval=1)
