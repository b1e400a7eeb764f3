"""The flags that several commands share, so that each has one name and one meaning."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from backmodel.config import Device
from backmodel.errors import InputError, SettingsError
from backmodel.options import Options

if TYPE_CHECKING:
    from backmodel.data import ReadOptions

Command = TypeVar("Command", bound=Callable[..., None])

DATA_HELP = "A file, a folder, an s3:// address, task:NAME, or example, banking77 or clinc150."

DataOption = Annotated[
    list[str], typer.Option("--data", metavar="DATA", help=f"{DATA_HELP} Repeat it to merge.")
]
ModelOption = Annotated[
    str,
    typer.Option(
        "--model",
        metavar="MODEL",
        help="A checkpoint folder, an MLflow address such as models:/back/3, or 'base'.",
    ),
]
TaskModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="MODEL",
        help="A checkpoint folder, an MLflow address such as models:/back/3, or 'base'. By "
        "default a stored task's own, else the champion.",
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
TasksUriOption = Annotated[
    str | None,
    typer.Option(
        "--tasks-uri",
        metavar="URI",
        help="The store of tasks: BACKMODEL_TASKS_URI, else tasks.db in the home folder.",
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
NoHeaderOption = Annotated[
    bool,
    typer.Option(
        "--no-header", help="The first row is data. Column 1 is the text, and column 2 the label."
    ),
]
TagSeparatorOption = Annotated[
    str | None,
    typer.Option("--tag-separator", metavar="SEP", help="What joins several labels in one cell."),
]
CleanOption = Annotated[
    bool, typer.Option("--clean", help=Options.model_fields["clean"].description)
]
# With None, these two are as a stored task's settings have them.
TaskCleanOption = Annotated[
    bool | None, typer.Option("--clean/--no-clean", help=Options.model_fields["clean"].description)
]
TaskNamesOption = Annotated[
    bool | None,
    typer.Option("--names/--no-names", help=Options.model_fields["use_names"].description),
]
ObjectiveOption = Annotated[
    Literal["own", "unseen"] | None,
    typer.Option(
        "--objective",
        help="Score held-out rows of your own labels, or episodes of unseen classes. By default "
        "own, unless the data divides its classes or the config has [exam].",
    ),
]
HoldoutOption = Annotated[
    str | None,
    typer.Option("--holdout", metavar="DATA", help="Rows to test on, and never train on."),
]
PreferOption = Annotated[
    Literal["accuracy", "speed"],
    typer.Option("--prefer", help="With speed, the fastest model within a point of the best wins."),
]
ExamplesOption = Annotated[
    str | None, typer.Option(metavar="DATA", help="Labelled texts: one a class is enough.")
]
TestsOption = Annotated[
    str | None,
    typer.Option("--tests", metavar="DATA", help="Labelled real traffic, to measure the task on."),
]
NoneLabelOption = Annotated[
    str | None,
    typer.Option("--none-label", metavar="NAME", help="The label of rows that belong to no class."),
]
UnlabelledOption = Annotated[
    str | None,
    typer.Option("--unlabelled", metavar="DATA", help="Texts of the kind that will come."),
]
ExamplesEncodingOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Where it differs from --encoding.")
]
AddressOption = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="A Ray cluster: RAY_ADDRESS, else a private one."),
]
LabelOption = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="NAME", help="A class, by name. Repeat it for each."),
]
LabelFileOption = Annotated[
    str | None,
    typer.Option(metavar="FILE", help='Classes: one name a line, or {"name": "description"}.'),
]
NamesOption = Annotated[
    bool, typer.Option("--names/--no-names", help=Options.model_fields["use_names"].description)
]
DeviceOption = Annotated[
    Device,
    typer.Option("--device", help="Where the model runs. With auto, on a GPU if there is one."),
]
ExactOption = Annotated[bool, typer.Option("--exact", help="Use full precision.")]


def _read_options(
    *,
    text_columns: TextColumnOption = None,
    label_column: LabelColumnOption = None,
    encoding: EncodingOption = None,
    no_header: NoHeaderOption = False,
    tag_separator: TagSeparatorOption = None,
    tasks_uri: TasksUriOption = None,
) -> "ReadOptions":
    from backmodel.data import ReadOptions

    return ReadOptions(
        tuple(text_columns or ()),
        label_column,
        encoding,
        tasks_uri=tasks_uri,
        header=not no_header,
        tag_separator=tag_separator,
    )


def reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags that say how to read data. It gets them as `reading`."""
    flags = inspect.signature(_read_options).parameters

    @wraps(command)
    def gathering(**given: Any) -> None:
        reading = _read_options(**{name: given.pop(name) for name in flags})
        command(**given, reading=reading)

    own = inspect.signature(command).parameters.values()
    every = [it for each in own for it in (flags.values() if each.name == "reading" else [each])]
    gathering.__annotations__ = {it.name: it.annotation for it in every}
    vars(gathering)["__signature__"] = inspect.Signature(every)
    return gathering


def flag_of(name: str) -> str:
    """The flag for one of the classifier's arguments."""
    return {"labels": "--label", "use_names": "--no-names"}.get(name, f"--{name.replace('_', '-')}")


def with_flags(sentence: str) -> str:
    """The sentence, with the options that it names in backticks as flags."""
    return re.sub(rf"`({'|'.join(Options.model_fields)})`", lambda m: flag_of(m[1]), sentence)


def classification_flags(command: Command) -> Command:
    """Give a command a flag for each of `Options`. Its `**options` are None unless given."""
    *own, _ = inspect.signature(command).parameters.values()
    for name, field in Options.model_fields.items():
        flag = "--names" if name == "use_names" else flag_of(name)
        if field.annotation is bool:
            flag = f"{flag}/--no-{flag.removeprefix('--')}"
        usual = f" By default, {field.default}." if isinstance(field.default, float) else ""
        option = typer.Option(flag, help=with_flags(field.description or "") + usual)
        optional: Any = field.annotation
        kind = command.__annotations__[name] = Annotated[optional | None, option]
        own.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        )
    vars(command)["__signature__"] = inspect.Signature(own)
    return command


@contextmanager
def naming_flags() -> Iterator[None]:
    """The classifier's errors name its arguments, and here those are flags."""
    try:
        yield
    except InputError as error:
        flag = flag_of(error.field.partition("[")[0])
        raise SettingsError(f"{flag}: {with_flags(error.problem)}") from None
