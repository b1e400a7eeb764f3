"""Every failure leaves in one shape: `{"error": {"code": ..., "message": ...}}`."""

from collections.abc import Mapping, Sequence

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from backmodel.errors import BackmodelError
from serving.api.schemas import UNION_TAGS
from serving.log import log_failure
from serving.refusals import STATUSES, Refusal

# For these, pydantic's own wording speaks of Python.
_PROBLEMS = {
    "missing": "this is required. /docs has an example.",
    "model_attributes_type": "this should be a JSON object. /docs has an example.",
    "string_unicode": "this holds half of a surrogate pair. Cut texts between whole characters.",
}


def install(api: FastAPI) -> None:
    api.exception_handler(BackmodelError)(_refused)
    api.exception_handler(RequestValidationError)(_invalid)
    api.exception_handler(HTTPException)(_not_routed)
    api.exception_handler(Exception)(_crashed)


async def _refused(_: Request, error: BackmodelError) -> JSONResponse:
    return _respond(Refusal.of(error))


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    first = error.errors()[0]
    kind, (_body, *place) = first["type"], first["loc"]
    if kind == "json_invalid":
        problem = f"this is not JSON: {first['ctx']['error']} (character {place[0]})."
        return _respond(Refusal("malformed_json", problem, "body"))
    if kind == "value_error":
        problem = str(first["ctx"]["error"])
    else:
        problem = _PROBLEMS.get(kind) or f"{first['msg'][0].lower()}{first['msg'][1:]}."
    return _respond(Refusal("invalid_request", problem, _path(place)))


async def _not_routed(request: Request, error: HTTPException) -> JSONResponse:
    if error.status_code == 400:  # FastAPI's answer to a body that it could not even decode.
        problem = "this cannot be read as JSON. Send it in UTF-8, in the shape that /docs shows."
        refusal = Refusal("malformed_json", problem, "body")
    elif error.status_code == 405:
        problem = f"This route does not take {request.method}. /docs lists the routes."
        refusal = Refusal("method_not_allowed", problem)
    else:
        refusal = Refusal("not_found", "There is no such route. /docs lists them.")
    return _respond(refusal, error.headers)


async def _crashed(_: Request, error: Exception) -> JSONResponse:
    return _respond(Refusal("internal_error", log_failure("The server", error)))


def _respond(refusal: Refusal, headers: Mapping[str, str] | None = None) -> JSONResponse:
    body = {"error": {"code": refusal.code, "message": str(refusal)}}
    response = JSONResponse(body, STATUSES[refusal.code], headers)
    if refusal.retry_after is not None:
        response.headers["Retry-After"] = str(refusal.retry_after)
    if refusal.code == "unauthorized":
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _path(place: Sequence[str | int]) -> str:
    """Write a place as `examples[3].label`."""
    steps = (step for step in place if step not in UNION_TAGS)
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    return path.removeprefix(".") or "body"
