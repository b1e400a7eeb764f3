"""Whatever a file holds, it is read or refused with a DataError. FUZZ_SCALE=100 runs for longer."""

import io
import json
import os
import random
import re
import zipfile
from contextlib import suppress

import pytest

from backmodel.data import ReadOptions, load_corpus
from backmodel.data.io.files import File
from backmodel.data.io.unlabelled import Unlabelled
from backmodel.data.io.writing import WRITERS
from backmodel.errors import DataError
from tests.backmodel.data.io.test_mail import mail, mbox
from tests.backmodel.data.samples import FORMATS, save, write

SCALE = int(os.environ.get("FUZZ_SCALE", "1"))
PIECES = [
    *(bytes([byte]) for byte in b"\0\xff\n\r\t\"',;|[]{}<>\\-09"),
    *(b"", b"\xef\xbb\xbf", b"\\ud83d", b"\\u0000", b"1e999", b"NaN", b"null", b"9" * 400),
]
KEYS = [
    *("text", "label", "split", "head", "tail", "tokens", "h", "t", "train", "oos_test", ""),
    *("head_start", "head_end", "tail_start", "tail_end", "name", "related", "description"),
    *("examples", "role", "content", "parts"),
]
ATOMS = [
    "",
    " ",
    "a",
    "b c",
    "user",
    "test",
    "\ud83d",
    "\0",
    0,
    1,
    -1,
    1.5,
    10**400,
    1e999,
    True,
    None,
]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:openpyxl")


def read_in_every_way(path, rng):
    """How many of the two readings succeeded. What is read to be classified must be writable."""
    read = 0
    with suppress(DataError):
        assert len(load_corpus(path))
        read += 1
    with suppress(DataError):
        texts = Unlabelled.open(File.at(path), ReadOptions())
        rows = [cells for batch in texts.batches(2) for cells, _ in batch]
        assert len(rows) == texts.size
        WRITERS[rng.choice(FORMATS)](io.BytesIO(), texts.schema, rows)
        read += 1
    return read


def damaged(content, rng):
    start = rng.randrange(len(content))
    piece = rng.choice([rng.choice(PIECES), rng.randbytes(1)])
    return content[:start] + piece + content[start + rng.choice([0, len(piece), len(piece), 20]) :]


def any_json(rng, depth=3):
    kind = rng.choice(["atom", "list", "object"]) if depth else "atom"
    if kind == "atom":
        return rng.choice(ATOMS)
    items = [any_json(rng, depth - 1) for _ in range(rng.randrange(4))]
    return items if kind == "list" else {rng.choice(KEYS): item for item in items}


def any_record(rng):
    def pair():
        return [rng.choice([0, 1, *ATOMS]), rng.choice([1, 1, 1, *ATOMS])]

    shape = rng.choice(
        [
            {},
            {"head": pair(), "tail": pair()},
            {"tokens": ["b", "c"], "h": ["", "", [pair()]], "t": ["", "", [pair()]]},
            dict(zip(KEYS[11:15], pair() + pair(), strict=True)),
        ]
    )
    return {"text": "b c", "label": "a", **shape, rng.choice(KEYS): any_json(rng, 2)}


@pytest.mark.parametrize("format", [*FORMATS, "csv.gz"])
def test_damaged_bytes(tmp_path, format):
    rng, path = random.Random(0), save(tmp_path / f"a.{format}")
    content, outcomes = path.read_bytes(), set()
    for _ in range(60 * SCALE):
        path.write_bytes(damaged(content, rng))
        outcomes.add(read_in_every_way(path, rng))
    assert 0 in outcomes


def test_a_sound_archive_of_a_damaged_workbook(tmp_path):
    rng, path = random.Random(0), save(tmp_path / "a.xlsx")
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    outcomes = set()
    for _ in range(40 * SCALE):
        name = rng.choice([name for name in parts if "theme" not in name])
        # Only values and names change, so that the XML parser lets the damage through.
        spot = rng.choice(
            list(re.finditer(rb'(?<==")[^"]*|(?<=>)[^<>]+|(?<= )\w+(?==)', parts[name]))
        )
        value = rng.choice(
            [b"", b"x", b"-1", b"999", b"hidden", b"s", b"d", b"9999999999", b"1e999"]
        )
        changed = parts[name][: spot.start()] + value + parts[name][spot.end() :]
        with zipfile.ZipFile(path, "w") as archive:
            for part, content in {**parts, name: changed}.items():
                archive.writestr(part, content)
        outcomes.add(read_in_every_way(path, rng))
    assert outcomes >= {0, 2}


def test_a_damaged_mailbox(tmp_path):
    rng, message = random.Random(0), mail(cte="base64")
    message.add_alternative("<p>Billed</p>", subtype="html")
    content, outcomes = mbox(path := tmp_path / "a.mbox", message).read_bytes(), set()
    for _ in range(100 * SCALE):
        path.write_bytes(damaged(content, rng))
        outcomes.add(read_in_every_way(path, rng))
    assert 2 in outcomes


def test_json_of_any_shape(tmp_path):
    rng, outcomes = random.Random(0), set()
    for _ in range(300 * SCALE):
        values = [rng.choice([any_json, any_record])(rng) for _ in range(rng.choice([1, 2]))]
        path = write(tmp_path / "a.json", "\n".join(map(json.dumps, values)))
        outcomes.add(read_in_every_way(path, rng))
    assert outcomes == {0, 1, 2}


def test_descriptions_of_any_shape(tmp_path):
    rng, path, outcomes = random.Random(0), save(tmp_path / "a.jsonl"), set()
    for _ in range(100 * SCALE):
        write(tmp_path / "a.labels.json", json.dumps({rng.choice(["007", ""]): any_json(rng)}))
        outcomes.add(read_in_every_way(path, rng))
    assert outcomes == {1, 2}
