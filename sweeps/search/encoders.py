"""Encoders with fewer layers. Each is distilled once, for all the trials that ask for it."""

import time
from collections.abc import Callable

from backmodel.data.io.location import Location
from backmodel.model import Model
from backmodel.objectives import Objective
from backmodel.phrases import counted
from backmodel.training.distillation import with_fewer_layers
from sweeps.runner.cluster import Resources
from sweeps.space import Choices
from sweeps.state.ledger import Ledger
from sweeps.state.models import load, save
from sweeps.state.plan import Plan, Start, Starts, digest


def with_distilled(
    plan: Plan, starts: Starts, ledger: Ledger, resources: Resources, tell: Callable[[str], None]
) -> Starts:
    """`starts`, with every shallower encoder that a trial may have. The ledger keeps them."""
    searched, found = plan.space.get("layers"), {}
    counts = searched.values if isinstance(searched, Choices) else [plan.fixed.get("layers")]
    for key, start in starts.items():
        distilled: dict[int | None, Model] = {}
        for count in (int(n) for n in counts if n and int(n) < start.model.network.embedder.depth):
            folder = ledger.folder / "encoders" / f"{digest(key)[:6]}-{count}"
            if not (done := folder.beside(f"{folder.name}.done")).exists():
                tell(f"Teaching {counted(count, 'layer')} to give the whole encoder's vectors.")
                began = time.monotonic()
                resources.run(_distil, start, plan.objective, count, folder)
                (ledger.folder / "encoders").write(done.name, "")  # An object store has no rename.
                ledger.update(seconds=ledger.sweep.seconds + time.monotonic() - began)
            distilled[count] = load(folder)
            distilled[count].network.cpu()
        found[key] = start._replace(distilled=distilled)
    return found


def _distil(start: Start, objective: Objective, layers: int, out: Location) -> None:
    model = start.model.with_settings(start.model.settings.replace({"layers": layers}))
    save(with_fewer_layers(model, *objective.training_part(start.dataset)), out)
