"""Brief requests on one task share a call to a replica, which costs more than their texts do."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import Context
from dataclasses import dataclass, field, replace

from backmodel.records import Text
from serving.messages import Answer, Job
from serving.refusals import Refusal

MAX_TEXTS = 16  # in a call that still takes more
# Calls go out at least this often, so that an overload fills the queue and adds replicas.
MAX_WAIT_SECONDS = 0.05
_ONE_TEXTS_FAULT = ("internal_error", "too_much_work")


@dataclass
class _Call:
    answer: asyncio.Task[Answer] = field(init=False)
    texts: list[Text] = field(default_factory=list)
    is_sent: bool = False


class Merger:
    """A lone job goes at once. Those that come while it is out go together in the next call.

    No job joins a call that has left, so each sees every edit that was made before it came.
    """

    def __init__(self, send: Callable[[Job], Awaitable[Answer]]) -> None:
        self._send = send
        self._latest: dict[Job, _Call] = {}

    async def classify(self, job: Job) -> Answer:
        call = self._open_call(job._replace(texts=()))
        start = len(call.texts)
        call.texts += job.texts
        try:
            answer = await asyncio.shield(call.answer)
        except Refusal as refusal:
            if refusal.code in _ONE_TEXTS_FAULT and len(call.texts) > len(job.texts):
                return await self._send(job)
            raise
        return replace(answer, predictions=answer.predictions[start : start + len(job.texts)])

    def _open_call(self, kind: Job) -> _Call:
        last = self._latest.get(kind)
        if last and not last.is_sent and len(last.texts) < MAX_TEXTS:
            return last
        call = self._latest[kind] = _Call()
        # In a request's own context, Serve would cancel the call when that client left.
        call.answer = asyncio.create_task(self._after(last, call, kind), context=Context())
        return call

    async def _after(self, last: _Call | None, call: _Call, kind: Job) -> Answer:
        try:
            if last:
                await asyncio.wait([last.answer], timeout=MAX_WAIT_SECONDS)
            call.is_sent = True
            return await self._send(kind._replace(texts=tuple(call.texts)))
        finally:
            if self._latest.get(kind) is call:
                del self._latest[kind]
