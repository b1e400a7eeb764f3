"""Rows with their predictions beside them, a batch at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import pyarrow as pa

from backmodel.data.io.table import Cells, distinct
from backmodel.data.io.unlabelled import Unlabelled
from backmodel.options import Options
from backmodel.phrases import counted
from backmodel.records import Prediction, Text

_BATCH_ROWS = 512

# A prediction's field: its column, and that column's type in Parquet.
_COLUMNS = {
    "label": ("predicted_label", pa.string()),
    "score": ("predicted_score", pa.float64()),
    "labels": ("predicted_labels", pa.list_(pa.string())),
    "scores": ("predicted_scores", pa.string()),
    "truncated": ("truncated", pa.bool_()),
    "evidence": ("evidence", pa.string()),
    "unreadable": ("unreadable", pa.bool_()),
}


@dataclass(frozen=True)
class PredictionColumns:
    """`schema` has the input's columns and then these. `names` has each field's column."""

    names: Mapping[str, str]
    schema: pa.Schema

    @classmethod
    def of(cls, given: pa.Schema, options: Options, format: str) -> Self:
        scores = options.top_k is not None or format in ("json", "jsonl")
        wanted = {"labels": options.multi_label, "scores": scores, "evidence": options.explain}
        fields = [field for field in _COLUMNS if wanted.get(field, True)]
        titles = distinct([*given.names, *(_COLUMNS[field][0] for field in fields)])
        names = dict(zip(fields, titles[-len(fields) :], strict=True))
        added = [pa.field(name, _COLUMNS[field][1]) for field, name in names.items()]
        return cls(names, pa.schema([*given, *added]))

    def cells(self, prediction: Prediction | None) -> Cells:
        values = _values(prediction) if prediction else {}
        return {name: values.get(field) for field, name in self.names.items()}


class Labelling:
    """The input's rows, in order and with all their columns, and then the predictions' columns.

    A row with no text is kept, with nothing in the new columns.
    """

    def __init__(
        self,
        texts: Unlabelled,
        predict: Callable[[Sequence[Text]], Sequence[Prediction]],
        columns: PredictionColumns,
    ) -> None:
        self.texts, self.schema = texts, columns.schema
        self._predict, self._columns = predict, columns
        self._truncated = 0

    def rows(self) -> Iterator[Cells]:
        for batch in self.texts.batches(_BATCH_ROWS):
            texts = [text for _, text in batch if text.text]
            predictions = self._predict(texts) if texts else ()
            self._truncated += sum(prediction.truncated for prediction in predictions)
            found = iter(predictions)
            for cells, text in batch:
                yield {**cells, **self._columns.cells(next(found) if text.text else None)}

    def summary(self) -> Iterator[str]:
        """What became of the rows, once they have all been drawn."""
        texts = self.texts
        yield from (f"Warning: {note}" for note in texts.table.notes)
        if texts.without_text:
            yield f"Warning: {counted(texts.without_text, 'row')} had no text, and got no label."
        if self._truncated:
            yield f"Warning: {counted(self._truncated, 'text')} too long to be read to the end."
        yield f"Classified {counted(texts.size - texts.without_text, 'text')}."


def _values(prediction: Prediction) -> dict[str, Any]:
    return {
        "label": prediction.label,
        "score": max(prediction.scores.values()),
        "labels": prediction.labels,
        "scores": prediction.scores,
        "truncated": prediction.truncated,
        "unreadable": prediction.unreadable,
        "evidence": [asdict(evidence) for evidence in prediction.evidence or ()],
    }
