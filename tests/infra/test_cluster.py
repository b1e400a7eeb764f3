"""The manifests' arrangement, with real stores and a real Ray in place of Kubernetes."""

import os
import re
import subprocess

import httpx
import pytest
import yaml

from backmodel import Classifier
from backmodel.data import load_corpus
from backmodel.registry import Registry
from backmodel.tasks.store import TaskStore
from infra.services import answers
from tests import stack
from tests.infra.stores import BUCKET, postgresql, seaweedfs
from tests.infra.test_deployment import RAY, containers
from tests.serving.server import register, steady_load

pytestmark = pytest.mark.slow


def test_a_sweep_with_its_files_on_s3_and_its_runs_and_a_task_in_postgresql(
    tmp_path, corpus_file, tiny_settings, monkeypatch
):
    with postgresql() as (database, password), seaweedfs(tmp_path / "s3") as (s3, keys):
        s3.upload_file(str(corpus_file), BUCKET, "data/topics.csv")
        # The task comes first, so MLflow starts on a database that has other tables.
        monkeypatch.setenv("PGPASSWORD", password["PGPASSWORD"])
        TaskStore(database).put("t", load_corpus(corpus_file).examples()[:80])
        artifacts = [f"--artifacts-destination=s3://{BUCKET}/mlflow"]
        with stack.mlflow_server(
            tmp_path / "mlflow", store_uri=database, flags=artifacts, **password, **keys
        ) as url:
            nodes = {
                "MLFLOW_TRACKING_URI": url,
                "BACKMODEL_STORAGE": f"s3://{BUCKET}/sweeps",
                "BACKMODEL_TASKS_URI": database,
                **password,
                **keys,
            }
            # As in the RayJob, the head runs the driver and another node runs the trials.
            with stack.ray_head(tmp_path / "home", cpus=0, cwd=tmp_path, **nodes) as head:
                head.add_node(cpus=2, **nodes)
                for flags in (
                    ["--trials=3", f"--data=s3://{BUCKET}/data/topics.csv"],
                    ["--trials=1", "--data=task:t", "--no-promote"],
                ):
                    job = head.job(
                        *("submit", "--working-dir=.", "--", "sweeps/gamma_lambda.py", *flags),
                        *(f"--set={key}={value}" for key, value in tiny_settings.items()),
                    )
                    assert job.returncode == 0, job.stdout

            # Another machine, with no keys to the bucket, gets the champion through MLflow.
            registry = Registry(tmp_path / "elsewhere", url)
            runs = registry.client.search_runs([registry.experiment("backmodel")])
            assert [run.info.status for run in runs] == ["FINISHED"] * ((1 + 3) + (1 + 1))
            assert "task:t@1" in {run.data.tags.get("data") for run in runs}
            champion = Classifier.load(home=registry.home, tracking_uri=url)
            assert champion.classify(["refund"], labels=["music", "refund"])[0].label == "refund"

        stored = [item["Key"] for item in s3.list_objects_v2(Bucket=BUCKET)["Contents"]]
    weights = {key.partition("/")[0] for key in stored if key.endswith(".safetensors")}
    assert weights == {"mlflow", "sweeps"}
    assert list(tmp_path.glob("home/**/*.safetensors")) == []


@stack.only_on_loopback
def test_the_rayservice_outlasts_a_late_mlflow_and_a_mistyped_update(tmp_path, checkpoint):
    mlflow_port, config = stack.free_port(), tmp_path / "serve.yaml"
    url = f"http://127.0.0.1:{mlflow_port}"
    settings = RAY["RayService"]["spec"]["serveConfigV2"]
    settings = settings.replace("min_replicas: 2", "min_replicas: 1")
    port = yaml.safe_load(settings)["http_options"]["port"]
    pod = {v["name"]: v.get("value", "secret") for v in containers(RAY["RayService"])[0]["env"]}
    pod["RAY_CLUSTER_NAME"] = "backmodel-api"  # KubeRay adds it.

    def deploy(model):
        """KubeRay, too, sends the config to the dashboard."""
        config.write_text(settings.replace("back@champion", model))
        command = [stack.BIN / "serve", "deploy", f"--address={head.jobs_url}", config]
        subprocess.run(command, check=True)

    def status():
        token = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
        found = httpx.get(f"{head.jobs_url}/api/serve/applications/", headers=token, timeout=60)
        return found.json()["applications"]["backmodel"]["status"]

    def waiting_for(words):
        logs = head.node.folder.glob("session_latest/logs/serve/replica_*zero-shot*")
        return any(re.search(f"Waiting for the model.*{words}", it.read_text()) for it in logs)

    def ask(key="secret"):
        body = {"texts": ["refund"], "labels": ["music", "refund"]}
        headers = {"Authorization": f"Bearer {key}"}
        address = f"http://127.0.0.1:{port}/v1/zero-shot"
        return httpx.post(address, json=body, headers=headers, timeout=120)

    with stack.ray_head(tmp_path / "home", cpus=4, MLFLOW_TRACKING_URI=url, **pod) as head:
        deploy("back@champion")
        stack.wait_until(lambda: waiting_for(mlflow_port), seconds=600, interval=1)
        assert status() == "DEPLOYING"
        with stack.mlflow_server(tmp_path / "mlflow", port=mlflow_port):
            registry = Registry(tmp_path / "elsewhere", url)
            registry.promote("back", register(registry, checkpoint))
            stack.wait_until(lambda: status() == "RUNNING" and answers(port, "/healthz"), 600, 1)
            processes = stack.descendants(head.node.service.process.pid)
            assert "haproxy" in {it.name() for it in stack.alive(processes)}
            assert ask("wrong").status_code == 401
            assert ask().json()["predictions"][0]["label"] == "refund"

            with steady_load(ask, clients=1, pause=0.5) as responses:
                deploy("bakc@champion")
                stack.wait_until(lambda: waiting_for("bakc"), seconds=600, interval=1)
                so_far = len(responses)
                stack.wait_until(lambda: len(responses) > so_far + 20)
                assert status() == "DEPLOYING"
                deploy("back/1")
                stack.wait_until(lambda: status() == "RUNNING", seconds=600, interval=1)
            assert {response.status_code for response in responses} == {200}
