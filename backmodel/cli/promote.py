"""`backmodel promote`: move the champion, forward or back."""

import shlex
from typing import Annotated

import typer

from backmodel.cli.options import HomeOption, TrackingUriOption


def promote(
    version: Annotated[str, typer.Argument(metavar="VERSION", help="A version's number.")],
    name: Annotated[str, typer.Option("--name", help="The registered model.")] = "back",
    home: HomeOption = None,
    tracking_uri: TrackingUriOption = None,
) -> None:
    """Make a version the champion. Name an older one to roll back."""
    from backmodel.registry import Registry

    registry = Registry(home, tracking_uri)
    previous = registry.champion(name)
    registry.promote(name, version)
    print(f"Version {version} of {name} is the champion. Servers that follow it switch shortly.")
    if previous and int(previous.version) != int(version):
        undo = ["backmodel", "promote", previous.version]
        undo += [] if name == "back" else ["--name", name]
        undo += ["--home", str(home)] if home else []
        same_store = ", with the same --tracking-uri" if tracking_uri else ""
        print(f"To undo this{same_store}: {shlex.join(undo)}")
