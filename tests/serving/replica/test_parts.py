"""The parts of a replica that need no Ray."""

import shutil

import pytest

from backmodel.errors import CheckpointError
from backmodel.model import checkpoint as checkpoints
from backmodel.records import Label, Text
from serving.config import ServerConfig
from serving.messages import Job, TaskSpec
from serving.refusals import Refusal
from serving.replica.following import Follower
from serving.replica.scoring import classify_batch
from serving.replica.watch import Watch
from serving.replica.workload import Backlog, Pace
from tests.serving.server import LABELS, TEXTS, register


@pytest.fixture
def folder(checkpoint, tmp_path):
    return shutil.copytree(checkpoint, tmp_path / "model")


@pytest.fixture
def follower(folder):
    follower = Follower(ServerConfig(model=str(folder)))
    follower.start()
    return follower


def test_one_bad_job_fails_no_other_in_its_batch(follower):
    task_spec = TaskSpec(labels=tuple(map(Label, LABELS)))
    texts = [(TEXTS[0],), (None,), (TEXTS[1], TEXTS[0])]
    first, bad, last = classify_batch(
        [(follower.served, Job(tuple(map(Text, some)), task_spec)) for some in texts]
    )
    assert isinstance(bad, AttributeError)
    assert [it.prediction.label for it in first + last] == ["billing", "shipping", "billing"]


def test_a_folder_is_followed_like_an_alias(follower, folder, other_checkpoint):
    before = follower.served.model.version
    shutil.copytree(other_checkpoint, folder, dirs_exist_ok=True)
    follower.poll()
    assert follower.served.model.version == before, "it may still be being written"
    follower.poll()
    assert follower.served.model.version == checkpoints.load(other_checkpoint).version != before


def test_the_latest_version_is_followed_like_an_alias(registry, checkpoint):
    follower = Follower(ServerConfig(model="models:/back/latest", home=registry.home))
    for _ in range(2):
        version = register(registry, checkpoint)
        follower.poll()
        follower.poll()
        assert (follower.served.model.version, follower.problems) == (version, [])


def test_a_model_that_loads_but_cannot_score_is_not_served(follower, folder, tmp_path):
    good, broken = follower.served, checkpoints.load(folder)
    for parameter in broken.network.parameters():
        parameter.data.fill_(float("nan"))
    checkpoints.save(broken, tmp_path / "broken")
    shutil.copytree(tmp_path / "broken", folder, dirs_exist_ok=True)
    follower.poll()
    follower.poll()
    assert follower.served is good
    assert "cannot be loaded" in follower.problems[0]


def test_a_new_replica_does_not_start_without_a_working_model(folder):
    next(folder.glob("*.safetensors")).write_bytes(b"cut")
    with pytest.raises(CheckpointError):
        Follower(ServerConfig(model=str(folder))).start()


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


def test_a_text_costs_its_bytes_up_to_those_that_the_model_reads():
    short, wide, read, unread = (
        Pace(1, 1000).seconds([Text(it)]) for it in ("a" * 9, "한" * 9, "a" * 1000, "a" * 9000)
    )
    assert short < wide < read == unread


def test_a_full_backlog_turns_long_jobs_away_and_lets_quick_ones_in():
    backlog = Backlog(timeout=60)
    with backlog.admit(0, 45), backlog.admit(0, 0.1), pytest.raises(Refusal) as refused:
        backlog.admit(5, 5).__enter__()
    assert (refused.value.code, refused.value.retry_after) == ("overloaded", 11)
    with backlog.admit(5, 5), pytest.raises(Refusal, match="fewer texts"):
        backlog.admit(0, 46).__enter__()
