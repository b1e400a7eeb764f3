"""The estimate of a job, against the work that the job then does. Work is counted, not timed."""

import asyncio
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest

from backmodel import Classifier, cleaning
from backmodel.errors import InputError
from backmodel.inference.matching import Matcher
from backmodel.model import Model
from backmodel.model.tokenization import Tokenizer
from backmodel.options import Options
from backmodel.records import Example, Label, Text
from serving.messages import Job, TaskSpec
from serving.replica import estimation
from serving.replica.deployment import _on
from serving.replica.following import Served
from serving.replica.named import NamedTask
from serving.replica.scoring import classify, task_for
from serving.replica.workload import Pace
from tests.conftest import FILLER, TOPICS

pytestmark = pytest.mark.filterwarnings("ignore::backmodel.errors.BackmodelWarning")

LABELS = TaskSpec(labels=(Label("billing"), Label("shipping")))
# Each makes one kind of work far greater, or far smaller, than a text's length suggests.
PIECES = [
    *("\n" + "\u200b" * 8, "\n" + "\x7f" * 8, " " * 50, "!", "👍", "╬", "한", "q" * 101),
    *(", and billings", ". shippings ", "\n> quoted", "<p>refund</p>", "\nFrom: a"),
]


@pytest.fixture
def served(checkpoint, base):
    """The tiny network, behind the default encoder's rules for what makes a token."""
    model = Classifier.load(checkpoint)._model
    ours, real = model.tokenizer.backend, base._model.tokenizer.backend
    ours.normalizer, ours.pre_tokenizer = real.normalizer, real.pre_tokenizer
    tokenizer = Tokenizer(ours, max_tokens=16, max_windows=4)
    return Served(Classifier(replace(model, tokenizer=tokenizer)), Pace(1e-4, 1e-4), {}, None)


@pytest.fixture
def done(monkeypatch):
    """The work done so far, under the names of `Work`'s fields."""
    done = Counter()

    def count(owner, name, measure):
        function = getattr(owner, name)

        def counted(*args):
            result = function(*args)
            done.update(measure(*args))
            return result

        monkeypatch.setattr(owner, name, counted)

    def scored(matcher, queries):
        windows = len(queries.lengths)
        return {"windows": windows, "comparisons": windows * len(matcher.support.classes)}

    count(cleaning, "_own_words", lambda text: {"cleaned": len(text)})
    count(
        Tokenizer, "_spelt", lambda it, text: {"texts": 1, "characters": len(spelt(it, text).text)}
    )
    count(Model, "encode", lambda _, tokens: {"tokens": tokens.lengths.sum()})
    count(Matcher, "__init__", lambda it, *_: {"fitted": len(it.support.classes)})
    count(Matcher, "uncalibrated", scored)
    return done


spelt = Tokenizer._spelt


def answer(served, job):
    return classify(task_for(served, job), job)


def draw_text(rng):
    parts = [" ".join(rng.choices(TOPICS + FILLER, k=rng.choice([1, 4, 30])))]
    parts += [rng.choice(PIECES) * rng.choice([1, 3, 12, 200]) for _ in range(rng.randrange(3))]
    return Text("".join(parts))


def draw_task(rng):
    names = [*rng.sample(TOPICS, rng.randint(2, 5)), *["other"] * rng.randrange(2)]
    examples = [Example(draw_text(rng), rng.choice(names)) for _ in range(rng.choice([0, 9, 60]))]
    labels = [
        Label(name, rng.choice([None, draw_text(rng).text]), tuple(TOPICS[: rng.randrange(3)]))
        for name in names
    ]
    return TaskSpec(tuple(examples), tuple(labels))


def draw_options(rng, **fixed):
    flags = {name: rng.random() < 0.4 for name in ("multi_label", "abstain", "explain")}
    precision = None if flags["multi_label"] else rng.choice([None, 0.01])
    return Options(**flags, **fixed, use_names=rng.random() < 0.7, precision=precision)


@pytest.mark.parametrize("seed", range(12))
def test_the_estimate_bounds_the_work(served, done, seed):
    """A task is new, then cached, then edited, then named, with other options each time."""
    rng = random.Random(seed)
    spec, clean = draw_task(rng), rng.random() < 0.4
    for each in (spec, spec, spec._replace(examples=spec.examples[1:]), TaskSpec(task="named")):
        if each.task:
            task = served.classifier.prepare(spec.examples, spec.labels, clean=clean)
            served.tasks["named"], clean = NamedTask(None, task, None, 1e-4), False
        texts = tuple(draw_text(rng) for _ in range(rng.randint(1, 6)))
        job = Job(texts, each, draw_options(rng, clean=clean))
        preparing, classifying = estimation.work(served, job)
        done.clear()
        with suppress(InputError):  # Options that do not suit a task may cost work too.
            answer(served, job)
        bound = vars(preparing + classifying)
        assert {kind: count for kind, count in done.items() if count > bound[kind]} == {}


def test_the_estimate_of_tokens_is_exact(served, done):
    rng = random.Random(0)
    job = Job(tuple(draw_text(rng) for _ in range(30)), draw_task(rng), Options(multi_label=True))
    job = job._replace(task_spec=LABELS._replace(examples=job.task_spec.examples))
    preparing, classifying = estimation.work(served, job)
    answer(served, job)
    assert preparing.tokens + classifying.tokens == done["tokens"]


def test_clauses_with_no_tokens_are_not_encoded_by_the_thousand(served, done):
    job = Job((Text("hi there you" + PIECES[0] * 11_000),), LABELS, Options(multi_label=True))
    task = task_for(served, job)
    done.clear()
    classify(task, job)
    assert (done["texts"], done["tokens"]) == (1, 3)


def test_what_an_estimate_takes_is_known_without_reading_anything(served, done):
    def reading(text, **options):
        return sum(
            estimation.reading_seconds(served, Job((Text(text),), LABELS, Options(**options)))
        )

    assert reading("a" * 999) < reading("a" * 9_999) < reading("╬" * 999)
    assert reading("a\n" * 99) < reading("a\n" * 99, clean=True) / 10
    assert not done


def test_a_task_that_cannot_be_prepared_is_refused_in_the_same_words(train_tiny):
    classifier = Classifier(train_tiny({"preset": "paper", "hidden": 4, "steps": 0}))
    job = Job((Text("billing"),), LABELS, Options(explain=True))
    with pytest.raises(InputError, match="cannot read names"):
        estimation.seconds(Served(classifier, Pace(1e-4, 1e-4), {}, None), job)


def test_what_has_been_prepared_costs_nothing_more(served, corpus):
    job = Job((Text("billing"),), TaskSpec(tuple(corpus.examples()[::12])))
    for options in (Options(), Options(multi_label=True), Options(use_names=False)):
        job = job._replace(options=options)
        assert estimation.seconds(served, job)[0] > 0
        answer(served, job)
        assert estimation.seconds(served, job)[0] == 0


@pytest.mark.parametrize(
    ("owner", "step", "kind"),
    [
        (cleaning, "_own_words", "cleaned"),
        (Tokenizer, "_spelt", "tokens"),
        (Matcher, "__init__", "fitted"),
    ],
)
def test_preparing_stops_when_its_caller_has_gone(
    served, done, corpus, monkeypatch, owner, step, kind
):
    job = Job((Text("billing"),), TaskSpec(tuple(corpus.examples())), Options(clean=True))
    started, gone, function = threading.Event(), threading.Event(), getattr(owner, step)
    bound = vars(estimation.work(served, job)[0])

    def waiting(*args):
        started.set()
        gone.wait()
        return function(*args)

    async def leave(threads):
        call = asyncio.create_task(_on(threads, task_for, served, job))
        await asyncio.to_thread(started.wait)
        call.cancel()
        await asyncio.wait([call])
        gone.set()

    done.clear()
    with monkeypatch.context() as patch, ThreadPoolExecutor(1) as threads:
        patch.setattr(owner, step, waiting)
        asyncio.run(leave(threads))
    assert done[kind] < bound[kind] / 10
    assert answer(served, job)[0].prediction.label == "billing", "nothing was left half made"
