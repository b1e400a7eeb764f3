"""Why a request is not carried out. Every reason has a code, and every code a status."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from backmodel.errors import BackmodelError, DataError, InputError
from backmodel.limits import LimitError
from backmodel.tasks.errors import ConflictError, NoSuchTaskError, StoreError

Code = Literal[
    "malformed_json",
    "unauthorized",
    "forbidden",
    "not_found",
    "method_not_allowed",
    "conflict",
    "slow_body",
    "body_too_large",
    "not_json",
    "invalid_request",
    "limit_exceeded",
    "too_much_work",
    "overloaded",
    "internal_error",
    "unavailable",
    "timeout",
]

STATUSES: dict[Code, int] = {
    "malformed_json": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "slow_body": 408,
    "conflict": 409,
    "body_too_large": 413,
    "not_json": 415,
    "invalid_request": 422,
    "limit_exceeded": 422,
    "too_much_work": 422,
    "overloaded": 429,
    "internal_error": 500,
    "unavailable": 503,
    "timeout": 504,
}


class Refusal(BackmodelError):
    """An answer in place of predictions. `field` is the part of the request that is at fault."""

    def __init__(
        self, code: Code, problem: str, field: str = "", retry_after: int | None = None
    ) -> None:
        super().__init__(code, problem, field, retry_after)
        self.code = code
        self.problem = problem
        self.field = field
        self.retry_after = retry_after

    @classmethod
    def of(cls, error: BackmodelError) -> "Refusal":
        match error:
            case Refusal():
                return error
            case InputError():
                return cls("invalid_request", error.problem, error.field)
            case StoreError():
                return cls("unavailable", str(error), retry_after=5)
            case NoSuchTaskError():
                return cls("not_found", str(error))
            case ConflictError():
                return cls("conflict", str(error))
            case LimitError():
                return cls("limit_exceeded", str(error))
            case DataError():
                return cls("invalid_request", str(error))
        return cls("internal_error", str(error))

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}" if self.field else self.problem


@contextmanager
def renaming(fields: Mapping[str, str]) -> Iterator[None]:
    """Make errors speak of a request's parts by the names that another API gives them."""
    try:
        yield
    except (Refusal, InputError) as error:
        if ours := next((name for name in fields if error.field.startswith(name)), None):
            error.field = fields[ours] + error.field.removeprefix(ours)
        raise
