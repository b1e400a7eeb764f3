import subprocess
import sys

import pytest

from backmodel.cli import run
from backmodel.errors import DataError


def test_help_lists_every_command_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "backmodel", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    listed = {line.split()[0] for line in result.stdout.splitlines() if line.strip()}
    assert listed >= {"inspect", "train", "evaluate", "classify", "promote"}
    assert listed >= {"sweep", "report", "serve", "up"}
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "ray", "mlflow", "pyarrow", "numpy", "fastapi"}


def test_version(backmodel):
    status, out, _ = backmodel("--version")
    assert (status, out.split()[0]) == (0, "backmodel")


def test_a_misspelt_command_gets_a_suggestion(backmodel):
    status, _, err = backmodel("clasify")
    assert status == 2
    assert "'classify'" in err


def test_a_users_mistake_is_one_line(capsys):
    def command(name: str):
        raise DataError(f"{name} is [bold]wrong[/bold].")

    with pytest.raises(SystemExit, match="1"):
        run(command, ["a.csv"])
    assert capsys.readouterr() == ("", "Error: a.csv is [bold]wrong[/bold].\n")


def test_a_bug_is_not_passed_off_as_a_mistake():
    with pytest.raises(ZeroDivisionError):
        run(lambda: 1 / 0, [])
