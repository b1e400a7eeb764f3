"""An encoder's sentence-transformers configuration: its pooling, later layers and prompt.

That library would add seconds to every start, and its modules take padded batches, so its few
JSON files are read here. The tests compare the vectors with the library's own.
"""

import json
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import torch
from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError
from pydantic import TypeAdapter
from safetensors.torch import load_file

from backmodel.config import DEFAULT_ENCODER, Settings
from backmodel.errors import BackmodelWarning
from backmodel.nn.encoders.readout import Layer, Pooling, Readout, ReadoutSpec

# Only their model cards give these models' prompt. Those that take instructions have others.
_E5 = re.compile(r"(?<![a-z0-9])e5-(small|base|large)(?!.*instruct)", re.IGNORECASE)
_OLD_POOLING_KEYS = dict(
    zip(
        (
            "cls_token",
            "max_tokens",
            "mean_tokens",
            "mean_sqrt_len_tokens",
            "weightedmean_tokens",
            "lasttoken",
        ),
        get_args(Pooling),
        strict=True,
    )
)


@dataclass(frozen=True)
class SentenceConfig:
    """`name` is a folder or a name on the hub. With no modules, the encoder's mean is used."""

    name: str
    revision: str | None

    def prompt(self, settings: Settings) -> str:
        """The setting, which may be the name of one of the encoder's own. Else its default."""
        config = self._json("config_sentence_transformers.json") or {}
        prompts = {name: words for name, words in (config.get("prompts") or {}).items() if words}
        if settings.prompt is not None:
            return str(
                prompts.get(settings.prompt, settings.prompt and f"{settings.prompt.rstrip()} ")
            )
        if default := config.get("default_prompt_name"):
            return str(prompts.get(default, ""))
        if _E5.search(Path(self.name).name):
            return str(prompts.get("query", "query: "))
        if prompts:
            _warn(
                f"{settings.encoder} was trained with prompts, and has no default. Set `prompt` to "
                f"{' or '.join(map(repr, prompts))}, or to '' for none."
            )
        return ""

    @property
    def lower_case(self) -> bool:
        return bool((self._json("sentence_bert_config.json") or {}).get("do_lower_case"))

    @property
    def follows_chat_template(self) -> bool:
        """The library applies a tokenizer's template, unless it was saved to read plain text."""
        saved = (self._json("sentence_bert_config.json") or {}).get("modality_config")
        return saved is None or "message" in saved

    def readout(self, width: int, prompt_tokens: int) -> Readout:
        """`prompt_tokens` counts the prompt and the special tokens before it."""
        poolings, skipped, layers, folders = ["mean"], 0, list[Layer](), []
        for module in self._json("modules.json") or ():
            package, folder = module["type"].partition(".")[0], module["path"]
            kind = module["type"].rpartition(".")[2] if package == "sentence_transformers" else ""
            if kind == "Pooling":
                config = self._needed(f"{folder}/config.json")
                poolings = _poolings(config)
                skipped = 0 if config.get("include_prompt", True) else prompt_tokens
            elif kind in ("Dense", "LayerNorm", "Normalize"):
                last = layers[-1].width if layers else width * len(poolings)
                layers.append(self._dense(folder) if kind == "Dense" else _layer(kind, last))
                folders.append(folder)
            elif kind not in ("Transformer", "Dropout"):
                raise ValueError(f"it needs the module {module['type']}, which is not supported.")
        while layers and layers[-1].kind == "Normalize":  # Every network normalises at the end.
            layers.pop()
        spec = {"poolings": poolings, "skipped": skipped, "layers": layers}
        readout = Readout(width, TypeAdapter(ReadoutSpec).validate_python(spec))
        kept = (self._json("config_sentence_transformers.json") or {}).get("truncate_dim")
        if kept and kept < readout.width:
            raise ValueError(
                f"it keeps {kept} of its {readout.width} dimensions, which is not supported. Take "
                "`truncate_dim` out of its config_sentence_transformers.json to use them all."
            )
        for built, folder in zip(readout.layers, folders, strict=False):
            if built.state_dict():
                built.load_state_dict(self._weights(folder))
        return readout

    def _dense(self, folder: str) -> Layer:
        config = self._needed(f"{folder}/config.json")
        if config.get("use_residual") or "token" in config.get("module_input_name", ""):
            raise ValueError(f"its {folder} is not a plain dense layer, and is not supported.")
        activation = config.get("activation_function", "Tanh").rpartition(".")[2]
        return _layer("Dense", config["out_features"], bias=config["bias"], activation=activation)

    def _weights(self, folder: str) -> Any:
        if path := self._file(f"{folder}/model.safetensors"):
            return load_file(path)
        if path := self._file(f"{folder}/pytorch_model.bin"):
            return torch.load(path, "cpu", weights_only=True)
        raise ValueError(f"the weights in {folder} are missing.")

    def _needed(self, file: str) -> Any:
        if (found := self._json(file)) is None:
            raise ValueError(f"{file} is missing.")
        return found

    def _json(self, file: str) -> Any:
        path = self._file(file)
        return json.loads(path.read_text("utf-8-sig")) if path else None

    def _file(self, file: str) -> Path | None:
        if Path(self.name).is_dir():
            return Path(self.name, file) if Path(self.name, file).is_file() else None
        if self.name == DEFAULT_ENCODER:  # It is a plain mean, and older caches lack these files.
            return None
        try:
            return Path(hf_hub_download(self.name, file, revision=self.revision))
        except LocalEntryNotFoundError:
            known = try_to_load_from_cache(self.name, file, revision=self.revision)
            if file == "modules.json" and known is not _CACHED_NO_EXIST:
                _warn(
                    f"The hub cannot be asked how {self.name} pools its tokens, so their mean is "
                    "used. Load it once with a network, or set `encoder` to its whole folder."
                )
        except EntryNotFoundError:
            pass
        return None


def _layer(kind: str, width: int, **more: Any) -> Layer:
    return TypeAdapter(Layer).validate_python({"kind": kind, "width": width, **more})


def _poolings(config: dict[str, Any]) -> list[str]:
    old = [name for key, name in _OLD_POOLING_KEYS.items() if config.get(f"pooling_mode_{key}")]
    given = config.get("pooling_mode") or old or "mean"
    return [given] if isinstance(given, str) else list(given)


def _warn(message: str) -> None:
    warnings.warn(message, BackmodelWarning, stacklevel=1)
