"""A registered model, through MLflow's own loader, evaluator and server."""

import json
import os
import subprocess
import sys
import time
from importlib.metadata import PackageNotFoundError, distribution, packages_distributions
from pathlib import Path

import httpx
import mlflow
import pandas as pd
import psutil
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from backmodel import BackmodelError, Classifier
from backmodel.registry import Registry
from infra.services import free_port

TEXTS = ["my shipping is late", "refund the billing"]
PAIRS = [("I was billing", "billing"), ("shipping of it", "shipping")]
EXAMPLES = [{"text": text, "label": label} for text, label in PAIRS]
PARAMS = {"example_texts": [it[0] for it in PAIRS], "example_labels": [it[1] for it in PAIRS]}
TABLE = pd.DataFrame({"text": TEXTS, "truth": ["shipping", "billing"]})
REQUESTS = [
    {"examples": EXAMPLES},
    {"examples": PAIRS, "top_k": 1, "use_names": False},
    {"labels": ["billing", {"name": "post", "description": "shipping"}], "min_score": None},
    {"examples": EXAMPLES, "labels": ["music"], "multi_label": True, "threshold": 0.1},
    {"labels": ["billing", "shipping"], "explain": True},
]


@pytest.fixture(scope="module")
def registry(tmp_path_factory, checkpoint):
    registry = Registry(tmp_path_factory.mktemp("pyfunc"))
    run = registry.client.create_run(registry.experiment("tests"))
    registry.register(checkpoint, "back", run.info.run_id)
    return registry


@pytest.fixture(scope="module")
def folder(registry):
    return registry.fetch(registry.resolve("models:/back/1")).parents[1]


@pytest.fixture(scope="module")
def model(folder):
    return mlflow.pyfunc.load_model(str(folder))


@pytest.fixture(scope="module")
def expected(checkpoint):
    classify = Classifier.load(checkpoint).classify
    return lambda **request: [it.as_dict() for it in classify(TEXTS, **request)]


@pytest.mark.parametrize("request_", REQUESTS)
def test_a_dict_gives_the_classifiers_predictions(model, expected, request_):
    assert model.predict({"texts": TEXTS, **request_}) == expected(**request_)


def test_a_table_gives_labels_and_takes_params(model, expected):
    assert model.predict(TABLE, PARAMS).tolist() == ["shipping", "billing"]
    assert model.predict(TABLE, {**PARAMS, "min_score": 1.0}).tolist() == [None, None]
    assert model.predict(TABLE, {**PARAMS, "top_k": 1}) == expected(examples=PAIRS, top_k=1)
    assert model.predict({"texts": TEXTS}, PARAMS) == expected(examples=PAIRS)


def test_the_input_example_gets_the_training_classes(model):
    with pytest.warns(UserWarning, match="names alone"):
        found = model.predict(model.input_example)
    training = model.unwrap_python_model().classifier.describe()["training"]
    assert len(found) == 2
    assert set(found) <= set(training["training_classes"])


@pytest.mark.parametrize(
    ("given", "params", "problem"),
    [
        (pd.DataFrame({"message": TEXTS}), PARAMS, "column called text"),
        (TABLE, {"example_texts": TEXTS}, "as many example_labels"),
        ({"texts": TEXTS, "examples": PAIRS, "top_k": 0}, {}, "top_k"),
    ],
)
def test_bad_input(model, given, params, problem):
    with pytest.raises(BackmodelError, match=problem):
        model.predict(given, params)


def test_mlflows_evaluation(registry, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", registry.tracking_uri)
    with mlflow.start_run(experiment_id=registry.experiment("tests")):
        result = mlflow.models.evaluate(
            "models:/back/1",
            TABLE,
            targets="truth",
            model_type="classifier",
            model_config={"examples": PAIRS},
            evaluator_config={"pos_label": "billing"},
        )
    assert result.metrics["accuracy_score"] == 1


@pytest.fixture(scope="module")
def invoke(registry):
    port, scripts = free_port(), Path(sys.executable).parent
    flags = ["-m", "models:/back/1", "--env-manager=local", "--host=127.0.0.1", f"--port={port}"]
    variables = {
        "MLFLOW_TRACKING_URI": registry.tracking_uri,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}",
    }
    command = [scripts / "mlflow", "models", "serve", *flags]
    server = psutil.Popen(command, env=os.environ | variables)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http:
            for _ in range(600):
                assert server.poll() is None
                try:
                    http.get("/ping")
                    break
                except httpx.ConnectError:
                    time.sleep(0.3)
            yield lambda **keywords: http.post("/invocations", **keywords).json()
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()
        server.wait()


@pytest.mark.parametrize("request_", REQUESTS)
def test_mlflows_server_takes_a_dict(invoke, expected, request_):
    answer = invoke(json={"inputs": {"texts": TEXTS, **request_}})
    assert answer == {"predictions": expected(**request_)}


def test_mlflows_server_takes_tables(invoke, folder):
    for table in (
        {"dataframe_split": TABLE.to_dict("split")},
        {"dataframe_records": TABLE.to_dict("records")},
        {"instances": [{"text": text} for text in TEXTS]},
        {"inputs": {"text": TEXTS}},
    ):
        assert invoke(json={**table, "params": PARAMS}) == {"predictions": ["shipping", "billing"]}
    example = json.loads((folder / "serving_input_example.json").read_text())
    assert len(invoke(json=example)["predictions"]) == 2
    refusal = invoke(json={"inputs": {"texts": TEXTS, "examples": PAIRS, "top_k": 0}})
    assert "top_k: input should be greater" in refusal["message"]


def installed_with(requirements):
    """The distributions that installing these brings."""
    found, waiting = set(), [(Requirement(it), "") for it in requirements]
    while waiting:
        wanted, extra = waiting.pop()
        if wanted.marker and not wanted.marker.evaluate({"extra": extra}):
            continue
        for key in {(canonicalize_name(wanted.name), it) for it in ("", *wanted.extras)} - found:
            found.add(key)
            try:
                waiting += [(Requirement(it), key[1]) for it in distribution(key[0]).requires or ()]
            except PackageNotFoundError:  # such as CUDA's libraries, beside torch's CPU build
                continue
    return {name for name, _ in found}


def test_the_requirements_are_all_that_it_needs(folder, tmp_path):
    """Every other installed package, and this one, is hidden from the process that predicts."""
    requirements = (folder / "requirements.txt").read_text().split()
    assert not any(word in line for line in requirements for word in ("backmodel", "+"))
    allowed = installed_with(requirements)
    hidden = [
        module
        for module, owners in packages_distributions().items()
        if allowed.isdisjoint(map(canonicalize_name, owners)) and module != "backmodel"
    ]
    script = f"""
import sys
sys.path.append({str(Path(mlflow.__file__).parents[1])!r})
sys.modules.update(dict.fromkeys(set({hidden}) - sys.stdlib_module_names))
import mlflow.pyfunc, pandas
model = mlflow.pyfunc.load_model({str(folder)!r})
print(model.predict(pandas.DataFrame({{"text": {TEXTS}}}), {PARAMS | {"clean": True}}).tolist())
import backmodel.model.backbones, backmodel.model.graph, onnxruntime
from transformers import AutoModel, BertModel
print(backmodel.__file__)
"""
    run = subprocess.run(
        [sys.executable, "-S", "-P", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": "", "ORT_DISABLE_TELEMETRY": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    labels, source = run.stdout.splitlines()
    assert labels == "['shipping', 'billing']"
    assert Path(source).is_relative_to(folder)
