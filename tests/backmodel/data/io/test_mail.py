"""Mail is read as its reader would see it, however it was packed for sending."""

import gzip
import mailbox
from email.message import EmailMessage

import pytest

from backmodel.data import ReadOptions, load_corpus
from backmodel.data.io.files import File
from backmodel.data.io.unlabelled import Unlabelled
from backmodel.errors import DataError
from tests.backmodel.data.samples import pairs, write

SUBJECT, BODY = "Facture n° 7", "The café was billed £40.\nFrom now on, twice."
TEXT = f"{SUBJECT}\n{BODY}"


def mail(subject=SUBJECT, body=BODY, **packing):
    message = EmailMessage()
    message["From"], message["Subject"] = "Zoë <zoe@example.org>", subject
    message["Message-ID"], message["Date"] = "<1@example.org>", "Tue, 03 Mar 2026 09:15:00 +0000"
    message.set_content(body, **packing)
    return message


def text_of(folder, content, **options):
    (path := folder / "réclamation" / "1.eml").parent.mkdir(exist_ok=True)
    path.write_bytes(bytes(content))
    ((text, label),) = pairs(folder, **options)
    assert label == "réclamation"
    return text


def mbox(path, *messages):
    path.parent.mkdir(parents=True, exist_ok=True)
    box = mailbox.mbox(path)
    for message in messages:
        box.add(message)
    box.close()
    return path


@pytest.mark.parametrize("cte", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-1"])
def test_every_packing_gives_the_subject_and_the_body(tmp_path, cte, charset):
    content = bytes(mail(cte=cte, charset=charset))
    assert text_of(tmp_path, content) == TEXT
    assert text_of(tmp_path, b"\xef\xbb\xbf\r\n" + content.replace(b"\n", b"\r\n")) == TEXT
    assert text_of(tmp_path, content, encoding="cp1251") == TEXT


@pytest.mark.parametrize(("plain", "read"), [(BODY, BODY), (" ", "Billed twice & late")])
def test_html_is_read_only_in_place_of_plain_text_and_attachments_never(tmp_path, plain, read):
    message = mail(body=plain)
    message.add_alternative("<style>p {}</style><p>Billed <b>twice</b> &amp; late", subtype="html")
    message.add_attachment("an attached log", filename="log.txt")
    assert text_of(tmp_path, message) == f"{SUBJECT}\n{read}"


@pytest.mark.parametrize(
    "headers",
    ["", "Content-Type: text/plain; charset=unknown-8bit\n", "From: <@:;\nDate: soon\n"],
)
def test_mail_that_breaks_the_rules(tmp_path, headers):
    content = f"{headers}Subject: {SUBJECT}\n\n{BODY}"
    assert text_of(tmp_path, content.encode()) == TEXT
    assert text_of(tmp_path, content.encode("cp1252"), encoding="cp1252").endswith(BODY)


def test_mail_that_was_saved_again_as_utf16_is_refused(tmp_path):
    with pytest.raises(DataError, match="Save it as UTF-8"):
        text_of(tmp_path, str(mail()).encode("utf-16"))


def test_a_mailbox_to_classify_keeps_what_tells_its_messages_apart(tmp_path):
    path = mbox(tmp_path / "inbox.mbox", mail(cte="8bit", charset="latin-1"), mail("Hi", "Again"))
    (packed := tmp_path / "inbox.mbox.gz").write_bytes(gzip.compress(path.read_bytes()))
    for each in (path, packed):
        ((first, second),) = Unlabelled.open(File.at(each), ReadOptions()).batches(9)
        assert second[1].text == "Hi\nAgain"
        assert first[0] == {
            "file": each.name,
            "text": TEXT,
            "message_id": "<1@example.org>",
            "date": "Tue, 03 Mar 2026 09:15:00 +0000",
            "from": "Zoë <zoe@example.org>",
            "subject": SUBJECT,
        }


def test_a_mailbox_has_its_folders_label_or_else_its_own_name(tmp_path):
    login = "Can\u2019t log in"
    for name in (f"{login}.mbox", "billing/2026.mbox", "test/billing.mbox"):
        mbox(tmp_path / name, mail(name, ""), mail("", ""))
    write(tmp_path / "billing/note.txt", "A note")
    corpus = load_corpus(tmp_path)
    assert corpus.labels == [login, "billing", "billing", "billing"]
    assert corpus.partitions == ["", "", "", "test"]
    assert "3 rows with no text (file 'Can\u2019t log in.mbox, message 2'" in corpus.warnings[0]
    assert pairs(tmp_path / f"{login}.mbox") == [(f"{login}.mbox", login)]
