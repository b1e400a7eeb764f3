import io

import pytest
from rich.console import Console

from backmodel.evaluation.result import Gain
from sweeps.config import Budget
from sweeps.report.forecast import FINAL_EVALUATIONS, seconds_left
from sweeps.report.terminal import ProgressTable
from tests.sweeps.user import make_trial


def test_there_is_no_estimate_before_a_step_is_timed():
    assert seconds_left([make_trial(0, [0.5], "running")], 10, Budget(4, None), 5, 2) is None


def test_the_time_left_is_the_work_left_over_the_workers_and_then_the_last_exams():
    ended = [make_trial(number, [0.5, 0.6, 0.7]) for number in range(3)]  # 35 s each
    halfway = make_trial(3, [0.5, 0.6], "running")  # 15 s to go
    left = seconds_left([*ended, halfway], 10, Budget(10, None), 60, workers=2)
    assert left == pytest.approx((15 + 6 * 35) / 2 + FINAL_EVALUATIONS * 5)


def test_a_running_trial_is_expected_to_end_as_early_as_the_others_did():
    pruned = [make_trial(number, [0.5, 0.6, 0.7], "pruned") for number in range(3)]  # 35 s each
    young = make_trial(3, [0.5, 0.6], "running").replace(steps=1000)  # 20 s so far
    left = seconds_left([*pruned, young], 10, Budget(4, None), 60, workers=2)
    assert left == pytest.approx(20 + FINAL_EVALUATIONS * 5)


def test_the_time_left_is_within_the_budget():
    assert seconds_left([make_trial(0, [0.5, 0.6, 0.7])], 10, Budget(1000, 2), 100, 2) == 20


def test_a_terminal_gets_a_table_that_stays_short(plan):
    screen = io.StringIO()
    console = Console(file=screen, force_terminal=True, color_system=None, width=80)
    progress = ProgressTable(
        console, plan, Budget(50, None), {n: make_trial(n, [0.5, 0.6]) for n in range(30)}
    )
    with progress.showing():
        progress.show(make_trial(30, [0.1, 0.2], "running"))
        progress.tick(600, workers=2)
        lines = screen.getvalue().splitlines()
    assert "Estimate" in lines[0]
    assert len(lines) <= 14
    assert lines[-2].split() == ["30", "3.1", "1", "5", "1", "10/20", "20.0", "20", "s", "running"]
    assert "30 of 50 done, about 4 min left." in lines[-1]


def test_a_gain_inside_its_interval_is_called_noise():
    assert str(Gain(mean=0.004, ci95=0.006)) == "+0.4 ± 0.6 points, which is within noise"
    assert str(Gain(mean=-0.02, ci95=0.006)) == "-2.0 ± 0.6 points"
