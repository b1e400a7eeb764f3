import pytest

from sweeps.runner.tracking import Tracker
from tests.sweeps.user import User, make_trial


@pytest.fixture
def user(ledger, tmp_path):
    ledger.commit(make_trial(0, [0.5, 0.7, 0.6]))
    ledger.commit(make_trial(1, [0.5, 0.55], "pruned", ways=12))
    ledger.update(status="stopped")
    user = User(tmp_path, None, None)
    Tracker(user.registry, ledger, print).sync()
    return user


def test_a_new_driver_sends_everything_again_and_nothing_is_doubled(user, ledger):
    ledger.commit(make_trial(2, [0.5], "stopped"))
    Tracker(user.registry, ledger, print).sync()
    user.assert_mlflow_is_complete()


def test_a_trial_that_starts_again_from_step_0_has_that_point_once(user, ledger):
    stopped = make_trial(2, [0.5], "stopped")
    ledger.commit(stopped)
    Tracker(user.registry, ledger, print).sync()
    for point in make_trial(2, [0.5, 0.6]).validations:
        stopped = stopped.with_validation(point.replace(timestamp=point.timestamp + 60))
    ledger.commit(stopped)
    Tracker(user.registry, ledger, print).sync()
    assert [point.step for point in stopped.validations] == [0, 10]
    user.assert_mlflow_is_complete()


def test_a_run_that_was_created_twice_is_left_once(user, ledger):
    [run] = user.runs("tags.trial = '1'")
    user.registry.client.create_run(run.info.experiment_id, tags=run.data.tags)
    Tracker(user.registry, ledger, print).sync()
    user.assert_mlflow_is_complete()


def test_swept_values_filter_and_sort_as_numbers_and_score_is_the_best(user):
    runs = user.runs("metrics.gamma > 0.05", order_by=["metrics.ways DESC"])
    assert [run.data.params["ways"] for run in runs] == ["12", "5"]
    assert [run.data.tags["pruned"] for run in runs] == ["true", "false"]
    assert runs[1].info.run_name == "run 00 γ=0.1 λ=1 ways=5 shots=1"
    assert (runs[1].data.metrics["score"], runs[1].data.metrics["val_score"]) == (0.7, 0.6)
