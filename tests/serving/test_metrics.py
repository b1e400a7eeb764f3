from collections import Counter

from backmodel.tasks.changes import Changes
from serving import metrics
from serving.messages import ModelId


def test_a_count_that_fails_is_logged_and_not_raised(monkeypatch):
    logged = []
    monkeypatch.setattr(metrics, "log_failure", lambda _, error: logged.append(type(error)))
    metrics.Metrics(lambda *_: lambda *_: 1 / 0).count_corrections("t", Changes(added=1))
    assert logged == [ZeroDivisionError]


def test_only_the_first_tasks_get_a_series(monkeypatch):
    monkeypatch.setattr(metrics, "MAX_TASKS", 2)
    counts = Counter()
    counted = metrics.Metrics(lambda *_: lambda value, tags: counts.update({tags["task"]: value}))
    for name in "aécaéd":
        counted.count_corrections(name, Changes(added=1))
    assert counts == {"a": 2, "%C3%A9": 2, "(rest)": 2}


def test_a_version_that_has_gone_is_set_to_0():
    shown = {}
    counted = metrics.Metrics(lambda *_: lambda value, tags: shown.update({tags["version"]: value}))
    for version in "12":
        counted.show_models([ModelId("back", version)])
    assert shown == {"1": 0, "2": 1}
