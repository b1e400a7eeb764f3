"""A template and some plots, as one HTML page that needs no server and no network."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from plotly import graph_objects as go
from plotly.offline import get_plotlyjs

from backmodel.phrases import date
from sweeps.report.summary import percent
from sweeps.space import short, symbol

_PLOT_OPTIONS = {"displayModeBar": False, "responsive": True}
_MARGIN = {"l": 60, "r": 30, "t": 10, "b": 50}


class Plot(NamedTuple):
    title: str
    caption: str
    figure: go.Figure


def fill(template: str, plots: Iterable[Plot], **values: Any) -> str:
    """Whatever is in `values` is escaped."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.filters.update(date=date, percent=percent, short=short, symbol=symbol)
    drawn = []
    for plot in plots:
        plot.figure.update_layout(title=None, template="simple_white", margin=_MARGIN, height=340)
        html = plot.figure.to_html(_PLOT_OPTIONS, include_plotlyjs=False, full_html=False)
        drawn.append((plot, Markup(html)))
    script = Markup(get_plotlyjs())
    return environment.get_template(template).render(plots=drawn, plotly=script, **values)
