import json
from dataclasses import replace
from pathlib import Path

import pytest

from backmodel.data.io.location import Location
from backmodel.objectives import OwnLabels
from sweeps.errors import SweepError
from sweeps.space import Range
from sweeps.state.ledger import (
    Ledger,
    find_begun,
    find_ledger,
    model_folder,
    state_folder,
    sweep_folder,
)
from tests.sweeps.user import backmodel, make_trial


def commit_with_checkpoints(ledger, trial):
    for folder in (model_folder(ledger.folder, trial), state_folder(ledger.folder, trial)):
        folder.write("weights", "")
    ledger.commit(trial)


def checkpoints(ledger):
    root = Path(ledger.folder.path, "checkpoints")
    return sorted(str(path.relative_to(root)) for path in root.glob("*/*"))


def test_what_is_written_is_read_back(ledger):
    ledger.commit(make_trial(0, [0.5, 0.6]))
    again = Ledger.read(ledger.folder)
    assert (again.sweep, again.trials) == (ledger.sweep, ledger.trials)
    assert isinstance(again.sweep.space["ways"].low, int)
    assert isinstance(again.sweep.space["gamma"].high, float)


def test_a_running_trial_keeps_only_its_latest_state_and_its_best_model(ledger):
    for scores in ([0.5], [0.5, 0.7], [0.5, 0.7, 0.6]):
        commit_with_checkpoints(ledger, make_trial(1, scores, "running"))
    assert checkpoints(ledger) == ["001/model-10", "001/state-20"]


def test_only_the_finalists_and_the_papers_point_keep_a_model(ledger):
    for number in range(8):
        commit_with_checkpoints(ledger, make_trial(number, [0.1, 0.2 + number / 10]))
    assert [trial.number for trial in ledger.finalists()] == [7, 6, 5, 0]
    assert checkpoints(ledger) == [f"00{number}/model-10" for number in (0, 5, 6, 7)]


def test_a_leader_that_fails_later_has_cost_no_finalist_its_model(ledger):
    commit_with_checkpoints(ledger, make_trial(9, [0.1, 0.9], "running"))
    for number in (1, 2, 3):
        commit_with_checkpoints(ledger, make_trial(number, [0.1, 0.5]))
    ledger.commit(ledger.trials[9].replace(status="failed"))
    assert checkpoints(ledger) == [f"00{number}/model-10" for number in (1, 2, 3)]


def test_another_plan_is_refused_with_each_difference_named(ledger, plan):
    other = replace(plan, fingerprint="abc", space={**plan.space, "gamma": Range(1.0, 2.0)})
    other = replace(other, explicit=frozenset(["gamma"]))
    with pytest.raises(SweepError) as refusal:
        Ledger.open(ledger.folder, other)
    assert f"fingerprint {plan.fingerprint}, now 480 rows with fingerprint abc" in str(
        refusal.value
    )
    assert "gamma was 0.04 to 4 (log), now 1 to 2" in str(refusal.value)
    assert "lambda" not in str(refusal.value)


def test_a_sweep_is_found_and_resumed_as_it_began_when_defaults_have_changed(
    plan, corpus, tmp_path
):
    storage = Location.at(tmp_path)
    begun = Ledger.open(storage / plan.default_name(), plan).sweep
    Ledger.open(storage / "named-by-hand", plan)
    later = replace(plan, space={"gamma": Range(1.0, 2.0), "tuned_layers": Range(0.1, 1.0)})
    assert later.default_name() != begun.name
    assert find_begun(storage, None, later).id == begun.id
    assert later.as_stored(find_begun(storage, None, later), corpus) == plan
    assert find_begun(storage, "named-by-hand", later).name == "named-by-hand"


def test_a_command_that_names_anything_else_is_another_sweep(plan, corpus, tmp_path):
    storage = Location.at(tmp_path)
    others = [
        replace(plan, fingerprint="other"),
        replace(plan, prefer="speed"),
        replace(plan, fixed={**plan.fixed, "seed": 1}),
        replace(plan, space={"gamma": Range(1.0, 2.0)}, explicit=plan.explicit | {"gamma"}),
        replace(plan, objective=OwnLabels.of(corpus)),
    ]
    for each in (*others, plan):
        assert find_begun(storage, None, each) is None
        Ledger.open(storage / each.default_name(), each)
    for each in (*others, plan):
        assert find_begun(storage, None, each).name == each.default_name()


def test_failed_trials_are_tried_again_only_if_all_failed(ledger, plan):
    ledger.commit(make_trial(0, [0.5], "failed"))
    assert Ledger.open(ledger.folder, plan).trials[0].status == "stopped"
    ledger.commit(make_trial(0, [0.5], "failed"))
    ledger.commit(make_trial(1, [0.5]))
    assert Ledger.open(ledger.folder, plan).trials[0].status == "failed"


@pytest.mark.parametrize(
    ("content", "message"), [(json.dumps({"format": 99}), "Upgrade"), ('{"form', "damaged")]
)
def test_a_ledger_that_cannot_be_read_says_why(ledger, content, message):
    ledger.folder.write("sweep.json", content)
    with pytest.raises(SweepError, match=message):
        Ledger.read(ledger.folder)


@pytest.mark.parametrize("name", ["../up", "a/b", "..", "", "it's"])
def test_a_name_cannot_leave_the_storage(tmp_path, name):
    with pytest.raises(SweepError, match="cannot name a sweep"):
        sweep_folder(Location.at(tmp_path), name)


def test_the_latest_sweep_is_found_unless_one_is_named(plan, tmp_path):
    storage = Location.at(tmp_path)
    with pytest.raises(SweepError, match="holds no sweep"):
        find_ledger(storage, None, print)
    for name in ("b", "a"):
        Ledger.open(storage / name, plan)
    storage.write(".DS_Store", "")
    assert find_ledger(storage, None, print).sweep.name == "a"
    assert find_ledger(storage, "b", print).sweep.name == "b"
    with pytest.raises(SweepError, match="The latest are a, b"):
        find_ledger(storage, "c", print)


@pytest.mark.parametrize("damage", ["", "[]", '{"format": 1}', '{"format": 99}'])
def test_one_damaged_sweep_does_not_hide_the_others(ledger, damage):
    storage, warnings = Location(ledger.folder.root), []
    (storage / "broken").write("sweep.json", damage)
    assert find_ledger(storage, None, warnings.append).sweep.name == "run"
    assert find_ledger(storage, "run", warnings.append).sweep.name == "run"
    [warning] = warnings
    assert "broken" in warning
    with pytest.raises(SweepError, match="broken"):
        find_ledger(storage, "broken", print)


def test_a_trial_that_a_full_disk_failed_is_tried_again(ledger, plan):
    full = "SafetensorError: Error while serializing: No space left on device (os error 28)"
    ledger.commit(make_trial(0, [0.5]))
    ledger.commit(make_trial(1, [0.5], "failed").replace(cause=full))
    ledger.commit(make_trial(2, [0.5], "failed").replace(cause="Training diverged"))
    statuses = [trial.status for trial in Ledger.open(ledger.folder, plan).trials.values()]
    assert statuses == ["finished", "stopped", "failed"]


def test_a_signed_link_is_recorded_without_its_signature(plan, tmp_path):
    signed = replace(plan, sources=("https://127.0.0.1/rows?signature=a/hunter2",))
    folder = Location.at(tmp_path) / signed.default_name()
    assert Ledger.open(folder, signed).sweep.sources == ("https://127.0.0.1/rows",)
    assert "hunter2" not in folder.name + folder.read("sweep.json").decode()


def test_storage_that_cannot_be_used_is_named_without_its_keys(tmp_path):
    done = backmodel("report", "--home", tmp_path, "--storage", "nosuch://key:hunter2@127.0.0.1/a")
    assert "--storage: cannot use nosuch://127.0.0.1/a" in done.stderr
    assert "hunter2" not in done.stderr
