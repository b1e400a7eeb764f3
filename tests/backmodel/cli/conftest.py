from typing import NamedTuple

import pytest

from backmodel.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def backmodel(capsys, monkeypatch, tmp_path):
    """Run the command in this process, in `tmp_path`, with a home of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BACKMODEL_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)

    def run(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(arg) for arg in args])
        return Outcome(ended.value.code, *capsys.readouterr())

    return run
