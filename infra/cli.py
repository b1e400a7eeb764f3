"""`backmodel up`: everything on one machine."""

from typing import Annotated

import typer

from backmodel.cli.options import (
    CleanOption,
    DataOption,
    DeviceOption,
    EncodingOption,
    HoldoutOption,
    HomeOption,
    LabelColumnOption,
    NoHeaderOption,
    ObjectiveOption,
    PreferOption,
    SetOption,
    TagSeparatorOption,
    TasksUriOption,
    TextColumnOption,
    TrackingUriOption,
)


def up(
    data: DataOption = [],  # noqa: B006 (typer copies it)
    objective: ObjectiveOption = None,
    holdout: HoldoutOption = None,
    prefer: PreferOption = "accuracy",
    trials: Annotated[int | None, typer.Option(min=1, help="The sweep's trials.")] = None,
    minutes: Annotated[float | None, typer.Option(help="The sweep's time limit.")] = None,
    config: Annotated[str | None, typer.Option(metavar="FILE", help="The sweep's TOML.")] = None,
    assignments: SetOption = None,
    text_column: TextColumnOption = None,
    label_column: LabelColumnOption = None,
    encoding: EncodingOption = None,
    no_header: NoHeaderOption = False,
    tag_separator: TagSeparatorOption = None,
    clean: CleanOption = False,
    device: DeviceOption = "auto",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The model's.")] = 8000,
    mlflow_port: Annotated[int, typer.Option(min=1, max=65535, help="The MLflow UI's.")] = 5000,
    dashboard_port: Annotated[int, typer.Option(min=1024, max=65535, help="Ray's.")] = 8265,
    home: HomeOption = None,
    tracking_uri: TrackingUriOption = None,
    tasks_uri: TasksUriOption = None,
) -> None:
    """Start Ray and the MLflow UI, and serve until Ctrl-C: the champion, or else base.

    Meanwhile it sweeps --data, if that is given. The first time, it stores the bundled example as
    a task, and sweeps that.
    """
    from backmodel.registry import Registry
    from infra.up import Ports, run

    repeated = {"--data": data, "--set": assignments, "--text-column": text_column}
    single = {
        "--objective": objective,
        "--holdout": holdout,
        "--prefer": prefer,
        "--device": device,
        "--trials": trials,
        "--minutes": minutes,
        "--config": config,
        "--label-column": label_column,
        "--encoding": encoding,
        "--tag-separator": tag_separator,
    }
    flags = [f"{flag}={value}" for flag, values in repeated.items() for value in values or ()]
    flags += [f"{flag}={value}" for flag, value in single.items() if value is not None]
    flags += ["--clean"] * clean + ["--no-header"] * no_header
    ports = Ports(port, mlflow_port, dashboard_port)
    run(Registry(home, tracking_uri), tasks_uri, ports, sweep_flags=flags, always_sweep=bool(data))
