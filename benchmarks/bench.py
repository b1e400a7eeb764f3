"""The data and results that the tables share. Each is made once and kept on disk."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from backmodel.data import Corpus, load_corpus


@cache
def _corpus(*paths: Path) -> Corpus:
    return load_corpus(paths)


@dataclass(frozen=True)
class Bench:
    """`split` is the rows or classes to score on: `val` while developing, and `test` at the end."""

    data: Path
    out: Path
    split: str
    seeds: int
    only: Sequence[str]

    def corpus(self, name: str) -> Corpus:
        """`name` is a file of `data` without its .parquet, or several joined by "+"."""
        return _corpus(*(self.data / f"{part}.parquet" for part in name.split("+")))

    def chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self.only or name in self.only]

    def result(self, key: str, measure: Callable[[], Any]) -> Any:
        """`measure()`, or what it gave in an earlier run."""
        path = self.out / self.split / f"{key}.json"
        if not path.exists():
            value = json.dumps(measure(), indent=2)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(value, "utf-8")
        return json.loads(path.read_text("utf-8"))


def peak_mib() -> float:
    """This process's own, on Linux. `getrusage` would start from the size of its parent."""
    (kib,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text("utf-8"))
    return int(kib) / 1024
