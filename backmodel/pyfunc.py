"""What `mlflow.pyfunc.load_model` runs.

A copy of this file is stored with every registered model, in place of a pickle. Later releases
will run that copy, so it uses only the package's public names.
"""

from collections.abc import Mapping
from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

import backmodel


class ClassifierModel(PythonModel):
    # Else MLflow derives a table's schema from the annotations, and a request is not a table.
    _skip_type_hint_validation = True

    def load_context(self, context: PythonModelContext) -> None:
        self.classifier = backmodel.Classifier.load(context.artifacts["checkpoint"])

    def predict(
        self, context: PythonModelContext, model_input: Any, params: dict[str, Any] | None = None
    ) -> list[dict[str, Any]]:
        """Take the body of an HTTP request as a dict, and return its `predictions`."""
        if not isinstance(model_input, Mapping) or "texts" not in model_input:
            raise ValueError('Give a dict: {"texts": [...], "examples": [...], "labels": [...]}.')
        return [prediction.as_dict() for prediction in self.classifier.classify(**model_input)]


if __name__ != "backmodel.pyfunc":  # MLflow is running its copy.
    set_model(ClassifierModel())
