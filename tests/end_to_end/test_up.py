"""The whole path as a newcomer walks it: `up`, the printed curl, a job, Ctrl-C, and `up` again."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from backmodel.config import EvalSpec
from backmodel.data import load_corpus
from backmodel.data.splits import split_classes
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.episodic import draw_episodes, evaluate
from backmodel.model import checkpoint
from backmodel.registry import Registry
from infra.embedded import PRIVATE
from infra.services import LOOPBACK
from tests import stack

SPEC = {"episodes": 5}


@dataclass
class Up:
    process: subprocess.Popen
    log: Path
    model: str
    mlflow: str

    def printed(self, pattern):
        output = self.log.read_text()
        assert self.process.poll() is None, output
        return re.search(pattern, output, re.MULTILINE)

    def curl(self):
        """Paste the command that it printed."""
        return json.loads(subprocess.check_output(self.printed("^curl .+")[0], shell=True))

    def submit(self, *flags):
        """Follow its hint for sending a sweep, with `flags` added."""
        jobs_url = self.printed(r"export RAY_API_SERVER_ADDRESS=(\S+)")[1]
        script = self.printed(r"ray job submit (\S+)$")[1]
        assert script == "sweeps/gamma_lambda.py"
        job = stack.ray_job(jobs_url, "submit", *(["--", script, *flags] if flags else [script]))
        assert job.returncode == 0, job.stdout


@contextmanager
def up(home, *flags):
    """Run `backmodel up` until it serves. On leaving, press Ctrl-C and see that all is gone."""
    ports = {flag: stack.free_port() for flag in ("--port", "--mlflow-port", "--dashboard-port")}
    command = [stack.BIN / "backmodel", "up", *flags, *(f"{f}={p}" for f, p in ports.items())]
    # Staying on loopback is up to the command, not to the tests' environment.
    variables = {k: v for k, v in stack.environment(home).items() if k not in PRIVATE}
    log = home.with_suffix(".log")
    with log.open("w") as output:
        process = subprocess.Popen(
            command, env=variables, cwd=stack.ROOT, stdout=output, stderr=output, process_group=0
        )
    try:
        model, mlflow, _ = (f"http://{LOOPBACK}:{port}" for port in ports.values())
        running = Up(process, log, model, mlflow)
        stack.wait_until(lambda: running.printed("^curl "), seconds=900)
        yield running

        assert stack.beyond_loopback([process.pid]) == set()
        family = stack.descendants(process.pid)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(timeout=180) == 0
        assert stack.alive(family) == []
        assert "Traceback" not in log.read_text()
    finally:
        process.kill()
        print(log.read_text())


def score_of(folder, corpus_file):
    model, corpus = checkpoint.load(folder), load_corpus([corpus_file])
    dataset = Dataset.build(corpus, model.tokenizer)
    return evaluate(model, dataset, split_classes(corpus).val, EvalSpec.of(SPEC)).score


def score_over_http(url, corpus_file):
    """Score the sweep's validation episodes through the server's two routes."""
    corpus = load_corpus([corpus_file])
    spec = draw_episodes(corpus, split_classes(corpus).val, EvalSpec.of(SPEC))
    with httpx.Client(base_url=url, timeout=120) as client:
        return np.mean(
            [accuracy(client, corpus, episode, c) for c, drawn in spec.items() for episode in drawn]
        )


def accuracy(client, corpus, episode, condition):
    request = {"texts": [corpus.texts[row].text for row in episode.query_rows]}
    if condition.shots:
        rows = [row for rows in episode.support for row in rows]
        examples = [{"text": corpus.texts[row].text, "label": corpus.labels[row]} for row in rows]
        request |= {"examples": examples, "use_names": condition.use_names}
    else:
        request |= {"labels": episode.classes}
    response = client.post("/v1/episodic" if condition.shots else "/v1/zero-shot", json=request)
    answers = zip(
        response.raise_for_status().json()["predictions"], episode.query_rows, strict=True
    )
    return np.mean([answer["label"] == corpus.labels[row] for answer, row in answers])


def runs_in(mlflow_url):
    search = f"{mlflow_url}/api/2.0/mlflow/runs/search"
    return httpx.post(search, json={"experiment_ids": ["1"]}, timeout=120).json()["runs"]


def assert_a_first_visit_shows_the_trials(url):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(url, timeout=120_000)
        page.locator(".ag-row").get_by_text(re.compile(r"^topics-\w+")).first.wait_for(
            timeout=120_000
        )


@pytest.mark.ray
def test_the_whole_path_on_a_tiny_model(tmp_path, corpus_file, tiny_settings):
    home, config = tmp_path / "home", tmp_path / "sweep.toml"
    config.write_text("[exam]\n" + "".join(f"{key} = {value}\n" for key, value in SPEC.items()))
    sweep = [f"--data={corpus_file}", f"--config={config}"]
    sweep += [f"--set={key}={value}" for key, value in tiny_settings.items()]
    registry = Registry(home)

    with up(home, *sweep, "--trials=2") as first:
        assert first.curl()["model"]["name"] == "base"
        stack.wait_until(lambda: first.printed("^Report: "), seconds=900)
        stack.wait_until(lambda: first.curl()["model"] == {"name": "back", "version": "1"})
        assert len(runs_in(first.mlflow)) == 1 + 2

        if shutil.which("chromium"):
            assert_a_first_visit_shows_the_trials(first.printed(r"MLflow +(\S+)")[1])

        champion, served = registry.champion("back"), score_over_http(first.model, corpus_file)
        assert 0.3 < served < 1  # Neither chance nor perfection, which any model would match.
        assert served == pytest.approx(score_of(registry.fetch(champion), corpus_file), abs=1e-9)
        # The trial was validated before it had a calibration of its own.
        assert served == pytest.approx(float(champion.tags["validation_score"]), abs=0.02)

        first.submit(*sweep, "--trials=1", "--run=submitted", "--no-promote")
        assert registry.resolve("models:/back/2").tags["sweep"] == "submitted"

    with up(home) as second:
        assert second.curl()["model"]["version"] == "1"
        assert len(runs_in(second.mlflow)) == (1 + 2) + (1 + 1)


@pytest.mark.slow
def test_the_whole_path_on_the_bundled_example_with_no_flags(tmp_path):
    with up(tmp_path / "home") as running:
        assert running.curl()["predictions"][0]["label"] == "billing"
        report = httpx.get(f"{running.model}/v1/tasks/example/report", timeout=120).json()
        assert report["task"] == {"name": "example", "revision": 1}
        stack.wait_until(lambda: running.printed("^Use task-example version 1"), seconds=1800)
        asked = {
            "url": f"{running.model}/v1/episodic",
            "json": {"task": "example", "texts": ["hi"]},
        }
        stack.wait_until(
            lambda: httpx.post(**asked, timeout=120).json()["model"]["name"] == "task-example"
        )
        assert running.curl()["model"]["name"] == "base"
