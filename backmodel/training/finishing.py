"""From the model that training chose to one that is ready to serve."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from backmodel.data.holdout import RowSplit
from backmodel.data.splits import MIN_WAYS
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.held_out import task_for_validation
from backmodel.model import Model, built_in, text_hash
from backmodel.training.calibration import calibrate
from backmodel.training.criteria import Episodes
from backmodel.training.int8_check import int8_cost, with_int8_cost
from backmodel.training.loop import Progress, train

MIN_CALIBRATION_ROWS = 4  # held-out rows, for a label to take part


def finish(model: Model, dataset: Dataset, classes: Sequence[str]) -> Model:
    """Calibrate a model on its validation classes, and try it in 8 bits."""
    model = _with_drawn_texts(calibrate(model, dataset, classes), dataset)
    known = [*classes, *model.record.training_classes]
    return with_int8_cost(model, dataset.corpus, list(dict.fromkeys(known)))


def refit(start: Model, winner: Model, dataset: Dataset) -> Model:
    """Train `winner`'s settings again, from `start`'s encoder, on every class.

    No class is left to validate on, so it takes the winner's number of steps, its calibration and
    what 8 bits cost it.
    """
    model = train_on_all(start.with_settings(winner.settings), winner, dataset, winner.record.step)
    return replace(model, record=replace(model.record, refit=True))


def refit_on_rows(
    start: Model,
    winner: Model,
    dataset: Dataset,
    split: RowSplit,
    callback: Callable[[Progress], None] | None = None,
) -> Model:
    """`refit` on the split's final rows.

    The winner is first calibrated and tried in 8 bits, on the rows that it did not train on. Few
    rows would calibrate it worse than `base` is.
    """
    corpus, rows = dataset.corpus, split.final_rows
    learned = set(split.trial_rows(corpus))
    unseen = dataset.take([row for row in rows if row not in learned])
    sizes = unseen.corpus.rows_by_label
    classes = [label for label in sizes if len(sizes[label]) >= MIN_CALIBRATION_ROWS]
    winner = built_in.like_base(winner)
    if len(classes) >= MIN_WAYS and winner.record.step and not split.folds:
        winner = calibrate(winner, unseen, classes)
    cost = int8_cost(winner, task_for_validation(corpus, split))
    winner = replace(winner, record=replace(winner.record, int8_cost=cost))

    start = start.with_settings(winner.settings)
    model = train_on_all(start, winner, dataset.take(rows), winner.record.step, callback)
    record = replace(
        model.record, fingerprint=corpus.fingerprint, validation=winner.record.validation
    )
    if model.trained_texts is None:  # The next winner is compared with it on other texts.
        model = replace(model, trained_texts=frozenset(text_hash(corpus.texts[r]) for r in rows))
    return replace(model, record=record)


def train_on_all(
    start: Model,
    winner: Model,
    dataset: Dataset,
    steps: int,
    callback: Callable[[Progress], None] | None = None,
) -> Model:
    """With no validation. It takes `winner`'s calibration, and what 8 bits cost that."""
    everything = tuple(dataset.corpus.rows_by_label)
    model = train(start, dataset, everything, steps=steps, callback=callback)
    record = replace(model.record, int8_cost=winner.record.int8_cost)
    return _with_drawn_texts(replace(model, calibration=winner.calibration, record=record), dataset)


def _with_drawn_texts(model: Model, dataset: Dataset) -> Model:
    """A head measures itself on texts that training did not draw, so note those that it did."""
    if not model.has_head:
        return model
    criterion = Episodes(model, dataset, model.record.training_classes)
    rows = {row for step in range(1, model.record.step + 1) for row in criterion.episode(step).rows}
    return replace(model, trained_texts=frozenset(text_hash(dataset.corpus.texts[r]) for r in rows))
