"""Replicas, without Ray, while a named task's files change."""

import asyncio
import json
import os
from functools import partial

import pytest

from backmodel.tasks.store import TaskStore
from tests.serving.server import TEXTS, TICKETS, started


@pytest.fixture
def file(tmp_path):
    (tmp_path / "tickets.csv").write_text(TICKETS)
    return tmp_path / "tickets.csv"


@pytest.fixture
def start(checkpoint, file, tmp_path):
    """Start another replica of one server."""
    return partial(started, {}, model=str(checkpoint), home=tmp_path, tasks={"tickets": str(file)})


def settled(service):
    service.poll()
    service.poll()
    return asyncio.run(service.task("tickets"))


@pytest.mark.parametrize("name", ["tickets.labels.json", "tickets.pid2name.json", "pid2name.json"])
def test_a_labels_file_is_followed_as_it_comes_changes_and_goes(start, file, name):
    service, labels = start(), file.with_name(name)
    for new_name in ("payments", "money"):
        labels.write_text(json.dumps({"billing": [new_name, "billings"]}))
        assert settled(service).task.labels == [new_name, "shipping"]
    later = settled(start()).task
    assert settled(service).task.scores(TEXTS) == pytest.approx(later.scores(TEXTS))

    labels.write_text("{")
    assert settled(service).task.labels == ["money", "shipping"]
    assert name in service.status().problems[0]
    labels.unlink()
    assert (settled(service).task.labels, service.status().problems) == (
        ["billing", "shipping"],
        [],
    )


def test_labels_that_only_the_labels_file_has_are_named(start, file):
    labels = {"music": "musics", "travel": None, "rest": {"catch_all": True}, "billing": None}
    file.with_name("tickets.labels.json").write_text(json.dumps(labels))
    service = start()
    facts = service.files["tickets"].facts
    assert facts.labels == settled(service).task.labels == ["billing", "rest", "shipping"]
    assert (
        "2 labels that the labels file lists and no row has: 'music', 'travel'" in facts.warnings[0]
    )


def test_a_great_loss_is_not_served_until_it_is_confirmed(start, file, corpus_file):
    lines = corpus_file.read_text().splitlines(keepends=True)

    def after_writing(rows):
        file.write_text("".join(lines[: 1 + rows]))
        return settled(service).task.size, "".join(service.status().problems)

    service = start()
    assert [after_writing(100), after_writing(90)] == [(100, ""), (90, "")]
    for rows, labels in (30, 2), (50, 3):  # The writer goes on, and pauses again.
        size, problem = after_writing(rows)
        assert size == 90
        assert f"from 5 labels to {labels}, and from 90 examples to {rows}" in problem
    assert after_writing(100) == (100, "")
    assert after_writing(50)[0] == 100, "the next export's pause at that row confirms nothing"

    later = start()
    assert settled(later).task.size == 100
    assert "`touch`" in later.status().problems[0]
    os.utime(file, (0, 0))
    for replica in (service, later, start()):  # The last one missed the touch.
        assert (settled(replica).task.size, replica.status().problems) == (50, [])


def test_labels_are_not_lost_even_if_few_examples_go(start, file):
    file.write_text(TICKETS + "billings,billing\n" * 20 + "musics,music\n")
    service = start()
    file.write_text(TICKETS + "billings,billing\n" * 20)
    assert "music" in settled(service).task.labels
    assert "from 3 labels to 2" in service.status().problems[0]


def test_a_task_that_is_stored_later_under_its_name_is_a_problem(start, tmp_path):
    store = TaskStore(home=tmp_path)
    store.put("tickets", [])
    service = start()
    service.tasks.refresh()
    assert "hides the stored task of its name: 'tickets'" in service.status().problems[0]
    store.delete("tickets")
    service.tasks.refresh()
    assert service.status().problems == []
