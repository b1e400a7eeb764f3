"""`backmodel plot`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from backmodel.cli import options
from backmodel.config import CHAMPION

if TYPE_CHECKING:
    from backmodel.data import ReadOptions


@options.reading_flags
def plot(
    data: options.DataOption,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="MODEL", help="By default, the champion. Repeat it to compare."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path(
        "plots.html"
    ),
    split: Annotated[Literal["test", "val"], typer.Option(help="The episode's classes.")] = "test",
    seed: Annotated[int, typer.Option(min=0, help="It picks the episode.")] = 0,
    *,
    reading: "ReadOptions",
    home: options.HomeOption = None,
    tracking_uri: options.TrackingUriOption = None,
) -> None:
    """Draw how models see one episode: t-SNE maps of its texts, and attention between words."""
    from backmodel.classifier import open_model
    from backmodel.data import load_corpus
    from backmodel.data.io.writing import whole_file
    from backmodel.data.splits import split_classes

    corpus = load_corpus(data, reading, home)
    opened = {name: open_model(name, home, tracking_uri)[0] for name in models or [CHAMPION]}

    from sweeps.report.episode import draw_models
    from sweeps.report.page import fill

    plots = draw_models(opened, corpus, getattr(split_classes(corpus), split), seed)
    with whole_file(out) as file:
        file.write(fill("episode.html", plots, sources=data, split=split).encode())
    typer.echo(out.resolve())
