"""A ledger's JSON of any earlier format, as today's. Nothing else knows the old forms."""

from typing import Any

Json = dict[str, Any]

# Formats 1 and 2 did not record what a command had named. These were their defaults.
_DEFAULTS = {
    "gamma": "0.04 to 4 (log)",
    "lambda": "0.05 to 5 (log)",
    "learning_rate": "2.5e-05 to 0.0005 (log)",
    "exam.ways": "20",
    "exam.conditions": "0_shot, 1_shot, 5_shot, 1_shot_no_names",
    "exam.episodes": "40",
    "exam.queries": "40",
    "exam.texts": "600",
    "exam.seed": "0",
}
_FITTED_TO_THE_DATA = ("ways", "shots")


def sweep(values: Json) -> Json:
    if values["format"] >= 3:
        return values
    values.setdefault("objective", "unseen")
    if layout := values.get("layout"):
        values.update(study=layout, kept_models=layout["trials_a_seed"], named=[*values["facts"]])
    else:
        values.update(_plan_of_search(values))
    for finalist in (values.get("verdict") or {}).get("finalists", ()):
        finalist["metrics"] = finalist.pop("marks")
    if (release := values.get("release")) and not release.get("timestamp"):
        release["timestamp"] = values["verdict"]["timestamp"]
    return {**values, "format": 3}


def trial(values: Json) -> Json:
    if cell := values.get("cell"):
        task = cell["data"] + (f" {cell['shots']}-shot" if cell["shots"] else "")
        values["title"] = f"{cell['row']}, {task}, seed {values['params']['seed']}"
        values["tags"] = {"row": cell["row"], "source": cell["data"], "task": task}
        values["fingerprint"] = cell["fingerprint"]
    return values


def _plan_of_search(values: Json) -> Json:
    fixed = {name: str(value) for name, value in values["fixed"].items()}
    facts = {"objective": values["objective"], "prefer": "accuracy", **fixed, **values["facts"]}
    exam = {name: value for name, value in facts.items() if name.startswith("exam.")}
    chosen = [*exam, *(name for name in values["space"] if name not in _FITTED_TO_THE_DATA)]
    named = ["data", "prefer", *fixed, *(it for it in chosen if facts[it] != _DEFAULTS.get(it))]
    if values["format"] == 2:  # Format 1 had no choice of objective.
        named += ["objective", "rows" if "rows" in facts else "classes"]
    spec = {name.removeprefix("exam."): value for name, value in exam.items()}
    if spec:
        spec["conditions"] = [
            {"shots": name.partition("_")[0], "use_names": not name.endswith("_no_names")}
            for name in spec["conditions"].split(", ")
        ]
    return {"facts": facts, "named": named, "spec": spec or None}
