"""Keeping the texts that a stored task was unsure of, without delaying any answer."""

import asyncio
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from backmodel.records import Text
from backmodel.tasks import unsure
from backmodel.tasks.errors import StoreError
from backmodel.tasks.records import TaskHead
from backmodel.tasks.store import TaskStore
from serving.log import logger


class Keeper:
    """Texts that come during a write go together in the next. An outage loses them."""

    def __init__(self, store: TaskStore, most: int) -> None:
        self._database, self._most = store.database, most
        self._waiting: dict[str, tuple[TaskHead, deque[Text]]] = {}
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1)

    def keep(self, head: TaskHead, texts: Sequence[Text]) -> None:
        if not (self._most and texts):
            return
        with self._lock:
            if not self._waiting:
                self._thread.submit(self._write)
            self._waiting.setdefault(head.epoch, (head, deque(maxlen=self._most)))[1].extend(texts)

    async def kept(self, head: TaskHead, most: int) -> list[Text]:
        """The newest first, with those that were still waiting."""
        return await asyncio.wrap_future(
            self._thread.submit(unsure.kept, self._database, head, most)
        )

    def _write(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, {}
        try:
            for head, texts in waiting.values():
                unsure.keep(self._database, head, list(texts), self._most)
        except StoreError as error:
            logger.warning("Some unsure texts were not kept. %s", error)
