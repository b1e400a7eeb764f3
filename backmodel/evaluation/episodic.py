"""Scoring a model on episodes of classes that it has not seen."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np

from backmodel.classifier import Classifier
from backmodel.config import Condition, EvalSpec
from backmodel.data.corpus import Corpus
from backmodel.data.episodes import Episode, by_corpus, draw_episode, sample_rows
from backmodel.errors import DataError
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.result import EvalResult, Mistake
from backmodel.model import Model
from backmodel.model.backbones import on_torch
from backmodel.nn.network import Network
from backmodel.phrases import listed
from backmodel.records import Example, Label

MIN_WAYS_APART = 5  # a source with this many held-out classes gets episodes of its own


def draw_episodes(
    corpus: Corpus, classes: Sequence[str], spec: EvalSpec
) -> dict[Condition, list[Episode]]:
    """The episodes that `spec` asks for. They do not depend on any model.

    Conditions with the same shots get the same episodes. One that needs more rows than the classes
    have is left out. Sources count equally, however many classes they have.
    """
    max_shots = max(condition.shots for condition in spec.conditions)
    samples = [
        sample_rows(corpus, group, max(spec.texts // len(group), max_shots + 2), spec.seed)
        for group in by_corpus(corpus, sorted(classes), min(spec.ways, MIN_WAYS_APART))
    ]
    episodes = {}
    for condition in spec.conditions:
        shots = condition.shots
        enough = [{c: rows for c, rows in some.items() if len(rows) > shots} for some in samples]
        if usable := [rows for rows in enough if len(rows) >= 2]:
            rng = np.random.default_rng([spec.seed, shots])
            episodes[condition] = [
                draw_episode(rows, [shots] * min(spec.ways, len(rows)), spec.queries, rng)
                for rows in islice(cycle(usable), spec.episodes)
            ]
    if not episodes:
        fewest = min(condition.shots for condition in spec.conditions)
        raise DataError(
            f"{fewest}-shot episodes need two held-out classes of {fewest + 1} rows or more. "
            "Use fewer shots, or add rows."
        )
    return episodes


def can_evaluate(network: type[Network], condition: Condition) -> bool:
    if condition.shots:
        return network.reads_examples
    return condition.use_names and network.reads_names


def fitted_to(model: Model, spec: EvalSpec) -> EvalSpec:
    """`spec`, with no more ways than the model can take."""
    return spec.replace({"ways": model.network.max_ways(spec.ways)})


def evaluate(model: Model, dataset: Dataset, classes: Sequence[str], spec: EvalSpec) -> EvalResult:
    """Score the model under every condition of `spec` that it can meet."""
    if seen := model.record.seen(classes):
        raise DataError(
            f"The model trained on {listed(seen)}, so it cannot be scored on them as unseen. "
            "`backmodel evaluate --ways all` scores seen and unseen labels apart."
        )
    episodes = {
        condition: drawn
        for condition, drawn in draw_episodes(dataset.corpus, classes, spec).items()
        if can_evaluate(type(model.network), condition)
    }
    if not (episodes or model.network.reads_examples):
        raise DataError(f"{model.settings.method} is zero-shot only. Use 0 shots, with names.")
    if not episodes:
        raise DataError("With no shots there are only names to go on, and none count. Add shots.")
    classifier, corpus = Classifier(on_torch(model)), dataset.corpus
    rows = {row for drawn in episodes.values() for episode in drawn for row in episode.rows}
    _held = classifier.encode([corpus.texts[row] for row in sorted(rows)])  # for every episode
    by_condition, mistakes = {}, []
    for condition, drawn in episodes.items():
        wrong = [_mistakes(classifier, corpus, episode, condition) for episode in drawn]
        asked = [len(episode.targets) for episode in drawn]
        by_condition[condition.name] = 1 - np.array(list(map(len, wrong))) / asked
        mistakes += [mistake for found in wrong for mistake in found]
    ways = max(len(episode.classes) for drawn in episodes.values() for episode in drawn)
    owed = Counter(
        e.classes[way] for drawn in episodes.values() for e in drawn for way in e.targets
    )
    return EvalResult(by_condition, ways, mistakes, owed)


def _mistakes(
    classifier: Classifier, corpus: Corpus, episode: Episode, condition: Condition
) -> list[Mistake]:
    supports = zip(episode.classes, episode.support, strict=True)
    task = classifier.task(
        tuple(Example(corpus.texts[row], label) for label, rows in supports for row in rows),
        tuple(Label(it, corpus.descriptions.get(it), catch_all=False) for it in episode.classes),
        use_names=condition.use_names,
        clean=False,
    )
    chosen = task.scores([corpus.texts[row] for row in episode.query_rows]).argmax(1)
    true, labels = map(episode.classes.__getitem__, episode.targets), task.labels
    answers = map(Mistake, episode.query_rows, true, map(labels.__getitem__, chosen))
    return [answer for answer in answers if answer.true != answer.predicted]
