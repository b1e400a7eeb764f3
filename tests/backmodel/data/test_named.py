import hashlib
import socket
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from backmodel.data import ReadOptions, load_corpus, named
from backmodel.errors import DataError
from tests.backmodel.data.samples import ROWS, SHARED, needs_public_data, save


@pytest.fixture
def publish(http_server, monkeypatch):
    """Point a name at a folder that is served on loopback."""

    def point(name, folder, **changes):
        address = http_server(partial(SimpleHTTPRequestHandler, directory=folder))
        entry = replace(named.PUBLISHED[name], address=f"http://{address}/", **changes)
        monkeypatch.setitem(named.PUBLISHED, name, entry)

    return point


@pytest.fixture
def published(tmp_path, publish):
    (tmp_path / "site").mkdir()
    file = save(tmp_path / "site" / "train.csv")
    checksum = hashlib.sha256(file.read_bytes()).hexdigest()
    publish("banking77", file.parent, checksums={file.name: checksum})
    return file


def test_it_is_downloaded_once_and_credited(tmp_path, published, capsys):
    first = load_corpus(["banking77"], home=tmp_path)
    published.unlink()
    assert load_corpus(["banking77"], ReadOptions(["body"], "queue"), tmp_path) == first
    assert len(first) == len(ROWS)
    out, err = capsys.readouterr()
    assert out == ""
    assert "Casanueva et al. (2020), PolyAI. Licence: CC BY 4.0" in err


def test_a_download_that_differs_is_not_kept(tmp_path, published):
    published.write_text("text,label\nsomething,else\n")
    with pytest.raises(DataError, match="SHA-256"):
        load_corpus(["banking77"], home=tmp_path)
    assert not (tmp_path / "data").exists()


def test_a_copy_that_was_changed_is_refused(tmp_path, published):
    load_corpus(["banking77"], home=tmp_path)
    (tmp_path / "data/banking77/train.csv").write_text("text,label\nsomething,else\n")
    with pytest.raises(DataError, match=r"train\.csv is not the published file"):
        load_corpus(["banking77"], home=tmp_path)


def test_offline_the_message_says_where_to_put_the_file(tmp_path, published, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        entry = replace(named.PUBLISHED["banking77"], address=address)
        monkeypatch.setitem(named.PUBLISHED, "banking77", entry)
        with pytest.raises(DataError, match=f"Cannot download {address}train.csv") as raised:
            load_corpus(["banking77"], home=tmp_path)
        place = tmp_path / "data/banking77/train.csv"
        assert f"save it as {place}." in str(raised.value)
        place.parent.mkdir(parents=True)
        published.rename(place)
        assert len(load_corpus(["banking77"], home=tmp_path)) == len(ROWS)


@needs_public_data
@pytest.mark.parametrize(
    ("name", "rows", "classes", "test_rows"),
    [("banking77", 13_083, 77, 3_080), ("clinc150", 22_500, 150, 4_500)],
)
def test_the_publishers_own_files(tmp_path, publish, name, rows, classes, test_rows):
    publish(name, SHARED / "originals" / name)
    corpus = load_corpus([name], home=tmp_path)
    assert (len(corpus), len(corpus.rows_by_label)) == (rows, classes)
    assert corpus.partitions.count("test") == test_rows
