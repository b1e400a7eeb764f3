"""The manual's examples, and its links."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from backmodel.cli import main
from backmodel.config import Settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/integrations.md"])
def test_the_python_examples_run(page):
    """The server's tests run those that need one."""
    examples = [block for block in blocks(page, "python") if "127.0.0.1" not in block]
    assert examples
    for example in examples:
        exec(example, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_headings_find_them(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.+)", path.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = re.findall(r"\]\(([\w./-]*)#([^)]+)\)", page.read_text("utf-8"))
    assert [it for it in links if it[1] not in anchors(page.parent / (it[0] or page.name))] == []


def test_the_guides_commands_work_in_order(tmp_path, monkeypatch, capsys):
    """As written, on `base`. It leaves out those that need a server, a teacher or a sweep."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BACKMODEL_HOME", str(tmp_path / "home"))
    for line in "".join(blocks("docs/guide.md", "sh")).splitlines():
        if line.startswith("echo "):
            subprocess.run(line, shell=True, check=True)
        elif line.startswith("backmodel "):
            with pytest.raises(SystemExit) as ended:
                main(shlex.split(line)[1:])
            assert ended.value.code == 0, line
    printed = " ".join(capsys.readouterr().out.split())
    assert "backmodel task import tickets todo.xlsx" in printed
    assert "on 128 tests" in printed
    assert "from tickets import task" in printed


def test_every_setting_is_documented():
    page = (ROOT / "docs/model.md").read_text("utf-8")
    assert [name for name in Settings.names() if f"`{name}`" not in page] == []
