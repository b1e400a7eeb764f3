"""The manual's examples, and its links."""

import re
from pathlib import Path

import pytest

from backmodel.cli import main
from backmodel.config import Settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/integrations.md"])
def test_the_python_examples_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    for block in blocks:
        exec(block, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_headings_find_them(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.+)", path.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = re.findall(r"\]\(([\w./]*)#([^)]+)\)", page.read_text("utf-8"))
    assert [it for it in links if it[1] not in anchors(page.parent / (it[0] or page.name))] == []


def test_the_guides_commands_work_in_order(checkpoint, tmp_path, monkeypatch, capsys):
    """All that need no server and no sweep, on a tiny model."""
    page = (ROOT / "docs/guide.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BACKMODEL_HOME", str(tmp_path / "home"))
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], {})
    lines = re.findall(r"^backmodel ((?!sweep|promote|task rollback).+)", page, re.MULTILINE)
    assert len(lines) > 5
    for line in lines:
        with pytest.raises(SystemExit) as ended:
            main(line.replace("--model base", f"--model {checkpoint}").split())
        assert ended.value.code == 0, line
    assert "backmodel task import tickets todo.xlsx" in capsys.readouterr().out


def test_every_setting_is_documented():
    page = (ROOT / "docs/model.md").read_text("utf-8")
    assert [name for name in Settings.names() if f"`{name}`" not in page] == []
