"""SetFit, on the same encoder. It needs the `benchmarks` extra."""

import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

from backmodel.config import DEFAULT_ENCODER, Settings
from backmodel.engine.names import as_words
from backmodel.evaluation.logistic import fit_logistic
from benchmarks.rows import Rows

ITERATIONS = 5  # positive and negative pairs drawn for each example
DEFAULT_ITERATIONS = 20
MAX_STEPS = 300  # of 16 pairs


def fit_setfit(texts: Sequence[str], labels: Sequence[int | str], **changes: int) -> SetFitModel:
    """It trains on a text's first window, as BACK does, and then reads as much as it can."""
    model = SetFitModel.from_pretrained(DEFAULT_ENCODER)
    body = model.model_body
    longest, body.max_seq_length = body.max_seq_length, Settings().max_tokens
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        arguments = TrainingArguments(
            output_dir=scratch,
            save_strategy="no",
            report_to="none",
            show_progress_bar=False,
            **{"num_iterations": ITERATIONS, **changes},
        )
        Trainer(model, arguments, Dataset.from_dict({"text": texts, "label": labels})).train()
    body.max_seq_length = longest
    return model


def setfit_labels(examples: Rows, texts: Sequence[str]) -> list[str]:
    """SetFit on a whole label set. As logistic regression does, it gets each label's name as one
    more example, and a cross-validated C."""
    examples = examples + [(as_words(name), name) for name in sorted({it for _, it in examples})]
    known, labels = map(list, zip(*examples, strict=True))
    pairs = 2 * len(examples)  # in one iteration
    iterations = min(DEFAULT_ITERATIONS, -(-16 * MAX_STEPS // pairs))
    steps = min(MAX_STEPS, iterations * pairs // 16)
    model = fit_setfit(known, labels, num_iterations=iterations, max_steps=steps)
    return fit_logistic(model.encode(known), labels).predict(model.encode(texts)).tolist()
