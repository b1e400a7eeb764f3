"""The options of a classification. Python's keywords, the flags and the HTTP fields are these."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from backmodel.errors import InputError
from backmodel.phrases import suggestion


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    use_names: bool = Field(True, description="Let names and descriptions count as evidence.")
    multi_label: bool = Field(False, description="Score each label on its own.")
    threshold: float = Field(
        0.5, ge=0, le=1, description="With `multi_label`, the score that a label needs."
    )
    abstain: bool = Field(False, description="Give no label where none fits.")
    abstain_threshold: float | None = Field(
        None,
        ge=0,
        le=1,
        description="With `abstain`, the fit that a text needs. By default, the model's own.",
    )
    min_score: float | None = Field(
        None, ge=0, le=1, description="Give no label when the best score is lower."
    )
    precision: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Give only answers that are this often right, by the task's tests or examples.",
    )
    top_k: int | None = Field(None, ge=1, description="Give the scores of this many labels.")
    explain: bool = Field(False, description="Add `evidence`: the supports that weighed most.")
    clean: bool = Field(False, description="Leave out HTML, quoted replies and shared footers.")

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Check a caller's values. None stands for the default."""
        for name in values.keys() - cls.model_fields.keys():
            raise InputError(name, f"no such option. {suggestion(name, list(cls.model_fields))}")
        try:
            return cls(**{name: _plain(it) for name, it in values.items() if it is not None})
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{first['msg'].lower()}, and got {first['input']!r}."
            raise InputError(str(first["loc"][0]), problem) from None


def _plain(value: Any) -> Any:
    """MLflow's server turns each number of a request into an array of no dimensions."""
    return value.item() if getattr(value, "shape", None) == () else value


def overridden(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A task's defaults under a caller's own values, of which None stands for the default.

    `precision` and `multi_label` exclude each other, so asking for one sets the other aside.
    """
    own = {name: value for name, value in given.items() if value is not None}
    aside = {"precision": own.get("multi_label"), "multi_label": "precision" in own}
    return {name: value for name, value in defaults.items() if not aside.get(name)} | own
