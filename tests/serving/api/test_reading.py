"""POST /v1/read."""

import base64
import io
import zipfile

import pytest

from backmodel.data import preview
from serving.api import uploads
from tests.backmodel.data.samples import save
from tests.serving.server import refusal

PAIRS = [("I was billed, twice", "billing"), ("Where is it?", "shipping"), ("A fee", "billing")]
TABS = "".join(f"{text}\t{label}\n" for text, label in PAIRS)
COMMAS = "".join(f'"{text}",{label}\n' for text, label in PAIRS)


@pytest.fixture
def paste(server):
    return lambda cells, **choices: server.post("/v1/read", paste=cells, **choices)


@pytest.fixture
def upload(server):
    def send(name, content, client=server.admin, **choices):
        file = {"name": name, "content": base64.b64encode(content).decode()}
        return client.post("/v1/read", json={"file": file, **choices})

    return send


def pairs(response):
    assert response.status_code == 200, response.text
    return [(row["text"], row.get("label")) for row in response.json()["rows"]]


def test_it_says_what_it_took_and_what_it_left(paste):
    assert paste("No.\tTicket\tTopic\n1\tA late fee\tbilling\n2\tLost\t\n3\t\tmusic\n").json() == {
        "columns": ["No.", "Ticket", "Topic"],
        "text_columns": ["Ticket"],
        "label_column": "Topic",
        "is_label_guessed": False,
        "header": True,
        "rows": [{"text": "A late fee", "label": "billing"}],
        "labels": ["billing", "music"],
        "warnings": [
            "Skipped 1 row with no label (row 3 'Lost').",
            "Took only the label from 1 row with no text (row 4 'music').",
        ],
    }


def test_a_row_has_the_number_that_a_spreadsheet_shows(upload):
    found = upload("a.csv", b'text,label\n"three\nshort\nlines",x\n\nWhere is it?,\n').json()
    assert found["warnings"] == ["Skipped 1 row with no label (row 4 'Where is it?')."]


def test_it_says_when_another_column_could_be_the_label(paste):
    cells = "Message\tAgent\tQueue\nA late fee\tAda\tbilling\nLost\tAda\tshipping\n"
    assert paste(cells).json()["is_label_guessed"]
    assert not paste(cells, label_column="Queue").json()["is_label_guessed"]
    assert not paste(TABS).json()["is_label_guessed"]


def test_with_no_header_an_id_or_a_date_is_not_the_text(paste):
    cells = "T-1001\t2024-03-01 09:15:00\tA late fee\nT-1002\t2024-03-02 10:00:00\tLost it\n"
    assert pairs(paste(cells, labelled=False)) == [("A late fee", None), ("Lost it", None)]
    assert paste(cells).json()["text_columns"] == ["column 3"]


@pytest.mark.parametrize(
    "cells",
    [
        TABS,
        COMMAS,
        TABS.replace("\n", "\r\n\r\n"),
        f"Ticket\tTopic\n{TABS}",
        f"Ticket,Topic\n{COMMAS}",
        f"March\n\ntext\tlabel\n{TABS}",
        f"No label\t\n{TABS}",
    ],
)
def test_pastes_that_mean_the_same(paste, cells):
    assert pairs(paste(cells)) == PAIRS


def test_quotes_are_read_as_they_were_meant(paste):
    assert pairs(paste('"two\nlines ""here"""\tx')) == [('two\nlines "here"', "x")]
    assert pairs(paste('"stray\tx\nother"\ty')) == [('"stray', "x"), ('other"', "y")]


def test_a_label_with_a_columns_name_is_no_header(paste):
    assert len(pairs(paste("Why?\tquestion\nA fee\tbilling\nHow?\tquestion"))) == 3
    names = paste("billing\nquestion\nlost, or late").json()
    assert (names["rows"], names["labels"]) == ([], ["billing", "question", "lost, or late"])


def test_an_unknown_header_is_suspected_and_can_be_chosen(paste):
    rows = [("a long text, b, c", "x"), ("another text, e, f", "x")]
    cells = "Betreff\tThema\n" + "\n".join(map("\t".join, rows))
    assert "Is that row a header?" in paste(cells).json()["warnings"][0]
    assert pairs(paste(cells, header=True)) == rows
    swapped = paste(cells, header=True, text_columns=["Thema"], label_column="Betreff")
    assert pairs(swapped) == [row[::-1] for row in rows]


@pytest.mark.parametrize("cells", ["Hi, one\nSo, two", 'id,text\n1,"Hi, one"\n2,"So, two"'])
def test_unlabelled_texts_keep_their_commas(paste, cells):
    assert pairs(paste(cells, labelled=False)) == [("Hi, one", None), ("So, two", None)]


@pytest.mark.parametrize("format", ["csv", "tsv", "xlsx", "json", "jsonl"])
def test_files_with_columns_of_any_name(upload, tmp_path, format):
    path = save(tmp_path / f"a.{format}", [("Betreff", "Thema"), *PAIRS])
    assert pairs(upload(path.name.upper(), path.read_bytes())) == PAIRS


def test_an_exports_apostrophe_is_undone(upload):
    assert pairs(upload("a.csv", b"text,label\n'=1+1,'-x\n'tis,y")) == [
        ("=1+1", "-x"),
        ("'tis", "y"),
    ]


def test_a_file_needs_the_admin_key(upload, server):
    refusal(upload("a.csv", COMMAS.encode(), client=server.client), 401, "unauthorized")


def test_a_name_is_never_opened(upload, paste, task_file):
    assert pairs(upload(str(task_file), COMMAS.encode())) == PAIRS
    assert paste(str(task_file)).json()["labels"] == [str(task_file)]


@pytest.mark.parametrize(
    ("name", "content", "choices", "words"),
    [
        ("a.csv", b"text,label\ncaf\xe9 au lait,x", {}, "choose its encoding."),
        ("a.csv", b'text,label\n"open,x\nb,y', {}, "a.csv, line 2: a quoted field"),
        ("a.csv", b"a,x\nd,x\nb, c,x", {}, "line 3: 3 fields where other rows have 2"),
        ("a.csv", b"text,label\na,x", {"label_column": "queue"}, "has no column 'queue'"),
        ("a.csv", b"a,b\nc,d", {"text_columns": ["a"], "label_column": "a"}, "cannot be both"),
        ("a.csv", b"text\na", {}, "has only texts"),
        ("a.csv", b"", {}, "a.csv is empty"),
        ("a.jsonl", b'{"text": {"a": 1}, "label": "x"}', {}, "expected a string"),
        ("a.xlsx", b"not a workbook", {}, "not a readable workbook"),
        ("a.csv.gz", b"", {}, "Save it as .csv"),
    ],
)
def test_refusals_make_sense_on_the_page(upload, name, content, choices, words):
    message = refusal(upload(name, content, **choices), 422, "invalid_request")
    assert words in message
    assert [it for it in ("--", "backmodel-", "input.") if it in message] == []


def test_it_takes_one_source_in_base64(server):
    file = {"name": "a.csv", "content": "né"}
    for body in ({}, {"paste": "a", "file": file}, {"file": file}):
        refusal(server.admin.post("/v1/read", json=body), 422, "invalid_request")


def test_what_is_unpacked_and_returned_is_bounded(paste, upload):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as workbook:
        workbook.writestr("sheet", bytes(uploads.MAX_WORKBOOK_MB * 10**6 + 1))
    assert "unpacks to" in refusal(upload("a.xlsx", packed.getvalue()), 422, "limit_exceeded")
    assert "rows" in refusal(paste("a\tb\n" * (preview.MAX_ROWS + 1)), 422, "limit_exceeded")
    assert "columns" in refusal(paste("a\t" * preview.MAX_COLUMNS + "a"), 422, "limit_exceeded")
