from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
    encoding: str | None = None
