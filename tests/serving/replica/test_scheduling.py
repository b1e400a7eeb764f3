import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from backmodel.cancellation import cancellable
from backmodel.records import Label, Text
from serving.messages import Job, TaskSpec
from serving.refusals import Refusal
from serving.replica.scheduling import MAX_BATCH, Backlog, Batcher, run_on
from serving.replica.service import predict_together
from tests import stack
from tests.serving.server import LABELS, TEXTS, in_process, refusal, started


def test_a_lone_item_starts_at_once_and_those_that_come_meanwhile_go_together():
    batches, release = [], threading.Event()

    def work(items):
        batches.append(items)
        release.wait()
        return [-item for item in items]

    async def send():
        batcher = Batcher(work)
        calls = [asyncio.create_task(batcher(0))]
        await asyncio.to_thread(stack.wait_until, lambda: batches, interval=0.001)
        calls += [asyncio.create_task(batcher(item)) for item in range(1, 6)]
        await asyncio.sleep(0)
        calls.pop(2).cancel()
        await asyncio.sleep(0.01)
        release.set()
        return await asyncio.gather(*calls)

    assert asyncio.run(send()) == [0, -1, -3, -4, -5]
    assert batches == [[0], [1, 3, 4, 5]]


def test_one_bad_job_fails_no_other_in_its_batch(checkpoint, tmp_path):
    service, labels = started(model=str(checkpoint), home=tmp_path), tuple(map(Label, LABELS))
    texts = [(TEXTS[0],), (None,), (TEXTS[1], TEXTS[0])]
    calls = [service.call(Job(tuple(map(Text, it)), TaskSpec(labels=labels)), None) for it in texts]

    async def send():
        batcher, release = Batcher(predict_together), threading.Event()
        batcher.thread.submit(release.wait)
        asyncio.get_running_loop().call_later(0.01, release.set)
        return await asyncio.gather(*map(batcher, calls), return_exceptions=True)

    first, bad, last = asyncio.run(send())
    assert isinstance(bad, Exception)
    assert [it.prediction.label for it in first + last] == ["billing", "shipping", "billing"]


def test_long_work_stops_when_its_caller_has_gone():
    began = threading.Event()

    def endless():
        for _ in cancellable(count()):
            began.set()

    async def leave(threads):
        call = asyncio.create_task(run_on(threads, endless))
        await asyncio.to_thread(began.wait)
        call.cancel()
        return await asyncio.wait_for(run_on(threads, str, "the thread is free"), 60)

    assert asyncio.run(leave(ThreadPoolExecutor(1))) == "the thread is free"


def test_a_full_backlog_turns_long_jobs_away_and_lets_quick_ones_in():
    backlog = Backlog(timeout=60)
    with backlog.admit(45), backlog.admit(0.05), pytest.raises(Refusal) as refused:
        backlog.admit(10).__enter__()
    assert (refused.value.code, refused.value.retry_after) == ("overloaded", 10)
    with backlog.admit(10), pytest.raises(Refusal, match="fewer texts"):
        backlog.admit(46).__enter__()


def test_a_stuck_model_gives_time_outs_and_then_a_full_queue(checkpoint, tmp_path, monkeypatch):
    def ask(texts=TEXTS[:1]):
        return server.post("/v1/zero-shot", texts=texts, labels=LABELS)

    release, limits = threading.Event(), {"seconds": 4, "queue": 2}
    with in_process(model=str(checkpoint), home=tmp_path, limits=limits) as server:
        assert "fewer texts" in refusal(ask(["a " * 4_000] * 1_000), 422, "too_much_work")
        server.service._quick.thread.submit(release.wait)
        with ThreadPoolExecutor(MAX_BATCH + 8) as pool:
            responses = list(pool.map(lambda _: ask(), range(MAX_BATCH + 8)))
        assert server.health() == 200
        release.set()
        assert ask().status_code == 200
    by_status = {response.status_code: response for response in responses}
    assert by_status.keys() == {429, 504}
    assert "`queue` limit" in refusal(by_status[429], 429, "overloaded")
    assert by_status[429].headers["Retry-After"] == "1"
    assert "`seconds` limit" in refusal(by_status[504], 504, "timeout")
