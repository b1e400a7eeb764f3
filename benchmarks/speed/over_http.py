"""The server on a private Ray, beside an earlier commit's and beside peers that pay for no HTTP.

The clients share the server's cores.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from backmodel import Classifier
from backmodel.engine.names import as_words
from benchmarks.bench import Bench
from benchmarks.rows import BenchRows
from benchmarks.speed.servers import ROOT, TASK, Server, home_with, in_requests, served
from benchmarks.speed.timing import in_turn, ratios, row, seconds
from benchmarks.speed.work import SHOTS, Work, banking, champion, setfit

BATCH = 64
CLIENTS = 16
NLI = "facebook/bart-large-mnli"


def small_requests(bench: Bench, earlier: Path) -> str:
    """`base`, with each tree's default settings. `earlier` is a copy of another commit."""
    rows = BenchRows.of(replace(bench, split="test"), "banking77")
    examples, texts = rows.draw(SHOTS), rows.texts[: 12 * BATCH]
    singles, batches = in_requests(texts, 1, task=TASK), in_requests(texts, BATCH, task=TASK)
    task = Classifier.load("base").prepare(examples)
    with ExitStack() as stack:

        def start(tree: Path) -> Server:
            home = stack.enter_context(home_with(examples, tree))
            return stack.enter_context(served(home, "base", tree=tree))

        def rate(server: Server, other: Server, *work: object) -> float:
            with other.suspended():
                return server.rate(*work)

        def both(*work: object) -> list[Callable[[], float]]:
            return [partial(rate, ours, theirs, *work), partial(rate, theirs, ours, *work)]

        def in_process() -> float:
            with ours.suspended(), theirs.suspended():
                taken = seconds(lambda: [task.classify(body["texts"]) for body in batches])
            return len(texts) / taken

        ours, theirs = start(ROOT), start(earlier)
        lone = in_turn(*both(singles[:60]))
        memory = [ours.mib()], [theirs.mib()]  # before a crowd adds replicas to either
        crowd = in_turn(*both(singles[:240], CLIENTS))
        many = in_turn(partial(rate, ours, theirs, batches), in_process)
    return ratios(
        [
            row("One client, against the earlier commit", *lone, "requests/s"),
            row(f"{CLIENTS} clients", *crowd, "requests/s"),
            row("Memory, with Ray's", *memory, "MiB"),
            row(f"{BATCH} texts a request, against the same in one process", *many, "texts/s"),
        ]
    )


def over_http(bench: Bench) -> str:
    work, (peer, _) = banking(bench), setfit(bench)
    (entailed,) = in_turn(_entailment(work))
    examples = [{"text": text, "label": label} for text, label in work.examples]
    requests = partial(in_requests, work.texts, BATCH)

    def alone() -> float:
        with server.suspended():
            return len(work.texts) / seconds(partial(peer, work.texts))

    with home_with(work.examples) as home:
        with served(home, work.model) as server:
            theirs, stored, sent, zero_shot = in_turn(
                alone,
                partial(server.rate, requests(task=TASK)),
                partial(server.rate, requests(examples=examples)),
                partial(server.rate, requests(labels=work.labels), route="zero-shot"),
            )
        with served(home, champion(bench, "banking77", "speed")) as server:
            shallow = in_turn(partial(server.rate, requests(task=TASK)), alone)
    return ratios(
        [
            row(f"{BATCH} texts on a stored task, against SetFit", stored, theirs, "texts/s"),
            row("The same, by a `--prefer speed` model", *shallow, "texts/s"),
            row("With the examples in every request", sent, theirs, "texts/s"),
            row(f"Zero-shot, against {NLI}", zero_shot, entailed, "texts/s"),
        ]
    )


def _entailment(work: Work) -> Callable[[], float]:
    """Measures the texts a second of transformers' pipeline, on the next text."""
    from transformers import pipeline

    classify, rows = pipeline("zero-shot-classification", NLI, batch_size=16), count()
    labels = list(map(as_words, work.labels))
    return lambda: 1 / seconds(partial(classify, work.texts[next(rows)], labels))
