"""The report of a sweep."""

from sweeps.report.page import fill
from sweeps.report.search import draw_search
from sweeps.report.summary import findings, unfinished
from sweeps.state.ledger import Ledger


def render(ledger: Ledger) -> str:
    """The report of a search, finished or not."""
    # The verdict of a sweep that was extended since knows nothing of the later trials.
    verdict = ledger.sweep.verdict if ledger.sweep.status == "finished" else None
    ranked = ledger.ranked()
    plots, left_out = draw_search(ledger, verdict.winner.trial if verdict else None)
    return fill(
        "search.html",
        plots,
        left_out=left_out,
        sweep=ledger.sweep,
        verdict=verdict,
        findings=findings(ledger, verdict, dated=True) if verdict else unfinished(ledger),
        ranked=[trial for trial in ranked if trial.step or trial.has_ended],
        trials=ranked + [trial for trial in ledger.trials.values() if trial not in ranked],
        finalists={each.trial: each for each in verdict.finalists} if verdict else {},
    )
