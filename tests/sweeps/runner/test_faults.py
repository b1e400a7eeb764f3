"""Real drivers, workers, nodes and servers, ended by real signals."""

import os
import signal
import time
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch

from backmodel.atomic import replacing
from backmodel.config import Settings
from backmodel.data.io import location
from tests import stack
from tests.sweeps.user import LONG, User, finish, midway, write_config


def test_a_job_stop_a_sigkill_and_a_ctrl_c_lose_nothing(user, head, planned):
    flags = (*LONG, "--trials", 3, "--json")
    submit = ("submit", "--no-wait", "--submission-id", "sweep", "--", "sweeps/gamma_lambda.py")
    assert head.job(*submit, *user.flags(*flags)).returncode == 0
    user.wait_for_trial(midway())
    assert head.job("stop", "sweep").returncode == 0
    assert user.ledger().sweep.status == "stopped"
    user.assert_mlflow_is_complete()
    stops = [user.ledger().trials[0].step]

    driver = user.start(*flags)
    user.wait_for_trial(midway(stops[-1]), driver)
    driver.kill()
    driver.wait()
    ended = {n: trial for n, trial in user.ledger().trials.items() if trial.has_ended}
    stops.append(user.ledger().trials[0].step)

    driver = user.start(*flags)
    user.wait_for_trial(midway(stops[-1]), driver)
    driver.send_signal(signal.SIGINT)
    _, said = driver.communicate(timeout=120)
    assert driver.returncode == 130
    assert said.endswith("Stopped. Run the same command again to resume.\n")
    assert "This sweep was stopped" in (user.home / "sweeps/run/report.html").read_text()
    user.assert_mlflow_is_complete()
    stops.append(user.ledger().trials[0].step)

    assert user.result(*flags)["champion"]
    user.assert_mlflow_is_complete()
    trials = user.ledger().trials
    assert list(trials) == [0, 1, 2]
    assert ended.items() <= trials.items()
    assert [attempt.from_step for attempt in trials[0].attempts] == [0, *stops]
    assert [point.score for point in trials[0].validations] == unbroken_curve(user, planned)


def unbroken_curve(user, planned):
    """Trial 0 trained in one go. It matches only if weights, optimiser and sampler all resumed."""
    (plan, starts), ledger, scores = planned, user.ledger(), []
    [start] = starts.values()
    settings = Settings.of({**ledger.sweep.fixed, **ledger.trials[0].params})
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # As in a trial. More threads add numbers up in another order.
    try:
        plan.objective.train(
            start.model.with_settings(settings),
            start.dataset,
            callback=lambda progress: progress.result and scores.append(progress.result.score),
        )
    finally:
        torch.set_num_threads(threads)
    return scores


def test_a_trial_fails_alone_and_if_all_fail_the_champion_stands(user, tiny_settings, tmp_path):
    settings = {key: value for key, value in tiny_settings.items() if key != "learning_rate"}
    user.config = write_config(tmp_path / "c.toml", settings, {"learning_rate": [1e30, 0.02]})
    result = user.result("--trials", 5)
    by_rate = {(t["params"]["learning_rate"], t["status"] == "failed") for t in result["trials"]}
    assert by_rate == {(1e30, True), (0.02, False)}
    [run] = user.runs("tags.trial = '0'")
    assert run.info.status == "FAILED"
    assert "diverged" in run.data.tags["cause"]

    hopeless = user.sweep("--trials", 2, "--set", "learning_rate=1e30", run="hopeless")
    assert hopeless.returncode == 1
    assert "No trial succeeded" in hopeless.stderr
    assert "diverged" in hopeless.stderr
    assert user.registry.champion("back").version == "1"
    user.assert_mlflow_is_complete("hopeless")


def test_a_trial_that_is_refused_memory_fails_at_once_and_says_so(user, tiny_settings, tmp_path):
    settings = {**tiny_settings, "preset": "paper", "steps": 1}
    user.config = write_config(tmp_path / "c.toml", settings, {"hidden": [10**12, 4]})
    assert user.result("--trials", 2)["winner"]["params"]["hidden"] == 4
    [run] = user.runs("tags.trial = '0'")
    assert run.data.tags["cause"].startswith("Out of memory.")
    assert len(user.ledger().trials[0].attempts) == 1


def test_a_full_disk_stops_the_sweep_in_one_line_and_costs_no_trial(user, monkeypatch):
    def full_at_the_second_trial(path):
        return nullcontext(Path("/dev/full")) if path.name == "001.json" else replacing(path)

    monkeypatch.setattr(location, "replacing", full_at_the_second_trial)
    stopped = user.sweep("--trials", 2)
    assert stopped.returncode == 1
    assert "a fault of the machine: No space left on device" in stopped.stderr.splitlines()[-1]
    assert user.registry.champion("back") is None

    monkeypatch.setattr(location, "replacing", replacing)
    assert {trial["status"] for trial in user.result("--trials", 2)["trials"]} <= {
        "finished",
        "pruned",
    }


def test_a_trial_that_the_kernel_keeps_killing_fails_alone(user):
    """SIGKILL is how a process learns that the machine is out of memory."""
    driver = user.start(*LONG, "--trials", 2, "--json")
    for attempts in (1, 2, 3):
        trial = user.wait_for_trial(lambda t, n=attempts: (t.number, len(t.attempts)) == (0, n))
        os.kill(trial.attempts[-1].pid, signal.SIGKILL)
    assert finish(driver)["winner"]["trial"] == 1
    [run] = user.runs("tags.trial = '0'")
    assert run.info.status == "FAILED"
    assert "when memory runs out" in run.data.tags["cause"]
    user.assert_mlflow_is_complete()


@pytest.mark.parametrize("seconds", [0, pytest.param(60, marks=pytest.mark.slow)])
def test_mlflow_is_away_from_the_first_trial_until_after_the_last(user, tmp_path, seconds):
    port = stack.free_port()
    with stack.mlflow_server(tmp_path, port=port) as user.tracking_uri:
        driver = user.start(*LONG, "--trials", 3, "--json")
        user.wait_for_trial(midway(), driver)
        stack.wait_until(lambda: user.runs("tags.trial = '0'"))
    back_at = time.monotonic() + seconds
    stack.wait_until(lambda: user.ledger().sweep.verdict and time.monotonic() > back_at, 400)
    with stack.mlflow_server(tmp_path, port=port):
        assert finish(driver)["champion"]
        user.assert_mlflow_is_complete()


def test_sweeps_that_start_together_on_a_new_home_all_finish(user):
    """One starts a Ray of its own and ends by the clock. The other two are the same command."""
    with User(user.home, user.data, user.config) as alone:
        drivers = [user.start("--trials", 2, "--json", run=None) for _ in range(2)]
        timed = finish(alone.start("--minutes", 0.05, "--json", run="timed"))
    first, twin = map(finish, drivers)
    assert (first["run"], first["model"]) == (twin["run"], twin["model"])
    assert {first["model"]["version"], timed["model"]["version"]} == {"1", "2"}
    for result in (first, timed):
        user.assert_mlflow_is_complete(result["run"])
