"""Which network each value of the `method` setting names."""

from pkgutil import resolve_name

from backmodel.config import Settings
from backmodel.model.devices import seeded
from backmodel.nn.encoders.embedding import Embedder
from backmodel.nn.frozen import Frozen
from backmodel.nn.network import Network
from backmodel.nn.tuned import TunedBack


def network_type(settings: Settings) -> type[Network]:
    if settings.method == "frozen":
        return Frozen
    if (settings.method, settings.preset) == ("back", "tuned"):
        return TunedBack
    research: dict[str, type[Network]] = resolve_name("backmodel.research.methods:NETWORKS")
    return research[settings.method]


def build_network(embedder: Embedder, settings: Settings, entities: bool) -> Network:
    """The network that `settings` name. Its new weights depend on their seed alone."""
    with seeded(settings.seed):
        return network_type(settings)(embedder, settings, entities).eval()
