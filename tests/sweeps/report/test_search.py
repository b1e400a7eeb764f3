"""A search's report claims no more than its trials show."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from backmodel.evaluation.result import Gain
from backmodel.registry import Registry
from sweeps.report import render
from sweeps.report.search import draw_search
from sweeps.report.summary import findings
from sweeps.runner.tracking import Tracker
from sweeps.state.records import Comparison, Confusion, Finalist, Metrics, Release, Verdict
from tests.sweeps.browser import browse, needs_chromium
from tests.sweeps.user import backmodel, make_trial

IMPORTANCE = "Parameter importance"


def plots_of(ledger, score, count=10, seed=0):
    """The figures by title, and why importance is left out, for random points with these scores."""
    rng = np.random.default_rng(seed)
    ledger.trials = {}
    for number in range(count):
        gamma, lambda_ = np.exp(rng.uniform(-3, 1.3, 2)).tolist()
        point = {"gamma": gamma, "lambda": lambda_}
        point |= {"ways": int(rng.integers(5, 13)), "shots": int(rng.integers(1, 6))}
        ledger.trials[number] = make_trial(number, [0.0, score(point, rng)], **point)
    plots, left_out = draw_search(ledger, None)
    return {plot.title: plot.figure for plot in plots}, left_out


@pytest.mark.parametrize(
    ("cause", "effect"),
    [
        ("shots", lambda point: 0.08 * point["shots"]),
        ("ways", lambda point: 0.2 * (point["ways"] > 8)),
        ("γ", lambda point: -0.05 * np.log(point["gamma"] / 0.4) ** 2),
    ],
)
def test_a_planted_cause_ranks_first_or_there_is_no_chart(ledger, cause, effect):
    firsts = Counter()
    for seed in range(8):
        plots, left_out = plots_of(
            ledger, lambda p, rng: 0.5 + effect(p) + rng.normal(0, 0.01), seed=seed
        )
        assert (IMPORTANCE in plots) == (left_out is None)
        firsts[left_out or plots[IMPORTANCE].data[0].y[0]] += 1
    assert firsts.keys() <= {cause, "no setting explains the scores better than chance could"}
    assert firsts[cause] >= 4


def test_noise_is_seldom_given_a_cause(ledger):
    found = [plots_of(ledger, lambda _, rng: rng.normal(0.5, 0.05), seed=n)[1] for n in range(12)]
    assert found.count(None) <= 1


def test_a_tie_is_drawn_as_a_tie(ledger):
    plots, left_out = plots_of(ledger, lambda _, rng: rng.uniform(0.239, 0.24), count=30)
    assert left_out == "the scores differ by less than their interval"
    colours, (low, high) = (
        plots["γ × λ"].layout.coloraxis,
        plots["Accuracy against cost"].layout.yaxis.range,
    )
    assert min(colours.cmax - colours.cmin, high - low) >= 2  # The interval is ± 1.
    assert [trace.type for trace in plots["γ × λ"].data] == ["scatter"]


@pytest.mark.parametrize(("count", "kinds"), [(3, ["scatter"]), (25, ["contour", "scatter"])])
def test_a_surface_needs_many_trials_and_a_clear_setting(ledger, count, kinds):
    plots, _ = plots_of(ledger, lambda point, _: point["shots"] / 10, count)
    assert [trace.type for trace in plots["ways × shots"].data] == kinds
    assert [trace.type for trace in plots["γ × λ"].data] == ["scatter"]
    scores = plots["ways × shots"].data[-1].marker.color
    assert list(scores) == sorted(scores)  # so the best at a spot is on top


@needs_chromium
def test_a_report_with_a_surface_loads(ledger, tmp_path):
    plots_of(ledger, lambda point, _: point["shots"] / 10, 25)
    (tmp_path / "report.html").write_text(render(ledger), "utf-8")
    assert browse(tmp_path / "report.html", lambda page: page.locator(".contour").count())


def test_a_trial_of_no_steps_is_not_ranked(ledger):
    ledger.commit(make_trial(0, [0.5, 0.4], "stopped"))
    ledger.commit(make_trial(1, [0.5], "stopped"))
    assert [trial.number for trial in ledger.ranked()] == [0]


@pytest.fixture
def finished(ledger):
    for number in range(3):
        ledger.commit(make_trial(number, [0.5, 0.6], ways=5 + number, shots=3 + number % 2))
    metrics, gain = Metrics(score=0.6, ci95=0.01, ways=5, accuracies={}), Gain(mean=0, ci95=0.01)
    both = Comparison(winner=metrics, baseline=metrics, gain=gain)
    long = Confusion(
        true="x" * 300, predicted="b", count=3, out_of=40, texts=("https://" + "a" * 290,)
    )
    verdict = Verdict(
        timestamp=0,
        finalists=(Finalist(trial=0, step=10, metrics=metrics, winner_ahead=gain),),
        validation=both,
        test=both,
        confusions=(long,),
    )
    release = Release(
        name="back",
        version="1",
        tested_version="1",
        champion=True,
        reason="there was none",
        was_promoted=True,
        timestamp=86400,
    )
    ledger.update(status="finished", verdict=verdict, release=release)
    return ledger


def test_it_says_what_was_so_and_when(finished):
    assert "On 1970-01-02 at 00:00 UTC, back version 1 was the champion" in render(finished)


@pytest.mark.parametrize(
    ("mean", "champion", "opening"),
    [
        (0.05, True, "Use back version 1: it is clearly better than the frozen encoder (+5.0 ± 1"),
        (0.005, True, "Use back version 1: it is probably better"),
        (-0.005, True, "Use back version 1, or the frozen encoder: this test cannot tell"),
        (-0.05, False, "Keep version 7: back version 1 was not promoted"),
    ],
)
def test_it_opens_with_what_to_do_and_how_sure_that_is(finished, mean, champion, opening):
    verdict, release = finished.sweep.verdict, finished.sweep.release
    verdict = verdict.replace(test=verdict.test.replace(gain=Gain(mean, 0.01)))
    finished.update(verdict=verdict, release=release.replace(champion=champion, rival="7"))
    assert findings(finished, verdict)[0].startswith(opening)


def test_the_copy_in_mlflow_quotes_no_text(finished, tmp_path):
    registry, [text] = Registry(tmp_path / "home"), finished.sweep.verdict.confusions[0].texts
    run_id = Tracker(registry, finished, print).sync()
    backmodel(
        "report",
        "--home",
        registry.home,
        "--storage",
        tmp_path / "sweeps",
        "--out",
        tmp_path / "own.html",
    )
    assert text in (tmp_path / "own.html").read_text("utf-8")
    logged = Path(registry.client.download_artifacts(run_id, "report.html")).read_text("utf-8")
    assert "3 of its 40 answers" in logged
    assert text not in logged


def test_an_extended_sweep_that_was_stopped_shows_no_winner(finished):
    finished.commit(make_trial(3, [0.5, 0.9]))
    finished.update(status="stopped")
    page = render(finished)
    assert "This sweep was stopped, with 4 trials ended" in page
    assert "run the same `backmodel sweep` command again" in page
    assert "Winner: trial" not in page
    assert "cored again" not in page
    assert 'class="winner"' not in page


@needs_chromium
def test_it_fits_a_phone_and_ticks_whole_numbers(finished, tmp_path):
    (tmp_path / "report.html").write_text(render(finished), "utf-8")

    def look(page):
        ticks = page.locator(
            "section:has(h2:text('ways')) .ytick text:not(:empty)"
        ).all_text_contents()
        page.set_viewport_size({"width": 375, "height": 700})
        page.wait_for_function("document.documentElement.scrollWidth <= 375")
        example = page.locator("#confusions li").bounding_box()
        score = page.locator("#leaderboard .winner td").nth(1).bounding_box()
        return (
            ticks,
            max(it["x"] + it["width"] for it in (example, score)),
            page.inner_text("#confusions"),
        )

    ticks, right_edge, confusions = browse(tmp_path / "report.html", look)
    assert ticks == ["3", "4"]
    assert right_edge <= 375
    assert "3 of its 40 answers" in confusions
