"""Deriving `backmodel/engine/constants.py` on the suite's validation rows.

The table of weights is one logistic regression over many tasks: every set at every size, with few
labels and with all, and with new labels among old. `--search NAME` also halves and doubles
a constant, and derives the weights again for each.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer

from backmodel import Classifier
from backmodel.cli import run
from backmodel.engine import constants
from backmodel.engine.arrays import Doubles, Indices, sigmoid, softmax
from backmodel.engine.head import Head
from backmodel.engine.logistic import fit_softmax
from backmodel.inputs import as_examples
from backmodel.records import Label, Text
from benchmarks.rows import Rows
from benchmarks.suite import SETS, SuiteRows, encoded
from benchmarks.tables import percent, table

ASKED = 400  # rows of a task
UNLABELLED = 2500
CANDIDATES = 16
PRECISION = 0.002  # of the prior on each weight, against a loss of 1 for each task
NEW_WORTH = 3  # of a new label's row among large labels: users add a label to have it found
WHOLE_WORTH = 3  # of a task of all the examples, against a smaller one
SET = {"lookalike"}  # The suite has too few such names to derive this weight.
FACTORS = (0.5, 2)  # by which a search moves a constant


class Case(NamedTuple):
    kind: str
    name: str
    examples: Rows
    labels: list[str]
    asked: Rows
    new: Sequence[str] = ()
    new_worth: float = 1
    unlabelled: Sequence[str] = ()


def cases(name: str, rows: SuiteRows) -> Iterator[Case]:
    rng, labels = np.random.default_rng(0), rows.labels

    def case(kind: str, examples: Rows, among: Sequence[str] = labels) -> Case:
        asked = [row for row in rows.held_out if row[1] in among]
        return Case(kind, name, examples, list(among), asked[: ASKED * (2 if kind == "all" else 1)])

    yield case("all", rows.train)
    for seed, shots in enumerate((0, 1, 2, 5, 5, 20)):
        yield case(f"{shots} shots", rows.draw(shots, seed))
    for seed, shots in enumerate((0, 1, 3, 10) if len(labels) > 12 else ()):
        some = rng.permutation(labels)[: rng.integers(3, 12)].tolist()
        yield case("few labels", rows.draw(shots, seed, some), some)
    for shots in (2, 10) if name in ("curekart", "sofmattress", "trec", "banking77") else ():
        plain = case("unreadable", rows.draw(shots))
        yield plain._replace(examples=_unreadable(plain.examples), asked=_unreadable(plain.asked))
    # New labels matter most where there are many, so those sets give more draws.
    draws = 0 if len(labels) < 6 else 1 if len(labels) < 70 else 2
    for seed, (many, few) in enumerate([(60, 0), (60, 5), (10, 1), (3, 0)] * draws):
        new = rng.permutation(labels)[: len(labels) // 5].tolist()
        old = [label for label in labels if label not in new]
        examples = rows.draw(many, seed, old) + rows.draw(few, seed, new)
        yield case(f"{few} among {many}", examples)._replace(
            new=new, new_worth=NEW_WORTH if many == 60 else 1
        )


def with_unlabelled(name: str, rows: SuiteRows) -> Iterator[Case]:
    """The training rows, without their labels."""
    texts = [text for text, _ in rows.train[:UNLABELLED]]
    for seed, shots in enumerate(
        (0, 1, 1, 5, 20)[: 5 if len(texts) > 40 * len(rows.labels) else 4], 1
    ):
        case = Case(
            f"{shots} shots", name, rows.draw(shots, seed), rows.labels, rows.held_out[:ASKED]
        )
        yield case._replace(kind=f"{case.kind}, to compare")
        yield case._replace(kind=f"{case.kind} and unlabelled texts", unlabelled=texts)


def _unreadable(rows: Rows) -> Rows:
    """The same words in an alphabet that the encoder lacks."""
    cherokee = {ord("a") + letter: 0x13A0 + letter for letter in range(26)}
    return [(text.lower().translate(cherokee), label) for text, label in rows]


def _head(model: Classifier, case: Case) -> tuple[Head, list[Text], Indices]:
    """The case's head, its texts, and their classes."""
    labels = [Label(label, catch_all=False) for label in case.labels]
    examples, unlabelled = as_examples(case.examples), list(map(Text, case.unlabelled))
    head = model.revised_task(examples, labels, unlabelled=unlabelled).head(use_names=True)
    ways = [head.supports.labels.index(label) for _, label in case.asked]
    return head, [Text(text) for text, _ in case.asked], np.array(ways)


def _regression(found: Iterable[tuple[Case, Doubles, Indices]], start: Doubles) -> Doubles:
    """From each case's features [rows, classes, ·] and true classes. `start` picks the rivals."""
    rows, targets = [], []
    for case, features, ways in found:
        # The true class comes first. A task with few is padded with one that is hopelessly behind.
        order = np.where(np.eye(features.shape[1])[ways], -np.inf, -features @ start).argsort(1)
        features = np.take_along_axis(features, order[:, :CANDIDATES, None], 1)
        hopeless = features[:, :1] - 100 * start / (start @ start)
        rows.append(np.concatenate([features, *[hopeless] * (CANDIDATES - len(order.T))], 1))
        worth = np.array([case.new_worth if label in case.new else 1 for _, label in case.asked])
        share = WHOLE_WORTH if case.kind == "all" else 1
        targets.append(np.outer(share * worth / worth.sum(), np.eye(CANDIDATES)[0]))
    # The first feature is an offset, whose weight stays at 1.
    prior, precision = np.eye(len(start))[0], np.diag([1e6, *[PRECISION] * (len(start) - 1)])
    return fit_softmax(np.concatenate(rows), np.concatenate(targets), prior, precision)[1:]


def _table(names: Iterable[str], weights: Doubles) -> constants.Table:
    rows = (weights.reshape(len(names := list(names)), -1).round(2) + 0).tolist()
    return dict(zip(names, map(tuple, rows), strict=True))


def fitted_weights(model: Classifier, every_case: Sequence[Case]) -> constants.Table:
    """The weights that are best before any task has adjusted them to its own examples."""
    table = {name: row for name, row in constants.CONSTANTS.weights.items() if name not in SET}

    def observe(case: Case) -> tuple[Case, Doubles, Indices]:
        head, texts, ways = _head(model, case)
        found = head.evidence.columns(texts, model.encode(texts))
        each = product(table, head.evidence.sizes.contexts)
        nothing = 0 * found["bias"]
        features = [nothing, *(found.get(name, nothing) * context for name, context in each)]
        return case, np.stack(features, -1), ways

    start = np.append(0, list(table.values()))
    weights = _regression(map(observe, every_case), start)
    return {**constants.CONSTANTS.weights, **_table(table, weights)}


def fitted_for_unlabelled(model: Classifier, every_case: Sequence[Case]) -> constants.Table:
    shape = constants.CONSTANTS

    def observe(case: Case) -> tuple[Case, Doubles, Indices]:
        head, texts, ways = _head(model, case)
        found, sizes = head.evidence.columns(texts, model.encode(texts)), head.evidence.sizes
        rest = found["the rest"] = sum(
            found.get(name, 0) * (row @ sizes.contexts) for name, row in shape.weights.items()
        )
        each = product(shape.unlabelled_weights, sizes.of_unlabelled(len(head.supports.unlabelled)))
        return case, np.stack([rest, *(found[name] * context for name, context in each)], -1), ways

    start = np.append(1, list(shape.unlabelled_weights.values()))
    return _table(shape.unlabelled_weights, _regression(map(observe, every_case), start))


def fitted_min_fit(model: Classifier, every_case: Sequence[Case]) -> tuple[float, float]:
    """The fit that a twentieth of a task's texts are under, as a line in its labels' breadth."""
    points = []
    for case in (case for case in every_case if len(case.examples) <= len(case.labels)):
        head, texts, _ = _head(model, case)
        fits = head(texts, model.encode(texts)).fits.max(1)
        points.append((head.breadth(), np.quantile(fits, 0.05)))
    slope, bias = np.polyfit(*np.transpose(points), 1).round(2).tolist()
    return bias, slope


def figures(model: Classifier, every_case: Sequence[Case]) -> str:
    found = defaultdict(list)
    for case in every_case:
        head, texts, ways = _head(model, case)
        outputs = head.outputs(head(texts, model.encode(texts)))
        scores, is_new = softmax(outputs.softmax), [label in case.new for _, label in case.asked]
        right, loss = scores.argmax(1) == ways, -np.log(scores[range(len(ways)), ways] + 1e-4)
        kept = sigmoid(outputs.fit.max(1)) >= model.describe()["abstain_threshold"]
        on_new = right[is_new] if any(is_new) else right
        for kind in (case.kind, "every task"):
            found[kind].append(list(map(np.mean, (right, on_new, scores.max(1), kept, loss))))
    means = {kind: np.mean(each, 0) for kind, each in found.items()}
    return table(
        ["Tasks", "Accuracy", "On new labels", "Mean best score", "Kept by abstain", "Log-loss"],
        ([kind, *map(percent, its[:-1]), f"{its[-1]:.3f}"] for kind, its in means.items()),
    )


def derive(
    data: Annotated[Path, typer.Option(help="The folder that holds suite/.", exists=True)],
    out: Annotated[Path, typer.Option(help="Where encodings are kept between runs.")],
    search: Annotated[list[str] | None, typer.Option(help="A constant to try others for.")] = None,
) -> None:
    """Print the derived constants, and how each kind of task does with them."""
    model, sets = Classifier.load("base"), {it: SuiteRows.read(data, it, "val") for it in SETS}
    every_case = [case for name, rows in sets.items() for case in cases(name, rows)]
    _held = [encoded(model, rows.every_text, out, name) for name, rows in sets.items()]
    unreadable = [it.examples + it.asked for it in every_case if it.kind == "unreadable"]
    _held += [encoded(model, [text for rows in unreadable for text, _ in rows], out, "unreadable")]
    more = [case for name, rows in sets.items() for case in with_unlabelled(name, rows)]
    given = constants.CONSTANTS
    tried = [
        {name: type(getattr(given, name))(getattr(given, name) * factor)}
        for name in search or ()
        for factor in FACTORS
    ]
    for changes in [{}, *tried]:
        constants.CONSTANTS = given._replace(**changes)
        derived = {
            "weights": fitted_weights(model, every_case),
            "min_fit": fitted_min_fit(model, every_case),
        }
        constants.CONSTANTS = given._replace(**changes, **derived)
        typer.echo(f"{changes | derived}\n\n{figures(model, every_case)}\n")
        unlabelled = [case for case in more if case.unlabelled]
        derived["unlabelled_weights"] = fitted_for_unlabelled(model, unlabelled)
        constants.CONSTANTS = given._replace(**changes, **derived)
        typer.echo(f"{derived['unlabelled_weights']}\n\n{figures(model, more)}\n")


if __name__ == "__main__":
    run(derive)
