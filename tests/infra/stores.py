"""PostgreSQL and an S3 store for the slow suite, on loopback, started and stopped by the tests."""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import boto3
import pytest

from infra.services import LOOPBACK, answers, free_port, service
from tests import stack

BUCKET = "backmodel"


@contextmanager
def postgresql(everywhere=False):
    """Yield a database's URI and, as in the manifests, the variable that holds its password.

    `everywhere` listens on every interface, which is only for a namespace with no way out.
    """
    debians = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    initdb = shutil.which("initdb", path=os.pathsep.join([*os.get_exec_path(), *debians]))
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    programs, port, password = Path(initdb).resolve().parent, free_port(), secrets.token_hex(8)

    with tempfile.TemporaryDirectory() as name:
        folder, user = Path(name), []
        (folder / "password").write_text(password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "postgres")
            user = ["setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"]
        login = ["--username=mlflow", "--pwfile=password", "--auth=scram-sha-256"]
        subprocess.run([*user, initdb, *login, "--no-sync", "data"], cwd=folder, check=True)
        (folder / "data/pg_hba.conf").write_text("host all all samenet scram-sha-256\n")

        listen = ["-h", LOOPBACK, "-p", str(port)]
        command = [*user, programs / "postgres", "-D", "data", "-k", folder, *listen]
        command += ["-h", "0.0.0.0"] * everywhere
        with service("PostgreSQL", command, log=folder / "log", cwd=folder) as server:
            probe = [programs / "pg_isready", "--quiet", *listen]
            server.wait_until(lambda: subprocess.run(probe).returncode == 0)
            uri = f"postgresql+psycopg2://mlflow@{LOOPBACK}:{port}/postgres"
            yield uri, {"PGPASSWORD": password}


@contextmanager
def seaweedfs(folder, everywhere=False):
    """Yield a boto3 client, and the variables that lead any S3 client to an empty BUCKET."""
    if shutil.which("weed") is None:
        pytest.skip("SeaweedFS's `weed` is not on the PATH")
    folder.mkdir()
    keys = {"accessKey": "tests", "secretKey": secrets.token_hex(8)}
    identity = {"name": "tests", "credentials": [keys], "actions": ["Admin", "Read", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.{kind}": free_port() for part in parts for kind in ("port", "port.grpc")}
    command = [
        *("weed", "server", f"-dir={folder}", f"-ip={LOOPBACK}", f"-ip.bind={LOOPBACK}"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=50"),
        *("-volume.preStopSeconds=0", "-volume.minFreeSpace=200MiB"),
        *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
        *["-s3.ip.bind=0.0.0.0"] * everywhere,
        *(f"-{flag}={port}" for flag, port in ports.items()),
    ]
    variables = {
        "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with service("SeaweedFS", command, log=folder / "log", cwd=folder) as server:
        server.wait_until(lambda: answers(ports["s3.port"], "/healthz"))
        client = boto3.client(
            "s3",
            endpoint_url=variables["AWS_ENDPOINT_URL"],
            aws_access_key_id=keys["accessKey"],
            aws_secret_access_key=keys["secretKey"],
            region_name=variables["AWS_DEFAULT_REGION"],
        )
        client.create_bucket(Bucket=BUCKET)
        yield client, variables
        stack.kill_service(server)  # Asked politely, it takes 30 s.
