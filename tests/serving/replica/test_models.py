"""Loading and following a model."""

import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from backmodel.errors import CheckpointError
from backmodel.model import checkpoint as checkpoints
from backmodel.records import Text
from backmodel.registry import Registry
from serving.replica.watch import Watch
from tests import stack
from tests.serving.server import LABELS, TEXTS, in_process, refusal, register, started


@pytest.fixture
def folder(checkpoint, tmp_path):
    return shutil.copytree(checkpoint, tmp_path / "model")


@pytest.fixture
def service(folder, tmp_path):
    return started(model=str(folder), home=tmp_path)


def test_base_is_served_until_the_first_champion_and_never_after(tmp_path, checkpoint):
    service, registry = started(home=tmp_path), Registry(tmp_path)
    assert service.models.default.id.name == "base"
    registry.promote("back", register(registry, checkpoint))
    service.poll()
    service.poll()
    assert service.models.default.id.name == "back"
    registry.client.delete_registered_model_alias("back", "champion")
    service.poll()
    service.poll()
    assert service.models.default.id.name == "back"
    assert "promote" in service.status().problems[0]


def test_with_no_such_model_the_routes_say_how_to_make_one(tmp_path, checkpoint):
    with in_process(home=tmp_path, model="models:/back/latest") as server:
        asked = server.post("/v1/zero-shot", texts=TEXTS, labels=LABELS)
        for response in (asked, server.client.get("/healthz"), server.client.get("/v1/model")):
            assert "backmodel sweep" in refusal(response, 503, "unavailable")
        register(Registry(tmp_path), checkpoint)
        stack.wait_until(lambda: server.health() == 200)


def test_a_folder_is_followed_like_an_alias(service, folder, other_checkpoint):
    before = service.models.default.id.version
    shutil.copytree(other_checkpoint, folder, dirs_exist_ok=True)
    service.poll()
    assert service.models.default.id.version == before, "it may still be being written"
    service.poll()
    assert service.models.default.id.version == checkpoints.load(other_checkpoint).version != before


def test_the_latest_version_is_followed_like_an_alias(registry, checkpoint):
    service = started(model="models:/back/latest", home=registry.home)
    for _ in range(2):
        version = register(registry, checkpoint)
        service.poll()
        service.poll()
        assert (service.models.default.id.version, service.status().problems) == (version, [])


def test_a_model_that_loads_but_cannot_score_is_not_served(service, folder, tmp_path):
    good, broken = service.models.default, checkpoints.load(folder)
    for parameter in broken.network.parameters():
        parameter.data.fill_(float("nan"))
    checkpoints.save(broken, tmp_path / "broken")
    shutil.copytree(tmp_path / "broken", folder, dirs_exist_ok=True)
    service.poll()
    service.poll()
    assert service.models.default is good
    assert "cannot be loaded" in service.status().problems[0]


def test_a_new_replica_does_not_start_without_a_working_model(folder):
    next(folder.glob("*.safetensors")).write_bytes(b"cut")
    with pytest.raises(CheckpointError):
        started(model=str(folder), home=folder.parent)


def test_serving_base_imports_neither_torch_nor_ray_even_the_first_time(tmp_path):
    script = """
import sys
import serving.api.application
from serving.config import ServerConfig
from serving.metrics import Metrics
from serving.replica.service import Service

service = Service(ServerConfig(model="base"), Metrics(lambda *_: print), {})
service.start()
print(service.status().model.name, sys.modules.keys() & {"torch", "ray"})
"""
    variables = stack.environment(tmp_path, HF_ASSETS_CACHE=str(tmp_path / "compiled"))
    printed = subprocess.check_output([sys.executable, "-c", script], env=variables, text=True)
    assert printed == "base set()\n"


def test_a_failed_load_is_tried_again_later_and_not_at_every_poll(monkeypatch):
    attempts, now = [], [0]

    def adopt(stamp):
        attempts.append(stamp)
        if len(attempts) == 1:
            raise OSError("the download was cut off")

    monkeypatch.setattr("serving.replica.watch.monotonic", lambda: now[0])
    watch = Watch("It", lambda: "new", adopt)
    for _ in range(5):
        watch.poll()
    assert (attempts, "cut off" in watch.problem) == (["new"], True)
    now[0] = 61
    watch.poll()
    assert (attempts, watch.problem) == (["new", "new"], None)


def test_a_text_costs_its_bytes_up_to_those_that_the_model_reads(service):
    model = replace(service.models.default, max_bytes=1000)
    short, wide, read, unread = (
        model.seconds([Text(it)]) for it in ("a" * 9, "한" * 9, "a" * 1000, "a" * 9000)
    )
    assert 0 < short < wide < read == unread
