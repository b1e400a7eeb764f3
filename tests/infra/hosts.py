"""Hosts on one machine. Each has its own address, name, /tmp and home, and no model cache.

They are network namespaces on a bridge in this process's own, which must have no way out.
"""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from infra import embedded
from infra.services import service
from tests import stack

BRIDGE, GATEWAY = "hosts0", "10.77.0.1"

_SET_UP = """
mount -t tmpfs none /tmp && mkdir /tmp/home && echo '{}' >/tmp/home/ray_bootstrap_config.yaml &&
hostname "$0" && ip link set lo up && echo ready && exec sleep infinity
"""


def run(*command):
    subprocess.run(list(map(str, command)), check=True)


@dataclass
class Host:
    name: str
    ip: str
    pid: int
    logs: Path

    @property
    def tmp(self):
        """Its /tmp, as seen from outside."""
        return Path(f"/proc/{self.pid}/root/tmp")

    def inside(self, *command):
        return ["nsenter", f"--target={self.pid}", "--net", "--mount", "--uts", *command]

    def plug(self, is_in):
        run("ip", "link", "set", "dev", self.name, "up" if is_in else "down")

    def ray(self, *flags, **variables):
        """A node of Ray on this host, for the length of a block."""
        own = {
            "PATH": f"{stack.BIN}{os.pathsep}{os.environ['PATH']}",
            "HOME": "/tmp/home",
            "RAY_AUTH_TOKEN": os.environ["RAY_AUTH_TOKEN"],
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",  # so that it uses the host's own address
            "AWS_EC2_METADATA_DISABLED": "true",
            "HF_HUB_OFFLINE": "1",
        }
        start = ["ray", "start", "--block", f"--node-ip-address={self.ip}", *flags]
        return service(
            f"Ray on {self.name}",
            self.inside(*start, "--object-store-memory=300000000"),
            environment={**embedded._DEFAULTS, **embedded.PRIVATE, **own, **variables},
            log=self.logs / f"{self.name}.log",
        )


@contextmanager
def hosts(names, logs):
    with ExitStack() as cleanup:
        run("ip", "link", "add", "name", BRIDGE, "up", "type", "bridge")
        cleanup.callback(run, "ip", "link", "delete", BRIDGE)
        run("ip", "address", "add", f"{GATEWAY}/24", "dev", BRIDGE)
        made = []
        for number, name in enumerate(names, 2):
            command = ["unshare", "--net", "--mount", "--uts", "sh", "-c", _SET_UP, name]
            holder = cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            cleanup.callback(holder.kill)
            assert holder.stdout.readline() == b"ready\n"
            made.append(host := Host(name, f"10.77.0.{number}", holder.pid, logs))
            peer = ["peer", "name", "eth0", "netns", host.pid]
            run("ip", "link", "add", "name", name, "master", BRIDGE, "up", "type", "veth", *peer)
            cleanup.callback(run, "ip", "link", "delete", name)
            run(*host.inside("ip", "address", "add", f"{host.ip}/24", "dev", "eth0"))
            run(*host.inside("ip", "link", "set", "eth0", "up"))
            run(*host.inside("ip", "route", "add", "default", "via", GATEWAY))
        yield made
