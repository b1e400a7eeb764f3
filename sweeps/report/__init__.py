"""A sweep's report: one HTML page that needs no server and no network."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from sweeps.ledger import Ledger
from sweeps.report.figures import draw
from sweeps.space import short, symbol
from sweeps.wording import findings, percent

_PLOT_OPTIONS = {"displayModeBar": False, "responsive": True}


def render(ledger: Ledger) -> str:
    """The report of a sweep, finished or not. Whatever came from the user is escaped."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(percent=percent, short=short, symbol=symbol)
    verdict, ranked = ledger.sweep.verdict, ledger.ranked()
    plots = [
        (plot, Markup(plot.figure.to_html(_PLOT_OPTIONS, include_plotlyjs=False, full_html=False)))
        for plot in draw(ledger)
    ]
    return environment.get_template("page.html").render(
        sweep=ledger.sweep,
        verdict=verdict,
        findings=findings(ledger, verdict) if verdict else [],
        trials=ranked + [trial for trial in ledger.trials.values() if trial not in ranked],
        finalists={each.trial: each for each in verdict.finalists} if verdict else {},
        plots=plots,
        plotly=Markup(get_plotlyjs()),
    )
