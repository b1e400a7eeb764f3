"""Data sets that go by a name: the bundled example, and public ones that are downloaded once."""

import hashlib
import sys
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from backmodel.data.io.writing import whole_file
from backmodel.errors import DataError
from backmodel.home import resolve_home

EXAMPLE = "example"
EXAMPLE_TESTS = Path(__file__).with_name("example_tests.csv")
EXAMPLE_UNLABELLED = Path(__file__).with_name("example_unlabelled.txt")

_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Published:
    """Files under `address`, each with its SHA-256."""

    credit: str
    address: str
    checksums: Mapping[str, str]


PUBLISHED = {
    "banking77": Published(
        credit="Banking77, by Casanueva et al. (2020), PolyAI. Licence: CC BY 4.0.",
        address="https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/"
        "57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data/",
        checksums={
            "train.csv": "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
            "test.csv": "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
        },
    ),
    "clinc150": Published(
        credit="CLINC150, by Larson et al. (2019). Licence: CC BY 3.0.",
        address="https://raw.githubusercontent.com/clinc/oos-eval/"
        "828f8093932c8fe6ca7936c3d2e52903b1c523de/data/",
        checksums={
            "data_full.json": "36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0"
        },
    ),
}


def is_named(source: str | Path) -> bool:
    """Whether `source` is a data set's name. A file that is called `example` is `./example`."""
    return source == EXAMPLE or source in PUBLISHED


def fetch(name: str, home: str | Path | None = None) -> list[Path]:
    """The data set's files, present and verified. A public one's credit goes to standard error."""
    if name == EXAMPLE:
        return [Path(__file__).with_name("example.csv")]
    published = PUBLISHED[name]
    print(published.credit, file=sys.stderr)
    paths = [resolve_home(home) / "data" / name / file for file in published.checksums]
    for path in paths:
        address, checksum = published.address + path.name, published.checksums[path.name]
        if not path.exists():
            _download(address, path, checksum)
        elif hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
            raise DataError(
                f"{path} is not the published file: its SHA-256 differs. Delete it to have it "
                f"downloaded, or replace it with {address}."
            )
    return paths


def _download(address: str, path: Path, checksum: str) -> None:
    remedy = f"Get it another way, and save it as {path}."
    try:
        with urllib.request.urlopen(address, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read()
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        raise DataError(f"Cannot download {address} ({cause}). {remedy}") from None
    if hashlib.sha256(content).hexdigest() != checksum:
        raise DataError(f"{address} did not give the published file: its SHA-256 differs. {remedy}")
    with whole_file(path) as file:
        file.write(content)
