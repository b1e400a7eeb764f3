"""Reports: each is one HTML page that needs no server and no network."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from sweeps.ledger import Ledger
from sweeps.report.figures import Plot, draw
from sweeps.report.study import draw_study
from sweeps.space import short, symbol
from sweeps.study.table import Table
from sweeps.wording import findings, percent

_PLOT_OPTIONS = {"displayModeBar": False, "responsive": True}
_MARGIN = {"l": 60, "r": 30, "t": 10, "b": 50}


def render(ledger: Ledger) -> str:
    """The report of a search or a study, finished or not."""
    if ledger.sweep.layout:
        table = Table.of(ledger)
        return page(
            "study.html",
            draw_study(ledger, table),
            sweep=ledger.sweep,
            table=table,
            trials=ledger.trials.values(),
            kept_model=ledger.kept_model,
        )
    verdict, ranked = ledger.sweep.verdict, ledger.ranked()
    return page(
        "search.html",
        draw(ledger),
        sweep=ledger.sweep,
        verdict=verdict,
        findings=findings(ledger, verdict) if verdict else [],
        trials=ranked + [trial for trial in ledger.trials.values() if trial not in ranked],
        finalists={each.trial: each for each in verdict.finalists} if verdict else {},
    )


def page(template: str, plots: Iterable[Plot], **values: Any) -> str:
    """Whatever is in `values` is escaped."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(percent=percent, short=short, symbol=symbol)
    drawn = []
    for plot in plots:
        plot.figure.update_layout(title=None, template="simple_white", margin=_MARGIN, height=340)
        html = plot.figure.to_html(_PLOT_OPTIONS, include_plotlyjs=False, full_html=False)
        drawn.append((plot, Markup(html)))
    script = Markup(get_plotlyjs())
    return environment.get_template(template).render(plots=drawn, plotly=script, **values)
