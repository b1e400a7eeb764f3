"""From a task as a user names it to one that answers: its model, its settings and all its rows."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from backmodel.archive import ByteStore
from backmodel.classifier import Classifier, Task, open_model
from backmodel.config import CHAMPION, Device
from backmodel.data import ReadOptions
from backmodel.data.label_set import LabelSet, read_label_set
from backmodel.errors import InputError
from backmodel.inputs import as_examples, as_labels, as_tests, as_texts
from backmodel.options import Options, overridden
from backmodel.registry.failures import NoSuchModelError
from backmodel.tasks import settings
from backmodel.tasks.records import PREFIX


class Opener:
    """It knows where models and stored tasks are, and loads each model once."""

    def __init__(
        self,
        home: str | Path | None,
        tasks_uri: str | None,
        tracking_uri: str | None,
        *,
        exact: bool,
        device: Device,
        on_torch: bool = False,
    ) -> None:
        self._home, self._tasks_uri = home, tasks_uri

        @cache
        def load(model: str | Path) -> Classifier:
            if on_torch:
                return Classifier(*open_model(model, home, tracking_uri, device))
            return Classifier.load(
                model, home=home, tracking_uri=tracking_uri, exact=exact, device=device
            )

        self._load = load

    def stored(self, source: str, model: str | Path | None) -> Task:
        if not (isinstance(source, str) and source.startswith(PREFIX)):
            problem = f'expected "task:NAME", and got {source!r}. For rows, use Classifier.prepare.'
            raise InputError("source", problem)
        reading = ReadOptions(tasks_uri=self._tasks_uri)
        return self.open(read_label_set(source, (), None, reading, self._home), model, {})[1]

    def open(
        self, given: LabelSet, model: str | Path | None, asked: Mapping[str, Any]
    ) -> tuple[Classifier, Task]:
        """The `model` and the options that were `asked` for override a stored task's own."""
        model = model or given.settings.get("model")
        try:
            classifier = self._load(model or CHAMPION)
        except NoSuchModelError:
            if model or not given.stored:
                raise
            classifier = self._load("base")  # as a server does, until there is a champion
        defaults = overridden(settings.defaults(given.settings), asked)
        options = Options.of(defaults)
        task = classifier.revised_task(
            as_examples(given.examples),
            as_labels(given.labels),
            None,
            self._archive(given),
            use_names=options.use_names,
            clean=options.clean,
            tests=as_tests(given.tests),
            unlabelled=as_texts(given.unlabelled, "unlabelled"),
            taught=given.stored.taught if given.stored else (),
        )
        if asked.get("precision") is not None:
            task.score_for_precision(options)  # Raises if it is out of reach.
        task.defaults = defaults
        return classifier, task

    def _archive(self, given: LabelSet) -> Callable[[str], ByteStore] | None:
        """A stored task's texts are encoded once, for the commands and the server alike."""
        if not given.stored:
            return None
        from backmodel.tasks.encodings import StoredEncodings
        from backmodel.tasks.store import TaskStore

        database = TaskStore(self._tasks_uri, self._home).database
        return partial(StoredEncodings, database, given.stored.head)
