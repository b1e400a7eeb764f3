"""The `backmodel` command. Each subcommand is a plain function, imported when it is named."""

import errno
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import EntryPoint, entry_points, version
from typing import Annotated, Any, NoReturn

import typer

from backmodel.errors import BackmodelError, BackmodelWarning

# Packages that sit above this one add their commands through this group of entry points.
_GROUP = "backmodel.commands"
_BUILT_IN = (
    "inspect",
    "train",
    "evaluate",
    "check",
    "classify",
    "review",
    "task",
    "teach",
    "package",
    "promote",
)
_WINDOWS = (
    "Warning: backmodel is for Linux. On Windows, use WSL: sweeps and serving fail outside it."
)
_STOPS = ("SIGTERM", "SIGHUP")


def main(args: Sequence[str] | None = None) -> None:
    """Run `backmodel` with `args`, or with the program's own arguments, and exit."""
    args = sys.argv[1:] if args is None else args
    commands = [EntryPoint(name, f"{__name__}.{name}:{name}", _GROUP) for name in _BUILT_IN]
    commands += entry_points(group=_GROUP)
    named = [command for command in commands if command.name in args[:1]]

    app = _new_app()
    app.callback(no_args_is_help=True)(_backmodel)
    for command in named or commands:
        if isinstance(loaded := command.load(), typer.Typer):
            app.add_typer(loaded, name=command.name)
        else:
            app.command(command.name)(loaded)
    _execute(app, args, "backmodel")


def run(function: Callable[..., object], args: Sequence[str] | None = None) -> None:
    """Run one command's function as a program of its own, and exit."""
    app = _new_app()
    app.command()(function)
    _execute(app, args, None)


def _new_app() -> typer.Typer:
    # Help is plain text: rich markup would read "[start, end]" as a tag and drop it.
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _execute(app: typer.Typer, args: Sequence[str] | None, name: str | None) -> None:
    """A user's mistake or a full machine ends in one line. A bug keeps its traceback."""
    if sys.platform == "win32":
        typer.echo(_WINDOWS, err=True)
    try:
        with _unwinding_on_signals(), _flushing_output(), warnings.catch_warnings():
            warnings.showwarning = partial(_show_warning, warnings.showwarning)
            app(args, prog_name=name)
    except BackmodelError as error:
        _fail(str(error))
    except MemoryError:
        _fail("There is not enough memory. Free some, or give less data.")
    except OSError as error:
        if "No usable temporary directory" in str(error):  # How `tempfile` reports a full disk.
            _fail(f"{error.strerror}. Make room, or set TMPDIR to another folder.")
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        place = f" for {error.filename}" if error.filename else ""
        _fail(f"{os.strerror(error.errno)}{place}. Make room, and run the command again.")


def _fail(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    sys.exit(1)


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """`kill` and a closed terminal act as Ctrl-C does, so that unfinished files are removed."""
    with ExitStack() as stack:
        for stop in signal.valid_signals():
            # `nohup` hands SIGHUP down ignored, and Windows has none.
            if getattr(stop, "name", "") in _STOPS and signal.getsignal(stop) == signal.SIG_DFL:
                signal.signal(stop, lambda number, _: sys.exit(128 + number))
                stack.callback(signal.signal, stop, signal.SIG_DFL)
        yield


@contextmanager
def _flushing_output() -> Iterator[None]:
    """Python would flush it only as it exits, and report a failure there in its own words."""
    try:
        yield
    finally:
        try:
            print(end="", flush=True)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if not isinstance(error, BrokenPipeError):  # as after `| head`, which is no fault
                raise OSError(error.errno, error.strerror, "standard output") from None


def _show_warning(usual: Callable[..., None], message: Warning | str, *details: Any) -> None:
    if isinstance(message, BackmodelWarning):
        typer.echo(f"Warning: {message}", err=True)
    else:
        usual(message, *details)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"backmodel {version('backmodel')}")
        raise typer.Exit


def _backmodel(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Tune and serve a text classifier that learns a new class from its name and a few examples."""
