"""Fitting a config to the data: the objective, the split, and ranges that the data can supply."""

from collections.abc import Sequence
from dataclasses import replace

from backmodel.config import EvalSpec, Settings
from backmodel.errors import SettingsError
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.episodic import can_evaluate
from backmodel.model.methods import network_type
from backmodel.objectives import OBJECTIVES, OwnLabels
from backmodel.objectives.schedule import Schedule
from sweeps.config import Config
from sweeps.space import DEFAULT_SPACE, Choices, Range
from sweeps.state.plan import Plan, Starts

MAX_EPISODE_TOKENS = 12_000  # in the default ranges. Such a step takes about 2 GB.
EPISODE_TEXTS = 64  # With few labels, the default range of shots rises until an episode has these.


def make_plan(
    sources: Sequence[str], dataset: Dataset, config: Config, kind: str = "unseen"
) -> tuple[Plan, list[str]]:
    """Also returns what the user should be told of the settings."""
    corpus, objective = dataset.corpus, OBJECTIVES[kind].of(dataset.corpus, config.spec)
    fixed, space = dict(config.fixed), dict(config.space)
    if isinstance(objective, OwnLabels):
        wider = _ranges_for_own_labels(objective.schedule, Settings.of(fixed))
        space |= {name: wider[name] for name in wider.keys() & space.keys() - config.explicit}

    notes = []
    part, classes = objective.training_part(dataset)
    for name, limit in zip(("ways", "shots"), part.limits(classes), strict=True):
        asked = space.get(name) or fixed.get(name)
        if name in space:
            space[name] = space[name].up_to(limit)
        elif name in fixed:
            fixed[name] = min(fixed[name], limit)
        if (allowed := space.get(name) or fixed.get(name)) != asked:
            notes.append(
                f"Clipped {name} from {asked} down to {allowed}: the training classes cannot "
                "supply more."
            )
    models = replace(config, fixed=fixed).models(("method", "preset"))
    spec, changes = _common_spec(objective.spec, models)
    objective = replace(objective, spec=spec)
    explicit = config.explicit | (spec.facts().keys() if config.has_exam else set())
    plan = Plan(
        tuple(sources),
        corpus.fingerprint,
        fixed,
        space,
        len(corpus),
        objective,
        config.prefer,
        explicit,
    )
    return plan, notes + changes


def with_layers(config: Config, starts: Starts) -> tuple[Config, list[str]]:
    """For `--prefer speed`: also search all, half and a third of the encoder's layers."""
    if config.prefer != "speed" or "layers" in config.fixed.keys() | config.space.keys():
        return config, []
    depths = [start.model.network.embedder.depth for start in starts.values()]
    if min(depths) < 2:
        return config, ["This encoder has no layers to drop, so `layers` is not searched."]
    choices = Choices(tuple(dict.fromkeys(max(1, max(depths) // part) for part in (1, 2, 3))))
    return replace(config, space={**config.space, "layers": choices}), []


def _ranges_for_own_labels(schedule: Schedule, settings: Settings) -> dict[str, Range]:
    """Ways up to all the labels, as far as memory allows."""
    shots = max(int(DEFAULT_SPACE["shots"].high), min(EPISODE_TEXTS // schedule.labels, 16))
    each = schedule.episode_tokens(settings.replace({"ways": 2, "shots": shots})) / 2
    ways = max(int(DEFAULT_SPACE["ways"].high), int(MAX_EPISODE_TOKENS / each))
    return {"ways": Range(5, ways, log=True).up_to(schedule.labels), "shots": Range(1, shots)}


def _common_spec(spec: EvalSpec, models: Sequence[Settings]) -> tuple[EvalSpec, list[str]]:
    """The part of `spec` that every model in the search can meet, and what that left out."""
    notes = []
    if rigid := next((each for each in models if each.has_fixed_ways), None):
        spec = spec.replace({"ways": min(spec.ways, rigid.ways)})
        notes.append(
            f"{rigid.method} has a fixed number of ways, so trials train on {rigid.ways} and are "
            f"scored on {spec.ways}. --set ways=N changes that."
        )
    if len(models) > 1:
        networks = list(map(network_type, models))
        common = [each for each in spec.conditions if all(can_evaluate(n, each) for n in networks)]
        if not common:
            raise SettingsError(
                "No condition in [exam] suits every model in [search]: some need examples, "
                "and some take none. Sweep them apart."
            )
        if len(common) < len(spec.conditions):
            spec = spec.replace({"conditions": common})
            names = ", ".join(condition.name for condition in common)
            notes.append(f"Trials are scored on what every model can do: {names}.")
    return spec, notes
