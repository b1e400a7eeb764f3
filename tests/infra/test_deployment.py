"""The Dockerfile, the compose file and the manifests, as far as they can be checked unrun."""

import copy
import importlib
import json
import os
import re
import shlex
import subprocess
import tomllib
from importlib import metadata

import jsonschema
import kubernetes_validate
import pytest
import typer
import yaml

from serving.haproxy import SWITCHES
from tests.stack import BIN, ROOT

INFRA = ROOT / "infra"
# KubeRay's resource schemas, as kuberay-1.7.0-raycluster.json and so on.
SCHEMAS = ROOT / os.environ.get("KUBERAY_SCHEMAS", "../shared/schemas")
DOCKERFILE = (INFRA / "Dockerfile").read_text()
COMPOSE = yaml.safe_load((INFRA / "compose.yaml").read_text())
MANIFESTS = [
    manifest
    for file in sorted(INFRA.glob("kuberay/*.yaml"))
    for manifest in yaml.safe_load_all(file.read_text())
]
BY_NAME = {m["metadata"]["name"]: m for m in MANIFESTS if m["apiVersion"] == "ray.io/v1"}
RAY = {
    "RayCluster": BY_NAME.pop("backmodel"),
    "RayJob": BY_NAME.pop("backmodel-sweep"),
    "RayService": BY_NAME.pop("backmodel-api"),
    **BY_NAME,
}
RAY_KINDS = list(RAY)


def find(tree, key):
    """Every value under `key`, at any depth."""
    if isinstance(tree, dict):
        if key in tree:
            yield tree[key]
        tree = list(tree.values())
    if isinstance(tree, list):
        for branch in tree:
            yield from find(branch, key)


def containers(tree):
    return [container for group in find(tree, "containers") for container in group]


def closed(schema):
    """The same schema, but a field that it does not name is an error."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    result = {key: closed(value) for key, value in schema.items()}
    if result.get("type") == "object" and "properties" in result:
        result.setdefault("additionalProperties", False)
    return result


def parse(command):
    """Parse a command line as its real program would, without running it."""
    program, *arguments = command
    if program == "sweeps/gamma_lambda.py":
        assert os.access(ROOT / program, os.X_OK)
        program, arguments = "backmodel", ["sweep", *arguments]
    name, *flags = arguments
    if program == "backmodel":
        app = typer.Typer()
        app.command()(metadata.entry_points(group="backmodel.commands")[name].load())
        parser = typer.main.get_command(app)
    else:
        parser = metadata.entry_points(group="console_scripts")[program]
        group = importlib.import_module(parser.module).cli
        parser = group.commands[name]
    return parser.make_context(name, flags).params


@pytest.mark.skipif(not SCHEMAS.is_dir(), reason="KUBERAY_SCHEMAS names no folder")
@pytest.mark.parametrize("kind", RAY_KINDS)
def test_ray_resources_fit_kuberays_schemas(kind):
    schema = json.loads((SCHEMAS / f"kuberay-1.7.0-{RAY[kind]['kind'].lower()}.json").read_text())
    validator = jsonschema.Draft4Validator(closed(schema))
    validator.validate(RAY[kind])

    misspelt = copy.deepcopy(RAY[kind])
    containers(misspelt)[-1]["resourses"] = {}
    assert not validator.is_valid(misspelt)


def test_other_resources_fit_kubernetes_schemas():
    others = [manifest for manifest in MANIFESTS if manifest["kind"] not in RAY]
    kinds = {"ConfigMap", "Deployment", "NetworkPolicy", "Service", "StatefulSet"}
    assert {m["kind"] for m in others} == kinds
    for manifest in others:
        kubernetes_validate.validate(manifest, "1.34", strict=True)


def test_a_network_policy_covers_every_pod_that_has_a_port_with_no_login():
    stores, api = (m["spec"] for m in MANIFESTS if m["kind"] == "NetworkPolicy")
    pods = [m["spec"]["template"] for m in MANIFESTS if m["kind"] in ("Deployment", "StatefulSet")]
    assert [[it["metadata"]["labels"]["app"] for it in pods]] == list(find(stores, "values"))
    serving = [it["metadata"]["labels"] for it in find(RAY["RayService"], "template")]
    assert serving == 2 * [api["podSelector"]["matchLabels"]]
    assert list(find(api, "port")) == [8000, 8265]


def test_compose_files_fit_the_specification():
    checker = [BIN / "check-jsonschema", "--builtin-schema=vendor.compose-spec"]
    result = subprocess.run([*checker, *INFRA.glob("compose*.yaml")], capture_output=True)
    assert result.returncode == 0, result.stdout.decode()


@pytest.mark.parametrize("kind", RAY_KINDS)
def test_clusters_get_a_token_and_name_the_pinned_ray(kind):
    pinned = re.search(r"^ray==(.+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)[1]
    assert list(find(RAY[kind], "rayVersion")) == [pinned]
    assert list(find(RAY[kind], "authOptions")) == [{"mode": "token"}]
    assert len(RAY[kind]["metadata"]["name"]) <= 47  # KubeRay adds suffixes to it.


@pytest.mark.parametrize("job", ["RayJob", "backmodel-batch"])
def test_jobs_run_on_a_cluster_like_the_standing_one(job):
    assert RAY[job]["spec"]["rayClusterSpec"] == RAY["RayCluster"]["spec"]


def test_the_batch_jobs_entrypoint_asks_for_as_many_workers_as_the_cluster_can_grow():
    flags = parse(shlex.split(RAY["backmodel-batch"]["spec"]["entrypoint"]))
    (group,) = RAY["RayCluster"]["spec"]["workerGroupSpecs"]
    assert flags["workers"] * flags["gpus_per_worker"] == group["maxReplicas"]


def test_one_service_builds_the_image_and_the_others_wait_for_it():
    services = {name: it for name, it in COMPOSE["services"].items() if "backmodel" in it["image"]}
    (builder,) = (name for name, service in services.items() if "build" in service)
    assert all(builder in it["depends_on"] for name, it in services.items() if name != builder)


def test_torch_reads_the_switch_that_keeps_the_image_from_needing_a_compiler():
    (name,) = re.findall(r"^ENV (TORCH_\w+)=1", DOCKERFILE, re.MULTILINE)
    assert f'getenv("{name}"' in metadata.distribution("torch").locate_file(
        "torch/_native/common_utils.py"
    ).read_text("utf-8")


def test_the_jobs_entrypoint_is_a_real_sweep_that_waits_for_a_gpu():
    flags = parse(shlex.split(RAY["RayJob"]["spec"]["entrypoint"]))
    assert flags["gpus_per_trial"] > 0
    assert flags["wait_minutes"] > 0


def test_every_container_command_is_real():
    parts = [*containers(MANIFESTS), *COMPOSE["services"].values()]
    commands = [part["command"] for part in parts if "command" in part]
    assert {command[0] for command in commands} == {"backmodel", "mlflow", "ray"}
    for command in commands:
        parse(command)
    with pytest.raises(Exception, match="No such option"):
        parse(["backmodel", "serve", "--prot=8000"])


def test_mlflow_accepts_the_host_that_its_clients_use():
    in_kubernetes = next(c for c in containers(MANIFESTS) if c["name"] == "mlflow")
    for tree, server in ((MANIFESTS, in_kubernetes), (COMPOSE, COMPOSE["services"]["mlflow"])):
        flags = parse(server["command"])
        hosts = [host.removesuffix(":*") for host in flags["allowed_hosts"].split(",")]
        assert set(find(tree, "MLFLOW_TRACKING_URI")) == {f"http://{hosts[0]}:{flags['port']}"}


def test_the_services_config_builds_the_application():
    from ray import serve
    from ray.serve.schema import ServeDeploySchema

    config = yaml.safe_load(RAY["RayService"]["spec"]["serveConfigV2"])
    applications = ServeDeploySchema.model_validate(config).applications
    assert [it.route_prefix for it in applications] == ["/", "/v1/zero-shot"]
    for written, application in zip(config["applications"], applications, strict=True):
        assert written.keys() <= type(application).model_fields.keys()
        module, _, name = application.import_path.partition(":")
        build = getattr(importlib.import_module(module), name)
        assert isinstance(build(application.args), serve.Application)


def test_every_serving_pod_has_haproxy_and_the_keys():
    for container in containers(RAY["RayService"]):
        variables = {variable["name"]: variable.get("value") for variable in container["env"]}
        assert variables["RAY_SERVE_ENABLE_HA_PROXY"] == "1"
        assert variables["RAY_SERVE_THROUGHPUT_OPTIMIZED"] == "1"
        assert SWITCHES.items() <= variables.items()
        assert {"BACKMODEL_API_KEY", "BACKMODEL_ADMIN_KEY", "PGPASSWORD"} <= variables.keys()


def test_secrets_are_references_that_the_manual_shows_how_to_make():
    secret = re.compile("PASSWORD|KEY|TOKEN")
    for container in containers(MANIFESTS):
        for variable in container.get("env", ()):
            assert "valueFrom" in variable or not secret.search(variable["name"])
    for variables in find(COMPOSE, "environment"):
        for name, value in variables.items():
            assert value.startswith("${") or not secret.search(name)

    used = {ref["name"] for key in ("secretRef", "secretKeyRef") for ref in find(MANIFESTS, key)}
    manual = (ROOT / "docs/cluster.md").read_text()
    assert used == set(re.findall(r"create secret generic (\S+)", manual))


def test_the_image_holds_every_package_and_a_real_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    lines = re.findall(r"^COPY (.+) \S+$", DOCKERFILE, re.MULTILINE)
    copied = {source for line in lines for source in line.split()}
    assert all((ROOT / source).exists() for source in copied)
    packages = project["tool"]["setuptools"]["packages"]["find"]["include"]
    assert {package.partition(".")[0] for package in packages} <= copied
    assert re.search(r"--extra (\w+)", DOCKERFILE)[1] in project["project"]["optional-dependencies"]


def test_manifests_use_only_images_that_the_dockerfile_builds():
    stages = re.findall(r"^FROM \S+ AS (\w+)", DOCKERFILE, re.MULTILINE)
    ours = {image for image in find(MANIFESTS, "image") if image.startswith("backmodel")}
    assert ours == {f"backmodel:{stage}" for stage in stages}
