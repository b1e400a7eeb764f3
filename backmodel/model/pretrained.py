"""Loading the `encoder` setting: a Hugging Face name, a folder, or a word-vector file."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import tokenizers
import torch
from huggingface_hub import try_to_load_from_cache

from backmodel.config import DEFAULT_ENCODER, Settings
from backmodel.engine.tokenization import Tokenizer
from backmodel.errors import SettingsError
from backmodel.model.devices import seeded
from backmodel.model.sentence_config import SentenceConfig
from backmodel.nn.encoders.embedding import Embedder, Transformer, WordVectors
from backmodel.phrases import listed

UNKNOWN = "<unknown word>"
DEFAULT_COMMIT = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"  # of the default encoder
_DEFAULT_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
_RELATIVE_POSITIONS = ("relative_key", "relative_key_query")


def load_pretrained(settings: Settings, spare: int = 0) -> tuple[Tokenizer, Embedder]:
    """`spare` is how many tokens the network may add to a window."""
    path = Path(settings.encoder).expanduser()
    if path.is_file():
        backend, embedder = _word_vectors(path)
        return _tokenizer(backend, settings), embedder
    try:
        with seeded(0):  # Layers that are replaced or dropped start from random numbers.
            return _transformer(settings, spare)
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        cause = " ".join(str(error).splitlines()[:3])
        raise SettingsError(
            f"Cannot load the encoder {settings.encoder!r}: {cause}\n"
            "Set `encoder` to a Hugging Face model that this machine can download, "
            "a model's folder, or a GloVe or word2vec text file."
        ) from error


def _tokenizer(backend: tokenizers.Tokenizer, settings: Settings, prompt: str = "") -> Tokenizer:
    return Tokenizer(backend, settings.max_tokens, settings.max_windows, prompt)


def _transformer(settings: Settings, spare: int) -> tuple[Tokenizer, Embedder]:
    from transformers import AutoTokenizer

    name = str(Path(settings.encoder).expanduser())
    revision = _commit(name, settings.encoder_revision)
    source: dict[str, Any] = {"revision": revision, "local_files_only": _is_at_hand(name, revision)}
    model, config = _weights(name, source), SentenceConfig(name, revision)
    loaded = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **source)
    if loaded.chat_template and config.follows_chat_template:
        raise SettingsError(
            f"{name} reads each text inside a chat template, which backmodel does not apply. "
            "Set `encoder` to a model that reads plain text."
        )
    backend = loaded.backend_tokenizer
    if config.lower_case:
        steps = filter(None, [tokenizers.normalizers.Lowercase(), backend.normalizer])
        backend.normalizer = tokenizers.normalizers.Sequence(list(steps))
    tokenizer = _tokenizer(backend, settings, config.prompt(settings))
    if settings.max_tokens > (most := loaded.model_max_length - spare - tokenizer.prompt_tokens):
        raise SettingsError(
            f"{settings.encoder} reads at most {most} tokens of a text at once. "
            "Lower max_tokens: longer texts are read in several windows."
        )
    readout = config.readout(model.config.hidden_size, tokenizer.prompt_tokens)
    return tokenizer, Transformer(model, readout, revision)


def _commit(name: str, revision: str | None) -> str | None:
    """The commit that a branch or a tag is at, so that every file comes from the same one."""
    from transformers.utils.hub import cached_file

    if not Path(name).is_dir():
        revision = revision or (DEFAULT_COMMIT if name == DEFAULT_ENCODER else None)
        return Path(cached_file(name, "config.json", revision=revision) or "").parent.name or None
    if revision:
        raise SettingsError(f"{name} is a folder, with no revisions. Leave out `encoder_revision`.")
    return None


def _is_at_hand(name: str, revision: str | None) -> bool:
    """Whether it is the default encoder, downloaded whole. transformers would still ask the hub for
    files that it never had, and with no network try for minutes."""
    found = (try_to_load_from_cache(name, file, revision=revision) for file in _DEFAULT_FILES)
    return revision == DEFAULT_COMMIT and all(isinstance(path, str) for path in found)


def _weights(name: str, source: dict[str, Any]) -> Any:
    """The model, if transformers can run it as it was trained."""
    from transformers import AutoModel, PreTrainedConfig
    from transformers.utils import logging

    logging.disable_progress_bar()
    config, _ = PreTrainedConfig.get_config_dict(name, **source)
    if "AutoModel" in config.get("auto_map", ()):
        raise SettingsError(
            f"{name} needs its own code ({config['auto_map']['AutoModel']}), which backmodel never "
            "runs or stores. Set `encoder` to a model that transformers supports by itself."
        )
    # transformers no longer reads this key for BERT and its kin, and would use absolute positions.
    if (positions := config.get("position_embedding_type")) in _RELATIVE_POSITIONS:
        raise SettingsError(
            f"{name} was trained with relative positions ({positions}), which transformers does "
            "not apply. Set `encoder` to another model."
        )
    model, report = AutoModel.from_pretrained(
        name, trust_remote_code=False, output_loading_info=True, **source
    )
    if model.config.is_encoder_decoder:
        raise SettingsError(f"{name} has a decoder. Set `encoder` to an encoder alone.")
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise SettingsError(
            f"{name} lacks weights that a {model.config.model_type} model has, and they would be "
            f"random: {listed(missing, 2)}. Set `encoder` to a model that transformers loads whole."
        )
    return model


def _word_vectors(path: Path) -> tuple[tokenizers.Tokenizer, Embedder]:
    vectors = _read_vectors(path)
    vocabulary = {word: index for index, word in enumerate([UNKNOWN, *vectors])}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, UNKNOWN))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    if all(word == word.lower() for word in vectors):
        backend.normalizer = tokenizers.normalizers.Lowercase()
    known = torch.from_numpy(np.stack(list(vectors.values())))
    return backend, WordVectors(torch.cat([torch.zeros_like(known[:1]), known]))


def _read_vectors(path: Path) -> dict[str, np.ndarray]:
    """Each line is a word and its numbers. word2vec files open with a line of two counts."""
    vectors: dict[str, np.ndarray] = {}
    width = number = 0
    try:
        with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if not line.strip() or (number == 1 and len(line.split()) == 2):
                    continue
                width = width or len(line.split()) - 1
                word, *numbers = line.rstrip().rsplit(" ", width)
                vectors.setdefault(word, np.array(numbers, np.float32).reshape(width))
        if not width:
            raise ValueError("it holds no vectors")
    except (ValueError, OSError) as error:
        raise SettingsError(
            f"{path}, line {max(number, 1)}: {error}. A word-vector file is UTF-8 text "
            "with a word and its numbers on each line, as GloVe's files are."
        ) from error
    return vectors
