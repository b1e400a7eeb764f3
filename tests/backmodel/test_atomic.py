from pathlib import Path

import pytest

from backmodel.atomic import replacing


def write(path, text, is_folder):
    with replacing(path) as draft:
        if is_folder:
            draft.mkdir()
        (draft / text if is_folder else draft).write_text(text)
        if text == "broken":
            raise ValueError(text)


def read(path):
    return "".join(it.read_text() for it in (path.iterdir() if path.is_dir() else [path]))


@pytest.mark.parametrize("is_folder", [False, True])
def test_only_a_finished_draft_replaces_the_old_content(tmp_path, is_folder):
    path = tmp_path / "parent" / "target"
    write(path, "first", is_folder)
    with pytest.raises(ValueError, match="broken"):
        write(path, "broken", is_folder)
    assert read(path) == "first"
    write(path, "second", is_folder)
    assert (read(path), list(path.parent.iterdir())) == ("second", [path])


def test_ctrl_c_between_the_renames_leaves_the_old_folder(tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    write(path := tmp_path / "target", "first", True)
    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(path, "second", True)
    assert (read(path), list(tmp_path.iterdir())) == ("first", [path])
