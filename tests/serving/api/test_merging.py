import asyncio

from backmodel.options import Options
from backmodel.records import Text
from serving.api import merging
from serving.messages import Answer, Job, ModelId, TaskSpec
from serving.refusals import Refusal


def job(*texts, task="tickets", **options):
    return Job(tuple(map(Text, texts)), TaskSpec(task=task), Options(**options))


class Replica:
    """It answers with the texts themselves, once it is let."""

    def __init__(self):
        self.calls, self.free = [], asyncio.Event()
        self.merger = merging.Merger(self.classify)

    async def classify(self, job):
        self.calls.append(texts := [text.text for text in job.texts])
        await self.free.wait()
        if "poison" in texts:
            raise Refusal("internal_error", "The model failed.")
        return Answer(ModelId("back", "1"), texts)

    async def arrive(self, *jobs):
        asked = []
        for each in jobs:
            asked.append(asyncio.create_task(self.merger.classify(each)))
            for _ in range(3):
                await asyncio.sleep(0)
        return asked

    async def answers(self, asked):
        self.free.set()
        found = await asyncio.gather(*asked, return_exceptions=True)
        return [it.predictions if isinstance(it, Answer) else type(it) for it in found]


def run(monkeypatch, *jobs, leaving=None):
    monkeypatch.setattr(merging, "MAX_WAIT_SECONDS", 60)

    async def scene():
        replica = Replica()
        asked = await replica.arrive(*jobs)
        if leaving:
            asked[leaving].cancel()
        return await replica.answers(asked), replica.calls

    return asyncio.run(scene())


def test_jobs_that_come_during_a_call_share_the_next(monkeypatch):
    answers, calls = run(monkeypatch, job("a"), job("b", "c"), job("d"))
    assert answers == [["a"], ["b", "c"], ["d"]]
    assert calls == [["a"], ["b", "c", "d"]]


def test_other_tasks_and_options_are_kept_apart(monkeypatch):
    _, calls = run(monkeypatch, job("a"), job("b"), job("c", task="mail"), job("d", top_k=1))
    assert sorted(calls) == [["a"], ["b"], ["c"], ["d"]]


def test_a_call_is_bounded(monkeypatch):
    _, calls = run(monkeypatch, *(job(str(number)) for number in range(20)))
    assert list(map(len, calls)) == [1, merging.MAX_TEXTS, 3]


def test_one_jobs_fault_or_leaving_does_not_fail_the_others(monkeypatch):
    answers, _ = run(monkeypatch, job("a"), job("b"), job("poison"), job("c"), leaving=1)
    assert answers == [["a"], asyncio.CancelledError, Refusal, ["c"]]


def test_a_slow_call_does_not_hold_back_the_next():
    async def scene():
        replica = Replica()
        asked = await replica.arrive(job("a"), job("b"))
        async with asyncio.timeout(60):
            while len(replica.calls) < 2:
                await asyncio.sleep(0.01)
        return await replica.answers(asked)

    assert asyncio.run(scene()) == [["a"], ["b"]]
