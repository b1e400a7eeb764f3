"""Fitting a config to the data: the objective, the split, and ranges that the data can supply."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from backmodel.config import EvalSpec, Settings
from backmodel.errors import SettingsError
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.episodic import can_evaluate
from backmodel.model.methods import network_type
from backmodel.objectives import OBJECTIVES, OwnLabels
from sweeps.config import Config
from sweeps.space import Choices, Range, Space
from sweeps.state.plan import Plan, Starts


def make_plan(
    sources: Sequence[str], dataset: Dataset, config: Config, kind: str = "unseen"
) -> tuple[Plan, list[str]]:
    """Also returns what the user should be told of the settings."""
    corpus, objective = dataset.corpus, OBJECTIVES[kind].of(dataset.corpus, config.spec)
    fixed, space = dict(config.fixed), dict(config.space)
    if isinstance(objective, OwnLabels):
        space |= _around_the_recipe(objective, fixed, space, config.explicit)

    notes = []
    part, classes = objective.training_part(dataset)
    if isinstance(objective, OwnLabels) and objective.split.folds:
        # The winner trains on every row, and a trial's episodes take what rows they have.
        part = dataset.take(objective.split.final_rows)
        classes = list(part.corpus.rows_by_label)
    for name, limit in zip(("ways", "shots"), part.limits(classes), strict=True):
        asked = space.get(name) or fixed.get(name)
        if name in space:
            space[name] = space[name].up_to(limit)
        elif name in fixed:
            fixed[name] = min(fixed[name], limit)
        is_fitted = isinstance(objective, OwnLabels) and name not in {*fixed, *config.explicit}
        if (allowed := space.get(name) or fixed.get(name)) != asked and not is_fitted:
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


def _around_the_recipe(
    objective: OwnLabels, fixed: Mapping[str, Any], space: Space, explicit: frozenset[str]
) -> Space:
    """Narrower ranges for the default ones, and for the `tuned` BACK its length and depth too."""
    recipe = objective.settings(fixed)
    ranges: Space = {
        "ways": Range(max(2, recipe.ways // 2), 2 * recipe.ways, log=True),
        "shots": Range(max(1, recipe.shots // 2), 2 * recipe.shots),
    }
    if recipe.preset == "tuned" and recipe.method == "back":
        ranges |= {
            "gamma": Range(0.1, 1.0, log=True),
            "lambda": Range(0.1, 1.5, log=True),
            "learning_rate": Range(recipe.learning_rate / 2, recipe.learning_rate * 2, log=True),
            "steps": Range(max(1, recipe.steps // 2), max(1, 2 * recipe.steps), log=True),
            "tuned_layers": Choices((0.5, 1.0)),
        }
    searched = {*space, "steps", "tuned_layers"} - fixed.keys() - explicit
    return {name: dimension for name, dimension in ranges.items() if name in searched}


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
