"""Mail: an .eml file is one message, and an .mbox file is many. A text is a subject and a body."""

import email
import email.policy
import re
from collections.abc import Iterator
from contextlib import suppress
from email.message import EmailMessage, MIMEPart

from backmodel.data.io.columns import ReadOptions
from backmodel.data.io.files import KEEP_BYTES, File
from backmodel.errors import DataError
from backmodel.limits import MAX_FILE

FORMATS = ("eml", "mbox")
_HEADERS = {"message_id": "Message-ID", "date": "Date", "from": "From", "subject": "Subject"}
COLUMNS = tuple(_HEADERS)

_QUOTED_FROM = re.compile(r"^>(?=>*From )")


def read_mail(file: File, options: ReadOptions) -> Iterator[dict[str, str]]:
    """Each message's `text`, and the headers in `COLUMNS`."""
    for number, content in enumerate(_messages(file), 1):
        try:
            message = email.message_from_bytes(content, policy=email.policy.default)
            cells = {column: _header(message, name) for column, name in _HEADERS.items()}
            body = _body(message, options.encoding)
        except Exception:  # `email` meets damage with errors of every kind.
            raise DataError(
                f"{file.name}, message {number}: its MIME structure is damaged. Take it out."
            ) from None
        text = f"{cells['subject']}\n{body.strip()}".strip().replace("\r\n", "\n")
        yield {**cells, "text": text}


def _messages(file: File) -> Iterator[bytes]:
    """`mailbox` reads only local files that are not gzipped, and leaves `>From` quoted."""
    lines, size, limit = list[str](), 0, MAX_FILE.value
    is_mbox = file.format == "mbox"
    for line in file.lines(None, KEEP_BYTES):  # Each part of a message has its own charset.
        if is_mbox and line.startswith("From "):
            if lines:
                yield "".join(lines).encode(errors=KEEP_BYTES)
            lines, size = [line], 0
        elif lines or line.strip():
            lines.append(_QUOTED_FROM.sub("", line) if is_mbox else line)
        if (size := size + len(line)) > limit:
            raise MAX_FILE.error(f"{file.name} has a message of")
    if lines or not is_mbox:
        yield "".join(lines).encode(errors=KEEP_BYTES)


def _header(message: EmailMessage, name: str) -> str:
    """Decoded as free text. The parsers of addresses and dates drop what is not to their rules."""
    written = next((it for key, it in message.raw_items() if key.lower() == name.lower()), "")
    return str(email.policy.default.header_fetch_parse("Subject", written)).strip()


def _body(message: EmailMessage, encoding: str | None) -> str:
    """The plain text if there is any, or else the words of the HTML. Attachments are not read."""
    if (plain := _content(message.get_body(("plain",)), encoding)).strip():
        return plain
    if not (html := _content(message.get_body(("html",)), encoding)):
        return ""
    import html_text

    return str(html_text.extract_text(html))


def _content(part: MIMEPart | None, encoding: str | None) -> str:
    """`encoding` is for a part that declares no charset that Python knows."""
    if part is None or not isinstance(content := part.get_payload(decode=True), bytes):
        return ""
    with suppress(LookupError):
        return content.decode(part.get_content_charset(""), "replace")
    return content.decode(encoding or "utf-8", "replace")
