"""Settings: one set of names for `--set`, `--config` files, MLflow and checkpoints."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from backmodel.errors import SettingsError
from backmodel.phrases import suggestion

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CHAMPION = "models:/back@champion"
BUILT_IN_MODELS = ("base", "untuned")
CHECKPOINT_FILES = ("backmodel.json", "weights.safetensors", "tokenizer.json")

Device = Literal["auto", "cpu", "cuda"]
Competitor = Literal["proto", "rr", "arr", "ft", "maml", "snail", "metanet"]
Relatedness = Literal["relatedness-1", "relatedness-2", "relatedness-3"]

# These have one output for each of their `ways`, and so can take no more classes than that.
FIXED_WAYS = ("maml", "snail", "metanet")


class Validated(BaseModel):
    """A frozen set of named values whose errors are fit to show to a user."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, which may be strings as typed on a command line."""
        for key in values.keys() - cls.names():
            raise SettingsError(f"Unknown setting {key!r}. {suggestion(key, cls.names())}")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            if first["type"] == "missing":
                raise SettingsError(f"The setting {where!r} is missing. Add it.") from None
            raise SettingsError(f"Setting {where}={first['input']!r}: {first['msg']}.") from None

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)

    def replace(self, changes: Mapping[str, Any]) -> Self:
        return self.of({**self.as_dict(), **changes})


class Settings(Validated):
    """How a model is built and trained. The defaults are the `tuned` preset."""

    preset: Literal["tuned", "paper"] = "tuned"
    method: Literal["back", "frozen", Competitor, Relatedness] = "back"
    encoder: str = Field(DEFAULT_ENCODER, min_length=1)
    encoder_revision: str | None = Field(None, min_length=1)  # a commit, tag or branch on the hub
    prompt: str | None = None  # what the encoder reads before each text, if not its own default
    max_tokens: int = Field(64, ge=8)
    max_windows: int = Field(64, ge=1)
    layers: int | None = Field(None, ge=1)  # the most of the encoder's that are kept
    bi_attention: bool = True
    instance_attention: bool = True
    shared_matching: bool = True  # `paper` only
    word_similarity: Literal["trilinear", "dot", "cosine"] = "trilinear"  # `paper` only
    centre_vectors: bool = False  # `paper` only, on a word-vector file
    whitening: bool = True  # `tuned` only
    hidden: int = Field(100, ge=1)  # the paper's d, and the width of a relatedness network

    gamma: float = Field(0.4, ge=0)
    lambda_: float = Field(1.0, ge=0, alias="lambda")
    ways: int = Field(15, ge=2)
    shots: int = Field(3, ge=1)
    queries: int | None = Field(None, ge=1)  # `paper` only: in a training episode, in all
    steps: int = Field(300, ge=0)
    learning_rate: float = Field(1e-4, gt=0)
    tuned_layers: float = Field(0.5, ge=0, le=1)  # `tuned` only: a share, from the input up
    averaging: float = Field(0.98, ge=0, lt=1)  # the decay of the weights' moving average
    validate_every: int = Field(50, ge=1)
    patience: int = Field(2, ge=0)
    mixed_precision: bool = True
    seed: int = Field(0, ge=0, lt=2**32)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values` on top of the defaults of the preset and the method that they name."""
        is_paper, method = values.get("preset") == "paper", values.get("method")
        return super().of(
            {
                **(_PAPER if is_paper else {}),
                **(_ADAM if is_paper and method in get_args(Competitor) else {}),
                **({"ways": 5} if method in FIXED_WAYS else {}),
                **(_RELATEDNESS if method in get_args(Relatedness) else {}),
                **values,
            }
        )

    @property
    def has_fixed_ways(self) -> bool:
        return self.method in FIXED_WAYS

    def architecture(self) -> tuple[Any, ...]:
        """Equal for settings that give the same model before its first step."""
        return tuple(value for name, value in self.as_dict().items() if name not in _TRAINING_ONLY)


# `ways` shapes the methods of FIXED_WAYS too, but it is never searched for those.
_TRAINING_ONLY = (
    *("gamma", "lambda", "ways", "shots", "steps", "learning_rate", "tuned_layers"),
    *("averaging", "validate_every", "patience", "queries"),
)


_PAPER = {
    "max_tokens": 128,
    "max_windows": 1,
    "gamma": 1.0,
    "ways": 10,
    "shots": 1,
    "steps": 30_000,
    "learning_rate": 0.1,
    "averaging": 0,
    "validate_every": 1_000,
    "patience": 0,
    "mixed_precision": False,
}
_ADAM = {"learning_rate": 1e-3}
_RELATEDNESS = {
    **_PAPER,
    **_ADAM,
    "max_tokens": 28,
    "steps": 4_000,
    "validate_every": 250,
    "patience": 4,
}

# These decide a model's tokens and its pretrained weights, the first two by their defaults.
ENCODER_SETTINGS = ("encoder", "max_tokens", "max_windows", "encoder_revision", "prompt")
STRUCTURAL_SETTINGS = ("preset", "method", *ENCODER_SETTINGS, "layers")


class Condition(Validated):
    """What a classifier is told about each class: some examples, and perhaps its name."""

    shots: int = Field(ge=0)
    use_names: bool = True

    @property
    def name(self) -> str:
        return f"{self.shots}_shot" + ("" if self.use_names else "_no_names")


class EvalSpec(Validated):
    """The episodes that models are compared on. The score is the mean over `conditions`."""

    ways: int = Field(20, ge=2)
    conditions: tuple[Condition, ...] = Field(
        (
            Condition(shots=0),
            Condition(shots=1),
            Condition(shots=5),
            Condition(shots=1, use_names=False),
        ),
        min_length=1,
    )
    episodes: int = Field(40, ge=2)
    queries: int = Field(40, ge=1, description="In an episode, shared among its classes")
    texts: int = Field(600, ge=4, description="About how many texts of a source are drawn on")
    seed: int = Field(0, ge=0)

    def facts(self) -> dict[str, Any]:
        """Its fields, as a config names them."""
        conditions = ", ".join(condition.name for condition in self.conditions)
        return {f"exam.{k}": v for k, v in {**self.as_dict(), "conditions": conditions}.items()}


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """Turn the values of `--set KEY=VALUE` into a mapping."""
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise SettingsError(f"--set {assignment}: write KEY=VALUE, as in --set steps=200.")
        values[key.strip()] = value.strip()
    return values
