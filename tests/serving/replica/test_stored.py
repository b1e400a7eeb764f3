"""Stored tasks on a replica, with no Ray. Each `Replica` here is as a process of its own."""

import asyncio
import gc
import shutil
import sqlite3
import weakref
from contextlib import closing

import pytest

from backmodel import Classifier, Task
from backmodel.errors import InputError
from backmodel.options import Options
from backmodel.records import NO_LABEL, Example, Label, Text
from backmodel.tasks.edits import Edit
from backmodel.tasks.errors import NoSuchTaskError, StoreError
from backmodel.tasks.records import Address
from backmodel.tasks.store import TaskStore
from serving.messages import Job, TaskSpec
from serving.refusals import Refusal
from serving.replica import tasks
from tests import stack
from tests.serving.server import TEXTS, started

CORRECTION = Edit(add=[Example(Text(TEXTS[0]), "shipping")])


class Replica:
    def __init__(self, home, **limits):
        self.service = started(model=str(home / "model"), home=home, limits=limits)
        self.tasks = self.service.tasks

    def find(self, name="t"):
        return asyncio.run(self.tasks.find(name))

    def ask(self, name="t", text=TEXTS[0], **options):
        job = Job((Text(text),), TaskSpec(task=name), Options(**options))
        return asyncio.run(self.service.classify(job))

    def encoded_by(self, action):
        classifier = self.service.models.default.classifier
        before = classifier.cache_misses
        action()
        return classifier.cache_misses - before


@pytest.fixture
def store(tmp_path, checkpoint, corpus):
    """Enough examples for a head to be fitted."""
    shutil.copytree(checkpoint, tmp_path / "model")
    store = TaskStore(home=tmp_path)
    store.put("t", corpus.examples()[:160], [Label("other")])
    return store


@pytest.fixture
def replica(store, tmp_path):
    return Replica(tmp_path)


def assert_as_if_prepared_afresh(named, model):
    fresh = Classifier.load(model).prepare(named.stored.examples, named.stored.labels)
    assert named.task.labels == fresh.labels
    assert named.task.scores(TEXTS) == pytest.approx(fresh.scores(TEXTS), abs=1e-4)


def test_every_replica_sees_an_edit_at_once_and_only_it_is_encoded(store, replica, tmp_path):
    assert replica.encoded_by(replica.find) > 150
    second = Replica(tmp_path)
    assert second.encoded_by(second.find) == 0
    assert_as_if_prepared_afresh(second.find(), tmp_path / "model")

    store.edit("t", CORRECTION)
    assert [it.encoded_by(it.find) for it in (replica, second)] == [1, 0]
    for it in (replica, second):
        assert it.find().id.revision == 2
        assert it.find().task.classify(TEXTS)[0].label == "shipping"
        assert it.find("t@1").task.classify(TEXTS)[0].label == "billing"
    store.edit("t", Edit(rename={"refund": "billing"}, remove_labels=["login"]))
    assert_as_if_prepared_afresh(replica.find(), tmp_path / "model")


def test_a_load_that_began_before_an_edit_does_not_answer_for_it(store, replica, monkeypatch):
    read = replica.service.store.read
    replica.find()
    store.edit("t", CORRECTION)

    def read_and_be_overtaken(*args):
        monkeypatch.undo()
        content = read(*args)
        store.edit("t", Edit(remove=[Text(TEXTS[0])]))
        return content

    monkeypatch.setattr(replica.service.store, "read", read_and_be_overtaken)
    replica.tasks.refresh()
    stack.wait_until(lambda: store.head("t").revision == 3, interval=0.001)
    assert replica.find().id.revision == 3


def test_a_new_model_has_the_tasks_ready_and_uses_no_other_models_encodings(
    replica, tmp_path, other_checkpoint
):
    replica.find()
    shutil.copytree(other_checkpoint, tmp_path / "model", dirs_exist_ok=True)
    for _ in range(2):
        replica.service.poll()
    assert len(replica.tasks) == 1
    assert_as_if_prepared_afresh(replica.find(), other_checkpoint)


def test_tasks_are_held_within_the_bound(store, replica, tmp_path):
    small = Replica(tmp_path, task_bytes=int(2.5 * replica.find().task.nbytes))
    for name in "abcd":
        store.put(name, store.read(Address("t")).examples)
        small.find(name)
    assert len(small.tasks) == 2
    assert small.encoded_by(lambda: small.find("a")) == 0
    assert Replica(tmp_path, task_bytes=1).find().id.revision == 1


def test_an_erased_text_leaves_the_replica(store, replica):
    store.edit("t", CORRECTION)
    held = [weakref.ref(replica.find(name).task) for name in ("t", "t@2")]
    store.erase("t", [TEXTS[0]])
    replica.tasks.refresh()
    gc.collect()
    assert [it() for it in held] == [None, None]
    assert replica.find("t@2").task.classify(TEXTS)[0].label == "billing"


def test_a_task_made_again_is_not_taken_for_the_deleted_one(store, replica):
    replica.find()
    store.delete("t")
    with pytest.raises(NoSuchTaskError):
        replica.find()
    store.put("t", [], [Label("music"), Label("travel")])
    assert replica.find().task.labels == ["music", "travel"]
    store.put("t", [])
    with pytest.raises(InputError, match="no classes"):
        replica.find()


def test_what_is_loaded_answers_while_the_file_is_away(store, replica, tmp_path):
    replica.find()
    away = (tmp_path / "tasks.db").rename(tmp_path / "away.db")
    replica.tasks.refresh()
    assert replica.find().id.revision == 1
    assert "served as they last were" in replica.service.status().problems[0]
    with pytest.raises(StoreError):
        replica.find("t@1")

    away.rename(tmp_path / "tasks.db")
    store.edit("t", CORRECTION)
    assert replica.find().id.revision == 2
    replica.tasks.refresh()
    assert replica.service.status().problems == []


def test_what_is_loaded_answers_while_the_store_hangs(store, replica, tmp_path, monkeypatch):
    replica.find()
    with closing(sqlite3.connect(tmp_path / "tasks.db")) as other, monkeypatch.context() as patch:
        patch.setattr(tasks, "PATIENCE_SECONDS", 0.2)
        other.execute("BEGIN EXCLUSIVE")
        assert [replica.find().id.revision for _ in range(20)] == [1] * 20
    store.edit("t", CORRECTION)
    stack.wait_until(lambda: replica.find().id.revision == 2)


def test_a_reader_takes_a_revision_that_is_newer_than_the_one_it_saw(store, replica, monkeypatch):
    seen = store.head("t")
    store.edit("t", CORRECTION)
    newer = replica.find()
    monkeypatch.setattr(replica.service.store, "head", lambda _: seen)
    monkeypatch.setattr(replica.service.store, "read", None)
    assert replica.find() is newer


def test_a_tag_answers_for_its_revision_wherever_it_is_moved(store, replica):
    store.edit("t", CORRECTION)
    for revision, label in (1, "billing"), (2, "shipping"), (1, "billing"):
        store.edit("t", Edit(tags={"prod": revision}))
        answer = replica.ask("t@prod")
        assert (answer.task.revision, answer.predictions[0].label) == (revision, label)
    store.edit("t", Edit(tags={"prod": None}))
    with pytest.raises(Refusal, match="has no tag 'prod'"):
        replica.ask("t@prod")


def test_a_request_overrides_a_tasks_defaults(store, replica):
    def ask(name="t", **options):
        (prediction,) = replica.ask(name, **options).predictions
        return prediction.label, len(prediction.scores)

    store.edit("t", Edit(settings={"min_score": 1, "top_k": 2}))
    assert [ask(), ask(min_score=0), ask(top_k=3)] == [(None, 2), ("billing", 2), (None, 3)]
    assert ask("t@1")[0] == "billing"
    store.edit("t", Edit(settings={"min_score": None, "precision": 0.5}))
    assert ask(multi_label=True) == ("billing", 2)


def test_a_task_is_served_as_python_opens_it(store, replica, tmp_path, corpus):
    """With its tests, its unlabelled texts, its teacher's examples and its settings."""
    replica.find()
    known = {label for _, label in corpus.examples()[:160]}
    given = store.read(Address("t")).examples
    tests = [Example(Text(f"{text.text} please"), label) for text, label in given[::3]]
    tests += [
        Example(text, NO_LABEL) for text, label in corpus.examples()[200:220] if label not in known
    ]
    texts = [Text(f"the {text.text}") for text, _ in given]
    store.edit("t", Edit(add_tests=tests, add_unlabelled=texts, settings={"precision": 0.8}))
    store.edit("t", Edit(add=[Example(text, "billing") for text in texts[:40]], teacher="chat:x"))

    opened = Task.load("task:t", tmp_path / "model", home=tmp_path)
    (served,), (expected,) = replica.ask().predictions, opened.classify(TEXTS[:1])
    assert served.scores == pytest.approx(expected.scores, abs=1e-4)
    assert served.min_score is not None
    assert served.min_score == pytest.approx(expected.min_score, abs=1e-4)
    report = asyncio.run(replica.service.report("t"))
    assert report["accuracy"] == pytest.approx(opened.report()["accuracy"])


def test_a_task_may_clean_and_a_request_may_say_otherwise(store, replica):
    def scores(**options):
        return replica.ask(text=f"{TEXTS[0]}\n> {TEXTS[1]}", **options).predictions[0].scores

    cleaned, whole = scores(clean=True), scores()
    assert cleaned != pytest.approx(whole)
    store.edit("t", Edit(settings={"clean": True}))
    assert [scores(), scores(clean=False)] == [
        pytest.approx(it, abs=1e-4) for it in (cleaned, whole)
    ]


def test_a_tasks_own_model_answers_and_is_followed(store, replica, tmp_path, other_checkpoint):
    own = shutil.copytree(other_checkpoint, tmp_path / "own")
    store.edit("t", Edit(settings={"model": str(own)}))
    assert (replica.ask().model.name, replica.ask("t@1").model.name) == ("own", "model")
    assert_as_if_prepared_afresh(replica.find(), other_checkpoint)
    shutil.copytree(tmp_path / "model", own, dirs_exist_ok=True)
    for _ in range(2):
        replica.service.poll()
    assert replica.ask().model.version == replica.ask("t@1").model.version

    store.edit("t", Edit(settings={"model": str(tmp_path / "missing")}))
    with pytest.raises(Refusal, match=r"own model, .*missing, cannot be loaded"):
        replica.ask()
    assert list(replica.service.models.current) == [str(tmp_path / "model")]


def test_tasks_models_are_held_within_the_bound(store, tmp_path, checkpoint):
    replica, models = Replica(tmp_path, task_models=2), {}
    for name in "abc":
        store.put(name, [], [Label("billing"), Label("music")])
        store.edit(
            name, Edit(settings={"model": str(shutil.copytree(checkpoint, tmp_path / name))})
        )
    for name in "tabac":
        models[name] = weakref.ref(replica.find(name).model.classifier)
    gc.collect()
    assert [name for name, held in models.items() if held()] == ["t", "a", "c"]
    assert replica.ask("b").model.name == "b"


def test_a_review_of_no_texts_takes_the_tasks_newest_unlabelled_ones(store, tmp_path):
    texts = [Text(f"the weathers {number}") for number in range(5)]
    store.edit("t", Edit(add_unlabelled=texts))
    service = Replica(tmp_path, reviewed_texts=3).service
    review = asyncio.run(service.review(Job((), TaskSpec(task="t")), 50))
    assert review["texts"] == 3
    assert {it["text"] for it in review["label_next"]} <= {it.text for it in texts[2:]}
    assert review["label_next"]


def test_limiting_the_labels(store, replica):
    store.edit("t", Edit(add=[Example(Text("my weathers"), "music")]))
    task = replica.find().task

    def predict(text, *among, **options):
        return task.predict([Text(text)], Options(**options), among)[0].prediction

    everything, some = predict(TEXTS[1]).scores, predict(TEXTS[1], "shipping", "login").scores
    total = everything["shipping"] + everything["login"]
    assert some == pytest.approx({it: everything[it] / total for it in some}, abs=1e-5)
    assert list(some) == ["shipping", "login"]
    assert predict(TEXTS[1], "login", "other").label == "other"
    assert predict(TEXTS[1], "login", "music", abstain=True).label is None
    assert predict(TEXTS[1], "shipping", multi_label=True).labels == ["shipping"]
    assert predict("my weathers", "music", "weather").label == "music"
    assert predict("my weathers", "login", "weather").scores["weather"] > 0.8
    assert predict(TEXTS[1], "shipping", "login", explain=True).evidence[0].label == "shipping"
    for among, problem in (["shiping", "login"], "Did you mean 'shipping'"), (["login"], "choice"):
        with pytest.raises(InputError, match=problem):
            predict(TEXTS[1], *among)
