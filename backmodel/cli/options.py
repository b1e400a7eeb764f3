"""The flags that several commands share, so that each has one name and one meaning."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from backmodel.data import ReadOptions

CHAMPION = "models:/back@champion"
DATA_HELP = "A file, a folder, an s3:// address, or a name: example, banking77, clinc150."

DataOption = Annotated[
    list[str], typer.Option("--data", metavar="DATA", help=f"{DATA_HELP} Repeat it to merge.")
]
ModelOption = Annotated[
    str,
    typer.Option(
        "--model",
        metavar="MODEL",
        help="A checkpoint folder, an MLflow address such as models:/back/3, or 'untuned'.",
    ),
]
HomeOption = Annotated[
    Path | None,
    typer.Option(
        "--home", metavar="FOLDER", help="Where all state lives: BACKMODEL_HOME, else ~/.backmodel."
    ),
]
TrackingUriOption = Annotated[
    str | None,
    typer.Option(
        "--tracking-uri",
        metavar="URI",
        help="The MLflow store: MLFLOW_TRACKING_URI, else the one in the home folder.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeat it for several."),
]
TextColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--text-column",
        metavar="NAME",
        help="The column of texts. Repeat it to join columns, such as a subject and a body.",
    ),
]
LabelColumnOption = Annotated[
    str | None,
    typer.Option("--label-column", metavar="NAME", help="The column of labels."),
]
EncodingOption = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="The encoding of text files, if it is not UTF-8: cp1252, utf-16 and so on.",
    ),
]


def read_options(
    text_columns: list[str] | None, label_column: str | None, encoding: str | None
) -> "ReadOptions":
    """Gather the three flags that say how to read a file."""
    from backmodel.data import ReadOptions

    return ReadOptions(tuple(text_columns or ()), label_column, encoding)
