"""A prepared task as a Python caller uses it."""

from pathlib import Path
from typing import Any

import numpy as np

from backmodel.arguments import Texts, as_texts
from backmodel.config import Device
from backmodel.engine.arrays import Doubles
from backmodel.engine.task import PreparedTask
from backmodel.records import Prediction


class Task(PreparedTask):
    """What `Classifier.prepare` returns. Threads may share it."""

    @staticmethod
    def load(
        source: str,
        model: str | Path | None = None,
        home: str | Path | None = None,
        *,
        tasks_uri: str | None = None,
        tracking_uri: str | None = None,
        exact: bool = False,
        device: Device = "auto",
    ) -> "Task":
        """The stored task "task:NAME", "task:NAME@REVISION" or "task:NAME@TAG", as it is now.

        Its settings are its `defaults`. Its model is `model`, else its own, else the champion.
        """
        from backmodel.opening import Opener

        opener = Opener(home, tasks_uri, tracking_uri, exact=exact, device=device)
        return opener.stored(source, model)

    def classify(self, texts: Texts, **options: Any) -> list[Prediction]:
        """One prediction a text. No text's scores depend on the other texts.

        The keywords are the fields of `Options`. By default, `use_names` is as it was prepared.
        """
        return [each.prediction for each in self.predict(as_texts(texts), self.options(options))]

    def scores(self, texts: Texts, **options: Any) -> Doubles:
        """The scores that `classify` gives, as an array [texts, labels], in `labels`' order."""
        batches = self.batches(as_texts(texts), self.options(options))
        return np.concatenate([np.empty((0, len(self.labels))), *(it.scores for it in batches)])

    def review(self, texts: Texts, count: int = 50) -> dict[str, Any]:
        """The `count` texts most worth labelling, and groups that fit no label, as JSON values."""
        from backmodel.review.review import review

        return review(self, as_texts(texts), count)
