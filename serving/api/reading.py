"""Reading a paste or an upload, so that the page needs no reader of its own."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Annotated, Literal, Self

from fastapi import Body, Request, Response
from pydantic import BaseModel, Field, model_validator

from backmodel.data.io.columns import ReadOptions
from backmodel.data.io.guessing import has_header, is_label_guessed
from backmodel.data.preview import preview
from backmodel.records import Span
from serving.api import uploads
from serving.api.guard import access_of, guarded_router, service_of
from serving.api.samples import TEXT
from serving.api.schemas import UNLESS_NULL, Items, NonEmpty, Shape
from serving.refusals import Refusal

router = guarded_router("read")

# One at a time, so that reading holds bounded memory and takes no thread from other routes.
_READER = ThreadPoolExecutor(1)

Encoding = Literal["utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030"]


class Upload(Shape):
    name: NonEmpty = Field(max_length=255, description="Its extension gives the format")
    content: str = Field(description="In base64")


class ReadRequest(Shape):
    """A paste or a file. What is not said of its header and columns is guessed."""

    paste: NonEmpty | None = None
    file: Upload | None = Field(None, description="It needs what the task routes need")
    labelled: bool = True
    header: bool | None = None
    text_columns: Items[NonEmpty] = Field([], max_length=10)
    label_column: NonEmpty | None = None
    encoding: Encoding = Field("utf-8", description="Of a text file")

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if (self.paste is None) == (self.file is None):
            raise ValueError("give either `paste` or `file`.")
        return self


class ReadRow(BaseModel):
    """As an edit takes an example, or a review takes a text."""

    text: str
    head: Annotated[Span | None, UNLESS_NULL]
    tail: Annotated[Span | None, UNLESS_NULL]
    label: Annotated[str | list[str] | None, UNLESS_NULL]


class ReadAnswer(BaseModel):
    columns: list[str]
    text_columns: list[str] = Field(description="None of them, in a list of labels")
    label_column: str | None
    is_label_guessed: bool = Field(description="Other columns could be it, so ask the user")
    header: bool | None = Field(description="Null in a format that has no such row")
    rows: list[ReadRow]
    labels: list[str] = Field(description="Also those that came with no text")
    warnings: list[str]


@router.post("/v1/read", response_model=ReadAnswer)
async def read(
    request: Annotated[ReadRequest, Body(examples=[{"paste": f"{TEXT}\tbilling"}])],
    http: Request,
) -> Response:
    """Show the rows in cells from a spreadsheet, or in a file. Nothing is kept."""
    if request.file:
        access_of(http).require_admin(http.headers)
    try:
        async with asyncio.timeout(service_of(http).limits.seconds):
            work = _READER.submit(lambda: _answer(request).model_dump_json())
            return Response(await asyncio.wrap_future(work), media_type="application/json")
    except TimeoutError:
        raise Refusal("timeout", "Reading took too long. Try again with fewer rows.") from None


def _answer(request: ReadRequest) -> ReadAnswer:
    upload, labelled, header = request.file, request.labelled, request.header
    options = ReadOptions(request.text_columns, request.label_column, sheet_rows=True)
    if upload:
        source = uploads.uploaded(upload.name, upload.content)
        options = replace(options, encoding=request.encoding)
    else:
        source = uploads.pasted(request.paste or "", labelled=labelled)
    with source as file:
        if header is None:
            header = has_header(file, options, labelled=labelled, usually=bool(upload))
        found = preview(file, replace(options, header=header), labelled=labelled)
    return ReadAnswer(
        columns=list(found.table.columns),
        text_columns=list(found.columns.texts),
        label_column=found.columns.label,
        is_label_guessed=labelled and is_label_guessed(found.table, options, found.columns.texts),
        header=found.table.header,
        rows=[
            ReadRow(**text._asdict(), label=labels[0] if len(labels) == 1 else labels or None)
            for _, text, labels in found.rows
        ],
        labels=list(found.labels),
        warnings=list(found.warnings),
    )
