"""The word embedding layer (Eq. 1): a table of word vectors, or a transformer."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

import torch
from pydantic import TypeAdapter
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from backmodel.errors import SettingsError
from backmodel.nn.encoders.packing import Packing
from backmodel.nn.encoders.readout import Readout, ReadoutSpec

ZIPF_SHIFT = 100  # ranks, so that "the" and a few like it do not make the mean alone


def middle_layer(depth: int) -> int:
    return (depth - 1) // 2


class Embedder(nn.Module, ABC):
    """Its table of tokens is always frozen: a tuned table favours the words seen in training."""

    width: int
    readout: Readout
    revision: str | None = None  # the commit that it was downloaded at
    depth = 0  # its number of layers

    @property
    @abstractmethod
    def table(self) -> nn.Embedding: ...

    @property
    def packs(self) -> bool:
        """Whether padding costs it nothing, so that texts of any lengths can share a batch."""
        return False

    def tune_lowest(self, share: float) -> None:
        """Train only this share of its layers, if it has any, counting from the input."""

    def keep_layers(self, count: int) -> None:
        """Drop all but this many layers, evenly spaced from the first to the last."""
        raise SettingsError("This encoder has no layers to drop. Leave out the setting `layers`.")

    @abstractmethod
    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """Turn rows of `table` [B, T, ·] into word vectors [B, T, width]."""

    def with_middle(self, inputs: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """`forward`, and the same after half of its layers."""
        states = self(inputs, mask)
        return states, states

    @abstractmethod
    def blueprint(self) -> dict[str, Any]:
        """JSON from which `build_embedder` makes this architecture again, with no network."""


class WordVectors(Embedder):
    """GloVe or word2vec. Tuning moves a linear map of them, which starts as the identity."""

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.width = vectors.shape[1]
        self.vectors: nn.Embedding = nn.Embedding.from_pretrained(vectors, freeze=True)
        self.readout = Readout(self.width)
        self.mix = nn.Parameter(torch.eye(self.width))

    @property
    def table(self) -> nn.Embedding:
        return self.vectors

    def centre(self) -> None:
        """Subtract the mean word. A file lists the commonest first, so Zipf's law weighs them.

        The first row, for unknown words, stays at zero.
        """
        known = self.vectors.weight[1:]
        frequencies = 1 / (ZIPF_SHIFT + torch.arange(len(known), device=known.device))
        known -= frequencies @ known / frequencies.sum()

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        return inputs @ self.mix

    def blueprint(self) -> dict[str, Any]:
        return {"word_vectors": list(self.vectors.weight.shape)}


class Transformer(Embedder):
    """A Hugging Face encoder."""

    def __init__(
        self, model: Any, readout: Readout | None = None, revision: str | None = None
    ) -> None:
        super().__init__()
        self.readout, self.revision = readout or Readout(model.config.hidden_size), revision
        model.pooler = None
        self.model = model.float()
        self.width, self.depth = model.config.hidden_size, model.config.num_hidden_layers
        self.table.requires_grad_(False)
        self.eval()

    @property
    def table(self) -> nn.Embedding:
        table: nn.Embedding = self.model.get_input_embeddings()
        return table

    def tune_lowest(self, share: float) -> None:
        for stack in self._stacks():
            for number, layer in enumerate(stack):
                layer.requires_grad_(number < share * self.depth)

    def keep_layers(self, count: int) -> None:
        kept, config = torch.linspace(0, self.depth - 1, count).int().tolist(), self.model.config
        if not (stacks := self._stacks()):
            super().keep_layers(count)
        for stack in stacks:
            for number in sorted(set(range(self.depth)) - set(kept), reverse=True):
                del stack[number]
        if kinds := getattr(config, "layer_types", None):
            config.layer_types = [kinds[number] for number in kept]
        config.num_hidden_layers = self.depth = count

    def _stacks(self) -> list[nn.ModuleList]:
        lists = (each for each in self.model.modules() if isinstance(each, nn.ModuleList))
        return [stack for stack in lists if len(stack) == self.depth]

    def train(self, mode: bool = True) -> "Transformer":
        # Dropout stays off: on a CPU its random numbers take a third of a step.
        return super().train(False)

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        # On a CPU, the fused attention kernel's backward pass in bfloat16 takes half of a step.
        plain = inputs.is_cpu and torch.is_grad_enabled()
        with sdpa_kernel(SDPBackend.MATH) if plain else nullcontext():
            if not self.packs:
                # `transformers` reads a 2-dimensional mask back from the GPU, to see if it is full.
                return self._states(inputs, mask[:, None, None] if self.is_bert else mask)
            rows = Packing.of(mask)
            return rows.unpack(self._states(rows.pack(inputs), rows.allowed, rows.positions))

    def with_middle(self, inputs: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        if not (stacks := self._stacks()):
            return super().with_middle(inputs, mask)
        # transformers' own `output_hidden_states` leaves hooks behind that cannot be pickled.
        found = {}

        def note(_layer: Any, _inputs: Any, output: Any) -> None:
            found[threading.get_ident()] = output[0] if isinstance(output, tuple) else output

        with stacks[0][middle_layer(self.depth)].register_forward_hook(note):
            states = self(inputs, mask)
        middle = found[threading.get_ident()]
        return states, Packing.of(mask).unpack(middle) if self.packs else middle

    @property
    def packs(self) -> bool:
        return self.table.weight.is_cpu and self.is_bert

    @property
    def is_bert(self) -> bool:
        """Other architectures number their positions, and shape their layers, in other ways."""
        config = self.model.config
        return bool(config.model_type == "bert" and config.hidden_act == "gelu")

    def _states(self, inputs: Tensor, mask: Tensor, positions: Tensor | None = None) -> Tensor:
        given = {} if positions is None else {"position_ids": positions}
        output = self.model(inputs_embeds=inputs, attention_mask=mask, **given)
        states: Tensor = output.last_hidden_state
        return states

    def blueprint(self) -> dict[str, Any]:
        config = self.model.config.to_diff_dict()
        return {
            "transformer": config,
            "readout": asdict(self.readout.spec),
            "revision": self.revision,
        }


def build_embedder(blueprint: Mapping[str, Any]) -> Embedder:
    """An embedder of the right shape, whose weights are still to be loaded."""
    if "word_vectors" in blueprint:
        return WordVectors(torch.zeros(blueprint["word_vectors"]))
    from transformers import AutoConfig, AutoModel

    config = AutoConfig.for_model(**blueprint["transformer"])
    spec = TypeAdapter(ReadoutSpec).validate_python(blueprint["readout"])
    model = AutoModel.from_config(config, trust_remote_code=False)
    return Transformer(model, Readout(config.hidden_size, spec), blueprint["revision"])
