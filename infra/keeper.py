"""Run a command, and end it with all its descendants when standard input closes.

`python keeper.py COMMAND...` stands between a service and its owner, who holds the other end
of the pipe. The system closes that pipe even when the owner is killed, so nothing outlives it.
"""

import contextlib
import os
import select
import subprocess
import sys

import psutil

GRACE_SECONDS = 45


def keep(command: list[str]) -> int:
    """Return the command's exit status, once it and every process that it started are gone."""
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    # Remembered as we go: once a process dies, its children can no longer be traced to it.
    family: set[psutil.Process] = set()
    while child.poll() is None and not select.select([sys.stdin], [], [], 1)[0]:
        family = _living(family)
    family = _living(family)
    child.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(GRACE_SECONDS)
    for process in _living(family):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    status = child.wait()
    psutil.wait_procs(family, timeout=2)
    return status if status >= 0 else 128 - status


def _living(known: set[psutil.Process]) -> set[psutil.Process]:
    descendants = psutil.Process(os.getpid()).children(recursive=True)
    return {process for process in known if process.is_running()}.union(descendants)


if __name__ == "__main__":
    sys.exit(keep(sys.argv[1:]))
