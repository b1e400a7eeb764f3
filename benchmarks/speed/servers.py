"""`backmodel serve` as a user starts it, from this tree or from an earlier commit's."""

import asyncio
import csv
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import aiohttp
import psutil

from benchmarks.rows import Rows
from infra.services import LOOPBACK, Service, answers, free_port, service

ROOT = Path(__file__).parents[2]
TASK = "banking"

Body = dict[str, Any]


@dataclass(frozen=True)
class Server:
    url: str
    service: Service

    @property
    def processes(self) -> list[psutil.Process]:
        return psutil.Process(self.service.process.pid).children(recursive=True)

    def mib(self) -> float:
        """Of all its processes, Ray's included. A page that several share counts once."""
        total = 0
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
        return total / 2**20

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Even an idle Ray takes processor time, which a peer's user would not pay."""
        with ExitStack() as resuming:
            for process in self.processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
                    resuming.callback(process.resume)
            yield

    def rate(self, bodies: Sequence[Body], clients: int = 1, route: str = "episodic") -> float:
        """The texts a second. Each client has a connection of its own, and a failure raises."""
        waiting = iter(bodies)

        async def client() -> None:
            async with aiohttp.ClientSession(raise_for_status=True) as session:
                for body in waiting:
                    async with session.post(f"{self.url}/v1/{route}", json=body) as response:
                        await response.json()

        async def all_clients() -> None:
            await asyncio.gather(*(client() for _ in range(clients)))

        began = time.perf_counter()
        asyncio.run(all_clients())
        return sum(len(body["texts"]) for body in bodies) / (time.perf_counter() - began)


def in_requests(texts: Sequence[str], size: int, **rest: Any) -> list[Body]:
    return [{"texts": texts[at : at + size], **rest} for at in range(0, len(texts), size)]


@contextmanager
def home_with(examples: Rows, tree: Path = ROOT) -> Iterator[Path]:
    """A new home folder, in which that tree has stored the examples as TASK."""
    with TemporaryDirectory() as folder:
        with (file := Path(folder, "examples.csv")).open("w", newline="") as rows:
            csv.writer(rows).writerows([("text", "label"), *examples])
        command = _backmodel("task", "import", TASK, file, "--home", folder)
        subprocess.run(command, env=_variables(tree), check=True, stdout=subprocess.DEVNULL)
        yield Path(folder)


@contextmanager
def served(home: Path, model: str | Path, *flags: str, tree: Path = ROOT) -> Iterator[Server]:
    port = free_port()
    command = _backmodel("serve", "--home", home, "--model", model, "--port", port, *flags)
    variables, log = _variables(tree), home / "log"
    # Ray's workers would import the current folder's packages.
    with service("The server", command, environment=variables, log=log, cwd=home) as running:
        running.wait_until(lambda: answers(port, "/healthz"))
        yield Server(f"http://{LOOPBACK}:{port}", running)


def _backmodel(*arguments: object) -> list[str]:
    return [sys.executable, "-P", "-m", "backmodel", *map(str, arguments)]


def _variables(tree: Path) -> dict[str, str]:
    return {**os.environ, "PYTHONPATH": str(tree.absolute())}
