import os
import re
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from backmodel.data import load_corpus
from backmodel.data.io.writing import check_destination
from backmodel.errors import DataError
from tests.backmodel.data.samples import ROWS, pairs, save, write


@pytest.mark.parametrize("secret", ["hunter2", "hun/ter2", "hun ter2", "hun@ter2"])
@pytest.mark.parametrize(
    "address", ["https://me:{}@host/a.csv", "s3://me:{}@bucket/a.csv?no_such=1", "s3://b/a?key={}"]
)
def test_an_error_shows_no_secret_of_an_address(address, secret):
    for use in (load_corpus, check_destination):
        with pytest.raises(DataError) as raised:
            use(address.format(secret))
        assert not re.search("hun|ter2", str(raised.value))


def bucket_of(folder):
    """As much of an object store as pyarrow's own S3 client needs for reading."""

    class Bucket(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            file = folder / unquote(url.path).removeprefix("/bucket").lstrip("/")
            if "list-type" in url.query:
                self.answer(200, self.listing(parse_qs(url.query).get("prefix", [""])[0]))
            elif file.name.startswith("secret"):
                self.answer(403, b"")
            elif not file.is_file():
                self.answer(404, b"")
            else:
                first, last = self.headers.get("Range", "=0-9999999").split("=")[1].split("-")
                self.answer(200, file.read_bytes()[int(first) : int(last) + 1])

        do_HEAD = do_GET

        def listing(self, prefix):
            keys = [str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_file()]
            items = [
                f"<Contents><Key>{key}</Key><Size>1</Size></Contents>"
                for key in keys
                if key.startswith(prefix)
            ]
            count = f"<KeyCount>{len(items)}</KeyCount>"
            return f"<ListBucketResult>{count}{''.join(items)}</ListBucketResult>".encode()

        def answer(self, status, body):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

    return Bucket


@pytest.fixture
def s3(tmp_path, http_server, monkeypatch):
    """The address of a key in a bucket that holds `tmp_path`."""
    # With keys, a region and an endpoint all given, the client has nothing to look up.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    query = f"endpoint_override={http_server(bucket_of(tmp_path))}&scheme=http&region=local"
    return lambda key: f"s3://user:hunter2@bucket/{key}?{query}"


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl.gz", "a.parquet", "a.xlsx"])
def test_a_file(tmp_path, s3, name):
    save(tmp_path / name)
    write(tmp_path / "a.labels.json", '{"007": "a spy"}')
    corpus = load_corpus([s3(name)])
    assert [text.text for text in corpus.texts] == [text for text, _ in ROWS]
    assert corpus.descriptions == {"007": "a spy"}
    assert corpus.origins["007"] == f"s3://bucket/{name}"


def test_a_prefix_is_a_folder(tmp_path, s3):
    write(tmp_path / "tickets/late/1.txt", "where is it")
    write(tmp_path / "tickets/lost/1.txt", "it is gone")
    assert pairs(s3("tickets/")) == [("where is it", "late"), ("it is gone", "lost")]


@pytest.mark.parametrize(
    ("key", "message"), [("a.csv", "does not exist"), ("secret.csv", "cannot be read")]
)
def test_an_error_names_the_object_and_not_the_password(s3, key, message):
    with pytest.raises(DataError, match=f"^s3://bucket/{key} {message}") as raised:
        pairs(s3(key))
    assert "hunter2" not in str(raised.value)


def test_no_other_kind_of_address_is_fetched(http_server, tmp_path):
    save(tmp_path / "a.csv")
    with pytest.raises(DataError, match="only s3:// addresses"):
        pairs(f"http://{http_server(bucket_of(tmp_path))}/bucket/a.csv")


def test_a_pipe_is_refused_rather_than_half_read(tmp_path):
    os.mkfifo(tmp_path / "a.csv")
    with pytest.raises(DataError, match="is a pipe"):
        pairs(tmp_path / "a.csv")


def test_a_blank_name_is_not_the_current_folder():
    with pytest.raises(DataError, match="name is blank"):
        pairs("")
