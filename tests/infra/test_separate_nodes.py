"""A head and two workers that share no disk and no address: only MLflow, PostgreSQL and S3."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import httpx
import pytest

from backmodel.data.io.location import Location
from infra.services import LOOPBACK
from sweeps.state.ledger import Ledger
from tests import stack
from tests.infra.hosts import GATEWAY, hosts
from tests.infra.stores import BUCKET, postgresql, seaweedfs
from tests.infra.test_deployment import RAY, containers
from tests.serving.server import EXAMPLES, TEXTS, replicas, steady_load
from tests.sweeps.user import midway

pytestmark = [
    pytest.mark.slow,
    stack.only_on_loopback,
    pytest.mark.skipif(os.geteuid() != 0, reason="needs the right to make namespaces"),
]

# Ray's defaults take over a minute to give up on a node that has gone silent.
IMPATIENT = {"RAY_health_check_timeout_ms": "5000", "RAY_health_check_period_ms": "1000"}


def test_a_sweep_outlives_a_worker_and_its_champion_is_served_from_two(
    tmp_path, corpus_file, tiny_settings, monkeypatch
):
    with ExitStack() as running:
        enter = running.enter_context
        head, *workers = enter(hosts(["head", "worker1", "worker2"], tmp_path))
        database, password = enter(postgresql(everywhere=True))
        s3, keys = enter(seaweedfs(tmp_path / "s3", everywhere=True))
        flags = [f"--artifacts-destination=s3://{BUCKET}/mlflow", "--host=0.0.0.0"]
        flags += [f"--allowed-hosts={GATEWAY}:*,{LOOPBACK}:*"]
        server = stack.mlflow_server(tmp_path, store_uri=database, flags=flags, **password, **keys)
        stores = {"MLFLOW_TRACKING_URI": enter(server), "BACKMODEL_TASKS_URI": database, **keys}
        pod = {v["name"]: v.get("value", "secret") for v in containers(RAY["RayService"])[0]["env"]}
        variables = {name: value.replace(LOOPBACK, GATEWAY) for name, value in stores.items()}
        variables |= pod | password | IMPATIENT

        def join(host):
            return enter(host.ray(f"--address={head.ip}:6379", "--num-cpus=2", **variables))

        enter(head.ray("--head", "--num-cpus=0", "--dashboard-host=0.0.0.0", **variables))
        jobs_url = f"http://{head.ip}:8265"
        stack.wait_until(lambda: stack.ray_job(jobs_url, "list").returncode == 0, 400, 2)
        nodes = list(map(join, workers))

        # Only the head has the encoder.
        shutil.copy(tiny_settings["encoder"], head.tmp / "vectors.txt")
        s3.upload_file(str(corpus_file), BUCKET, "topics.csv")
        settings = {
            "encoder": "/tmp/vectors.txt",
            "steps": 400,
            "validate_every": 50,
            "patience": 0,
        }
        submitted = stack.ray_job(
            *(jobs_url, "submit", "--no-wait", "--submission-id=sweep", "--working-dir=.", "--"),
            *("sweeps/gamma_lambda.py", f"--data=s3://{BUCKET}/topics.csv", "--run=run"),
            *(f"--storage=s3://{BUCKET}/sweeps", "--trials=1", "--wait-minutes=10"),
            *(f"--set={name}={value}" for name, value in (tiny_settings | settings).items()),
        )
        assert submitted.returncode == 0, submitted.stdout
        for name, value in keys.items():
            monkeypatch.setenv(name, value)
        folder = Location.at(
            f"s3://{BUCKET}/sweeps/run?endpoint_override={keys['AWS_ENDPOINT_URL']}"
        )

        def trial_midway():
            ledger = Ledger.read(folder)
            return ledger and next(filter(midway(), ledger.trials.values()), None)

        pid = stack.wait_until(trial_midway, 600).attempts[0].pid
        owners = [pid in {it.pid for it in stack.descendants(node.process.pid)} for node in nodes]
        cut, node = workers[owners.index(True)], nodes[owners.index(True)]
        cut.plug(False)
        logs = stack.ray_job(jobs_url, "logs", "--follow", "sweep", timeout=900).stdout
        assert "version 1 is the champion" in logs
        first, *_, last = Ledger.read(folder).trials[0].attempts
        assert (first.node != last.node, last.from_step > 0) == (True, True)

        stack.kill_service(node)
        cut.plug(True)
        nodes[owners.index(True)] = join(cut)
        config = tmp_path / "serve.yaml"
        config.write_text(RAY["RayService"]["spec"]["serveConfigV2"])
        subprocess.run([stack.BIN / "serve", "deploy", f"--address={jobs_url}", config], check=True)
        _assert_edits_reach_every_node(enter, workers)
        assert sum(len(replicas(it.process.pid)) for it in nodes) == 2
        assert all(replicas(it.process.pid) for it in nodes)


def _assert_edits_reach_every_node(enter, workers):
    keywords = {"headers": {"Authorization": "Bearer secret"}, "timeout": 120, "trust_env": False}
    clients = [enter(httpx.Client(base_url=f"http://{it.ip}:8000", **keywords)) for it in workers]

    def has_every_replica(client):
        try:
            return len(client.get("/v1/model").raise_for_status().json()["replicas"]) == 4
        except httpx.HTTPError:
            return False

    def ask(client):
        return client.post("/v1/episodic", json={"task": "t", "texts": TEXTS[:1]})

    stack.wait_until(lambda: all(map(has_every_replica, clients)), 900, 2)
    clients[0].put("/v1/tasks/t", json={"examples": EXAMPLES}).raise_for_status()
    with steady_load(lambda: ask(clients[1]), clients=2, pause=0.2) as responses:
        for revision in range(2, 8):
            label = f"label {revision}"
            edit = {"add": [{"text": TEXTS[0], "label": label}]}
            clients[revision % 2].post("/v1/tasks/t/edits", json=edit).raise_for_status()
            for answer in [ask(client).json() for client in clients * 2]:
                assert answer["task"]["revision"] == revision
                assert answer["predictions"][0]["label"] == label
    assert {response.status_code for response in responses} == {200}
