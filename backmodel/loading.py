"""From a model's address to its backbone. A model is compiled once, and then needs no torch."""

import ctypes
import hashlib
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from huggingface_hub.constants import HF_ASSETS_CACHE

from backmodel.atomic import replacing
from backmodel.config import BUILT_IN_MODELS, CHECKPOINT_FILES, Device
from backmodel.engine import folder
from backmodel.engine.backbone import Backbone
from backmodel.engine.encoder import OnnxEncoder

if TYPE_CHECKING:
    from backmodel.model import Model

CACHE = Path(HF_ASSETS_CACHE, "backmodel")  # beside the encoders that were downloaded
MAX_CACHED = 12  # models. The one that was loaded longest ago makes room.
VERSION = "version.txt"


class Source(NamedTuple):
    """`place` is a checkpoint's folder, or the name of a built-in model."""

    place: Path | str
    name: str
    version: str | None = None  # in the registry

    @classmethod
    def of(cls, address: str | Path, home: str | Path | None, tracking_uri: str | None) -> "Source":
        if isinstance(address, str) and address.startswith("models:/"):
            from backmodel.registry import Registry

            registry = Registry(home, tracking_uri)
            found = registry.resolve(address)
            return cls(Path(registry.fetch(found)), found.name, found.version)
        if isinstance(address, str) and address in BUILT_IN_MODELS:
            return cls(address, address)
        return cls(Path(address).expanduser(), Path(address).resolve().name)

    def model(self, device: Device) -> "Model":
        from backmodel.model import built_in, checkpoint, devices

        with devices.using(device):
            if isinstance(self.place, Path):
                return checkpoint.load(self.place)
            return (
                built_in.base() if self.place == "base" else built_in.untuned()
            ).to_best_device()

    def backbone(self, device: Device, *, exact: bool) -> tuple[Backbone, str]:
        """With the model's version. A cache that cannot be read or written only costs time."""
        cached = None
        with suppress(OSError, ValueError):
            if _is_cpu(device):
                cached = CACHE / self._key(exact)
                version = self.version or (cached / VERSION).read_text("utf-8")
                backbone = folder.load(cached)
                with suppress(OSError):
                    os.utime(cached)
                return backbone, version
        from backmodel.model.backbones import as_served

        model = self.model(device)
        backbone = as_served(model, exact=exact)
        if cached and isinstance(backbone.encoder, OnnxEncoder):
            with suppress(OSError):
                if cached.name == self._key(exact):  # Or the folder was replaced meanwhile.
                    _store(backbone, model.version, cached)
        return backbone, self.version or model.version

    def _key(self, exact: bool) -> str:
        """It covers the checkpoint, and the code that compiles it."""
        code = Path(__file__).parent
        files = [code / "config.py", *(code / "engine").glob("*.py")]
        files += [*(code / "model").glob("*.py"), *(code / "nn").rglob("*.py")]
        digest = hashlib.sha256(str(exact).encode())
        if isinstance(self.place, str):
            digest.update(self.place.encode())
        else:
            files += [self.place / name for name in CHECKPOINT_FILES]
        for path in sorted(files, key=lambda it: it.name):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:24]


def _store(backbone: Backbone, version: str, path: Path) -> None:
    with replacing(path) as draft:
        folder.save(backbone, draft)
        (draft / VERSION).write_text(version, "utf-8")
    for old in sorted(CACHE.glob("[!.]*"), key=lambda it: it.stat().st_mtime)[:-MAX_CACHED]:
        shutil.rmtree(old)


def _is_cpu(device: Device) -> bool:
    """Torch is asked only where there could be a GPU, or it is imported anyway."""
    if device == "cpu" or (device == "auto" and "torch" not in sys.modules and not _has_driver()):
        return True
    from backmodel.model import devices

    with devices.using(device):
        return devices.current().type == "cpu"


def _has_driver() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return Path("/dev/kfd").exists()  # AMD's, which torch also calls cuda
