"""`backmodel serve`."""

from typing import Annotated

import typer

from backmodel.cli.options import (
    AddressOption,
    CleanOption,
    DeviceOption,
    EncodingOption,
    ExactOption,
    HomeOption,
    LabelColumnOption,
    ModelOption,
    NoHeaderOption,
    TagSeparatorOption,
    TasksUriOption,
    TextColumnOption,
    TrackingUriOption,
)
from backmodel.config import CHAMPION


def serve(
    model: ModelOption = CHAMPION,
    task: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FILE",
            help="Prepare a file of examples once, for requests to name. Repeat it for several.",
        ),
    ] = None,
    keep_unsure: Annotated[
        int,
        typer.Option(
            min=0, metavar="N", help="Store each stored task's last N unsure texts, for review."
        ),
    ] = 0,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8000,
    allow_anonymous: Annotated[
        bool,
        typer.Option("--allow-anonymous", help="Listen beyond loopback without BACKMODEL_API_KEY."),
    ] = False,
    haproxy: Annotated[
        bool,
        typer.Option(
            "--haproxy", help="A faster proxy for several replicas. It listens on every interface."
        ),
    ] = False,
    limit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=N",
            help="Change a limit, such as texts=4096 or seconds=120. GET /v1/model lists them.",
        ),
    ] = None,
    min_replicas: Annotated[int, typer.Option(min=1, help="Several go through a proxy.")] = 1,
    max_replicas: Annotated[int, typer.Option(min=1, help="Under load.")] = 1,
    gpus_per_replica: Annotated[float, typer.Option(min=0, help="Such as 0.25.")] = 0,
    exact: ExactOption = False,
    device: DeviceOption = "auto",
    metrics_port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="A private Ray's Prometheus port; else any free one."),
    ] = None,
    address: AddressOption = None,
    text_column: TextColumnOption = None,
    label_column: LabelColumnOption = None,
    encoding: EncodingOption = None,
    no_header: NoHeaderOption = False,
    tag_separator: TagSeparatorOption = None,
    clean: CleanOption = False,
    home: HomeOption = None,
    tracking_uri: TrackingUriOption = None,
    tasks_uri: TasksUriOption = None,
) -> None:
    """Serve a model and the stored tasks over HTTP, and follow them as they change."""
    from serving.config import Limits, ServerConfig, parse_pairs
    from serving.haproxy import check_haproxy, haproxy_mode

    config = ServerConfig.of(
        {
            "model": model,
            "exact": exact,
            "device": device,
            "home": home,
            "tracking_uri": tracking_uri,
            "tasks_uri": tasks_uri,
            "keep_unsure": keep_unsure,
            "tasks": parse_pairs("--task", "NAME=FILE", task),
            "text_columns": text_column or (),
            "label_column": label_column,
            "encoding": encoding,
            "header": not no_header,
            "tag_separator": tag_separator,
            "clean": clean,
            "min_replicas": min_replicas,
            "max_replicas": max_replicas,
            "gpus_per_replica": gpus_per_replica,
            "limits": Limits.of(parse_pairs("--limit", "NAME=N", limit)),
            "allow_anonymous": allow_anonymous,
        }
    )
    if haproxy:
        check_haproxy(address, allow_anonymous)
    with haproxy_mode(haproxy):
        from serving.server import serve_until_stopped

        serve_until_stopped(config.anchored(), host, port, address, metrics_port)
