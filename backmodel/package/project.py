"""Writing the project: the task, the compiled model, and a copy of the code that answers."""

import json
import keyword
import re
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from backmodel.atomic import replacing
from backmodel.engine.encoder import OnnxEncoder
from backmodel.errors import SettingsError
from backmodel.package.task import TASK, PackagedTask
from backmodel.task import Task

MODULES = (
    *("engine/**/*", "package/__init__", "package/task", "task", "arguments", "inputs"),
    *("config", "options", "records", "cleaning", "cancellation", "errors", "phrases"),
)
LIBRARIES = ("numpy", "onnxruntime", "pydantic", "tokenizers")
CLEANING_LIBRARIES = ("html-text", "quotequail")

_INIT = '''\
"""A text classifier: `task.classify(texts)`, `task.scores(texts)` and `task.labels`."""

from pathlib import Path

from ._runtime.errors import BackmodelWarning, InputError
from ._runtime.package.task import PackagedTask
from ._runtime.records import Prediction

__all__ = ["BackmodelWarning", "InputError", "Prediction", "task"]

task = PackagedTask.load(Path(__file__).parent)
'''
_PYPROJECT = """\
# `backmodel package` writes this file and the folder {name}/ anew each time.
[build-system]
requires = ["setuptools>=77"]
build-backend = "setuptools.build_meta"

[project]
name = "{name}"
version = "{version}"
description = "A text classifier."
requires-python = ">=3.11"
dependencies = {dependencies}

[tool.setuptools.packages.find]
include = ["{name}", "{name}.*"]

[tool.setuptools.package-data]
{name} = ["py.typed", "{task}", "model/*"]
"""


def package_name(out: Path) -> str:
    """What the project in `out` is imported as. Raises unless one can safely be written there."""
    name = out.resolve().name.replace("-", "_")
    if not re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", name, re.ASCII) or keyword.iskeyword(name):
        raise SettingsError(
            f"The folder names the package, and Python cannot import {name!r}. "
            "Give --out a name of letters, digits and underscores, such as tickets."
        )
    if name in {*sys.stdlib_module_names, *LIBRARIES, "backmodel"}:
        raise SettingsError(f"{name} is already a module's name. Give --out another.")
    if out.is_file() or (any(out.glob("*")) and not (out / name / TASK).is_file()):
        raise SettingsError(f"{out} holds something other than a package. Give --out a new folder.")
    return name


def write(task: Task, origin: dict[str, Any], out: Path) -> None:
    """In a project that is already there, it replaces the package and pyproject.toml only."""
    name = package_name(out)
    if not isinstance(task.backbone.encoder, OnnxEncoder):
        raise SettingsError(
            f"The model {origin['model']['name']} runs only on torch, which a package lacks. Give "
            "--model base, or a model of the default method on a BERT encoder, with mean or CLS "
            "pooling and no entities."
        )
    libraries = LIBRARIES + CLEANING_LIBRARIES * task.cleans
    pyproject = _PYPROJECT.format(
        name=name,
        task=TASK,
        version=f"{origin.get('task', {}).get('revision', 0)}+{origin['model']['version']}",
        dependencies=json.dumps([_requirement(library) for library in libraries]),
    )
    with replacing(out / "pyproject.toml") as settings, replacing(out / name) as package:
        settings.write_text(pyproject, "utf-8")
        _copy_code(package / "_runtime")
        (package / "__init__.py").write_text(_INIT, "utf-8")
        (package / "py.typed").touch()
        PackagedTask(task, origin).save(package)


def _requirement(library: str) -> str:
    """From the release that wrote the files, up to the next major one."""
    major, minor, *_ = version(library).split(".")
    return f"{library}~={major}.{minor}"


def _copy_code(target: Path) -> None:
    """Its imports become relative, so that it never meets an installed backmodel."""
    root = Path(__file__).parent.parent
    for path in (path for pattern in MODULES for path in root.glob(f"{pattern}.py")):
        place = path.relative_to(root)
        dots, code = "." * len(place.parts), path.read_text("utf-8")
        (target / place).parent.mkdir(parents=True, exist_ok=True)
        code = re.sub(r"(?m)^( *from )backmodel\b\.?", rf"\1{dots}", code)
        (target / place).write_text(code, "utf-8")
    (target / "__init__.py").write_text('"""A copy of backmodel\'s engine."""\n', "utf-8")
