"""Child processes that end with their owner, and the ports that they listen on."""

import http.client
import ipaddress
import itertools
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from backmodel.errors import BackmodelError

LOOPBACK = "127.0.0.1"

# Above Ray's workers, and below Serve's replicas and what Linux gives to outgoing connections.
_QUIET_PORTS = range(20_000, 30_000)
_port_turns = itertools.count(secrets.choice(_QUIET_PORTS))


class LaunchError(BackmodelError):
    """A process did not start or stopped by itself, or a cluster cannot be reached."""


@dataclass(frozen=True)
class Service:
    """A running command. Its output goes to `log`, or to this process's own if that is None."""

    name: str
    process: subprocess.Popen[bytes]
    log: Path | None

    def check(self) -> None:
        """Raise if the command has ended."""
        if (status := self.process.poll()) is not None:
            raise LaunchError(f"{self.name} stopped with status {status}.{self._last_words()}")

    def wait_until(self, ready: Callable[[], bool], seconds: float = 300) -> None:
        """Return when `ready()` is true. Raise if the command ends or time runs out first."""
        deadline = time.monotonic() + seconds
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise LaunchError(
                    f"{self.name} is not ready after {seconds} s.{self._last_words()}"
                )
            time.sleep(0.1)

    def _last_words(self) -> str:
        if self.log is None:
            return ""
        lines = self.log.read_text(errors="replace").strip().splitlines()
        return f" Its log, {self.log}, ends:\n" + "\n".join(lines[-5:])


@contextmanager
def service(
    name: str,
    command: Sequence[str | Path],
    *,
    environment: Mapping[str, str] | None = None,
    log: Path | None = None,
    cwd: Path | None = None,
) -> Iterator[Service]:
    """Run `command`. On leaving, it gets SIGTERM, and whatever it leaves behind is killed.

    It runs in a session of its own, so Ctrl-C reaches only the owner, which can then stop its
    services in order.
    """
    with ExitStack() as stack:
        output = None
        if log is not None:
            log.parent.mkdir(parents=True, exist_ok=True)
            output = stack.enter_context(log.open("ab"))
        keeper = [sys.executable, "-P", str(Path(__file__).with_name("keeper.py"))]
        process = subprocess.Popen(
            [*keeper, *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment,
            cwd=cwd,
            start_new_session=True,
        )
        try:
            yield Service(name, process, log)
        finally:
            process.communicate()  # Closes the keeper's input, then waits for it.


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def url_host(host: str) -> str:
    """An IPv6 address needs brackets before a port."""
    return f"[{host}]" if ":" in host else host


def free_port() -> int:
    """A port that stays free while a slow server starts, since no outgoing connection takes it."""
    for _ in _QUIET_PORTS:
        port = _QUIET_PORTS[next(_port_turns) % len(_QUIET_PORTS)]
        with suppress(OSError), socket.create_server((LOOPBACK, port)):
            return port
    raise LaunchError(f"No port from {_QUIET_PORTS[0]} to {_QUIET_PORTS[-1]} is free. Free one.")


def require_port(port: int, flag: str, host: str = LOOPBACK) -> None:
    """Raise, naming the `flag` that sets it, unless a server could listen on `port` now."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0].lower()
        raise LaunchError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another port with {flag}."
        ) from None


def answers(port: int, path: str) -> bool:
    """Whether a GET of `path` on this machine gives 200. No proxy is consulted."""
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=10)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
