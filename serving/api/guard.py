"""The checks that come before a body is parsed: the key, then the body's type and size."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from serving.api.access import ADMIN_KEY_VARIABLE, KEY_VARIABLE, Access
from serving.api.schemas import ErrorAnswer
from serving.config import Limits
from serving.refusals import Refusal
from serving.replica.service import Service


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def access_of(request: Request) -> Access:
    access: Access = request.app.state.access
    return access


def guarded_router(tag: str, *, admin: bool = False) -> APIRouter:
    """A router for routes that use the model, or with `admin` for those of stored tasks."""
    # This only tells /docs about the key. Dependencies run after the body has been read.
    bearer = HTTPBearer(auto_error=False, description=f"{KEY_VARIABLE} or {ADMIN_KEY_VARIABLE}")
    return APIRouter(
        tags=[tag],
        route_class=_AdminRoute if admin else _GuardedRoute,
        dependencies=[Depends(bearer)],
        responses={
            "4XX": {"model": ErrorAnswer, "description": "The request was refused"},
            "5XX": {"model": ErrorAnswer, "description": "No model or store answered in time"},
        },
    )


class _GuardedRoute(APIRoute):
    def authorize(self, request: Request) -> None:
        access_of(request).require_user(request.headers)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            self.authorize(request)
            if self.body_field:
                _require_json(request)
            return await handle(await _with_body_read(request, service_of(request).limits))

        return guarded


class _AdminRoute(_GuardedRoute):
    def authorize(self, request: Request) -> None:
        access_of(request).require_admin(request.headers)


def _require_json(request: Request) -> None:
    """Browsers let any site post other types to loopback unasked, so these are not read."""
    media_type = request.headers.get("content-type", "").partition(";")[0]
    if media_type.strip().lower() != "application/json":
        problem = "send JSON, with the header `Content-Type: application/json`."
        if media_type.startswith("multipart/"):
            problem += " The model reads only text, so leave out images and other files."
        raise Refusal("not_json", problem, "body")


async def _with_body_read(request: Request, limits: Limits) -> Request:
    """Read the body within `limits`, and give up on it as soon as it is past them."""
    body = bytearray()
    _require_size(int(request.headers.get("content-length", 0)), limits)
    try:
        async with asyncio.timeout(limits.seconds):
            async for chunk in request.stream():
                body += chunk
                _require_size(len(body), limits)
    except TimeoutError:
        problem = f"it did not arrive within the `seconds` limit of {limits.seconds:g}."
        raise Refusal("slow_body", problem, "body") from None

    if request.headers.get("content-encoding") == "zstd":  # TypeSafe's client, on Python 3.14
        body = bytearray(_unpacked(body, limits.body_bytes + 1))
        _require_size(len(body), limits)

    async def replay() -> dict[str, Any]:
        return {"type": "http.request", "body": bytes(body)}

    return Request(request.scope, replay)


def _unpacked(body: bytearray, most: int) -> bytes:
    import pyarrow as pa

    try:
        return bytes(pa.CompressedInputStream(pa.BufferReader(body), "zstd").read(most))
    except OSError:
        problem = "this is not zstd, as `Content-Encoding` says. Send it without that header."
        raise Refusal("malformed_json", problem, "body") from None


def _require_size(size: int, limits: Limits) -> None:
    if size > limits.body_bytes:
        problem = (
            f"it is over the `body_bytes` limit of {limits.body_bytes:,}. Send fewer texts at a "
            "time, use a stored task, or raise it with --limit body_bytes=N."
        )
        raise Refusal("body_too_large", problem, "body")
