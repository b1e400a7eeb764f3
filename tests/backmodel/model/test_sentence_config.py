"""Encoders give the vectors that sentence-transformers gives."""

import json
import pickle
import shutil

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from huggingface_hub import get_session
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from backmodel import Classifier
from backmodel.config import DEFAULT_ENCODER, Settings
from backmodel.errors import BackmodelWarning, SettingsError
from backmodel.model import Model, built_in, checkpoint
from backmodel.model.pretrained import DEFAULT_COMMIT
from backmodel.records import Text

TEXTS = ["My bill is late", "lost", "where is my lost card , again"]
E5 = "intfloat/e5-small-v2"
WIDTH = 16


def bert(folder, layers=1):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "query", ":", "@", "#", "a", "My"]
    words += sorted({word for text in TEXTS for word in text.lower().split()})
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)
    sizes = {"hidden_size": WIDTH, "intermediate_size": 32, "max_position_embeddings": 80}
    config = transformers.BertConfig(
        vocab_size=len(words), num_hidden_layers=layers, num_attention_heads=2, **sizes
    )
    config.initializer_range = 0.3
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return bert(tmp_path_factory.mktemp("bert"))


def look_alike(plain, folder, *later, **keywords):
    stack = [modules.Transformer(str(plain)), *later]
    SentenceTransformer(modules=stack, device="cpu", **keywords).save(
        str(folder), create_model_card=False
    )
    return folder


def change(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def create(encoder, **settings):
    return Model.create(Settings.of({"encoder": str(encoder), **settings}))


def vectors(model):
    found = Classifier(model).encode(list(map(Text, TEXTS)))
    return np.array([each.vector[: each.pooled.shape[1]] for each in found])


def assert_as_the_library(model, encoder, **keywords):
    revision = model.network.embedder.revision
    library = SentenceTransformer(str(encoder), device="cpu", revision=revision)
    expected = library.encode(TEXTS, normalize_embeddings=True, **keywords)
    np.testing.assert_allclose(vectors(model), expected, atol=1e-5)


def test_the_default_encoder():
    assert_as_the_library(create(DEFAULT_ENCODER), DEFAULT_ENCODER)


def test_the_default_encoder_asks_the_hub_nothing_once_it_is_downloaded(monkeypatch):
    expected = vectors(create(DEFAULT_ENCODER))
    monkeypatch.setattr(type(get_session()), "send", lambda _, it, **__: pytest.fail(str(it.url)))
    np.testing.assert_array_equal(vectors(create(DEFAULT_ENCODER)), expected)


def test_e5_gets_its_prompt():
    assert_as_the_library(create(E5), E5, prompt="query: ")


@pytest.mark.parametrize(
    ("name", "given", "prompt"),
    [
        ("multilingual-e5-large", None, "query: "),
        ("multilingual-e5-large", "", ""),
        ("multilingual-e5-large-instruct", None, ""),
        ("phase5-base", None, ""),
    ],
)
def test_e5_is_known_by_its_name(plain, tmp_path, name, given, prompt):
    assert create(shutil.copytree(plain, tmp_path / name), prompt=given).tokenizer.prompt == prompt


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize(
    "pooling", ["cls", "mean", "max", "weightedmean", "lasttoken", ("cls", "mean_sqrt_len_tokens")]
)
def test_poolings_and_the_default_prompt(plain, tmp_path, pooling, include_prompt):
    prompts = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
    look_alike(plain, tmp_path, modules.Pooling(WIDTH, pooling, include_prompt), **prompts)
    assert_as_the_library(create(tmp_path), tmp_path)


def test_the_configuration_as_older_releases_of_the_library_wrote_it(plain, tmp_path):
    """As bge's and LaBSE's are."""
    look_alike(plain, tmp_path, modules.Pooling(WIDTH), modules.Dense(WIDTH, 8))
    flags = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    (tmp_path / "1_Pooling/config.json").write_text(
        json.dumps({"word_embedding_dimension": WIDTH, **flags})
    )
    (tmp_path / "sentence_bert_config.json").write_text('{"do_lower_case": true}')
    weights = tmp_path / "2_Dense/model.safetensors"
    torch.save(load_file(weights), weights.with_name("pytorch_model.bin"))
    weights.unlink()
    assert_as_the_library(create(tmp_path), tmp_path)


def test_a_prompts_last_space_joins_the_next_word_where_the_vocabulary_does(plain, tmp_path):
    backend = tokenizers.Tokenizer(tokenizers.models.BPE())
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.train_from_iterator([f"a query: {text} @ #" for text in TEXTS])
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="[PAD]")
    fast.save_pretrained(tmp_path)
    config = transformers.AutoConfig.from_pretrained(plain, vocab_size=len(fast))
    transformers.BertModel(config).save_pretrained(tmp_path)
    assert_as_the_library(create(tmp_path, prompt="query:"), tmp_path, prompt="query: ")


@pytest.fixture(scope="module")
def layered(plain, tmp_path_factory):
    later = [modules.Pooling(WIDTH, "cls"), modules.Normalize(), modules.Dense(WIDTH, 12)]
    later += [modules.LayerNorm(12), modules.Dense(12, 8, False, None), modules.Normalize()]
    prompts = {"query": "query: ", "document": "a : "}
    return look_alike(plain, tmp_path_factory.mktemp("layered"), *later, prompts=prompts)


def test_prompts_with_no_default_are_offered_by_name(layered):
    with pytest.warns(BackmodelWarning, match="'document' or 'query'"):
        assert_as_the_library(create(layered), layered)
    assert_as_the_library(create(layered, prompt="document"), layered, prompt_name="document")


def test_every_copy_of_a_model_keeps_the_configuration(layered, tmp_path):
    model = create(layered, prompt="query")
    checkpoint.save(model, tmp_path)
    for copy in (checkpoint.load(tmp_path), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(vectors(copy), vectors(model), atol=1e-5)


@pytest.mark.parametrize("method", ["back", "frozen", "proto", "maml"])
@pytest.mark.parametrize("entities", [False, True])
def test_methods_take_a_vector_of_another_width(layered, method, entities):
    settings = Settings.of({"encoder": str(layered), "prompt": "query", "method": method})
    classifier = Classifier(Model.create(settings, entities=entities))
    examples = [(TEXTS[0], "bill"), (TEXTS[1], "card")]
    (found,) = classifier.classify(TEXTS[:1], examples, explain=True, use_names=False)
    assert sum(found.scores.values()) == pytest.approx(1)
    assert found.evidence[0].query_words == TEXTS[0].split()


def test_a_checkpoint_of_an_earlier_format_keeps_its_mean(plain, tmp_path):
    encoder = shutil.copytree(plain, tmp_path / "encoder")
    checkpoint.save(model := create(encoder), tmp_path / "model")
    manifest = json.loads((path := tmp_path / "model" / checkpoint.MANIFEST).read_text())
    calibration = manifest["calibration"]
    calibration.update(choice=calibration.pop("softmax"), alone=calibration.pop("binary"))
    embedder = {"transformer": manifest["embedder"]["transformer"]}
    change(path, format=2, calibration=calibration, embedder=embedder)
    look_alike(plain, encoder, modules.Pooling(WIDTH, "cls"))
    np.testing.assert_array_equal(vectors(checkpoint.load(tmp_path / "model")), vectors(model))


@pytest.mark.parametrize("kind", ["bert", "nowhere-known"])
def test_a_model_that_needs_its_own_code_is_refused(plain, tmp_path, kind):
    shutil.copytree(plain, tmp_path, dirs_exist_ok=True)
    change(tmp_path / "config.json", model_type=kind, auto_map={"AutoModel": "own.Model"})
    with pytest.raises(SettingsError, match=r"needs its own code \(own.Model\)"):
        create(tmp_path)


def test_a_model_whose_layers_would_be_random_is_refused(plain, tmp_path):
    shutil.copytree(plain, tmp_path, dirs_exist_ok=True)
    weights = load_file(plain / "model.safetensors")
    renamed = {name.replace("intermediate", "gated"): it for name, it in weights.items()}
    save_file(renamed, tmp_path / "model.safetensors")
    with pytest.raises(SettingsError, match=r"would be random: .*intermediate"):
        create(tmp_path)


def test_a_module_of_another_kind_is_refused(plain, tmp_path):
    look_alike(plain, tmp_path, modules.LSTM(WIDTH, 4), modules.Pooling(8))
    with pytest.raises(SettingsError, match=r"needs the module .*LSTM"):
        create(tmp_path)


def test_a_model_with_relative_positions_is_refused(plain, tmp_path):
    shutil.copytree(plain, tmp_path, dirs_exist_ok=True)
    change(tmp_path / "config.json", position_embedding_type="relative_key_query")
    with pytest.raises(SettingsError, match="relative positions"):
        create(tmp_path)


def test_a_model_that_drops_dimensions_is_refused(plain, tmp_path):
    look_alike(plain, tmp_path, modules.Pooling(WIDTH), truncate_dim=8)
    with pytest.raises(SettingsError, match="keeps 8 of its 16 dimensions"):
        create(tmp_path)
    change(tmp_path / "config_sentence_transformers.json", truncate_dim=WIDTH)
    assert_as_the_library(create(tmp_path), tmp_path)


def test_a_chat_template_is_refused_where_the_library_would_apply_it(plain, tmp_path):
    look_alike(plain, tmp_path, modules.Pooling(WIDTH))
    (tmp_path / "chat_template.jinja").write_text("query: {{ messages[0]['content'] }}")
    assert_as_the_library(create(tmp_path), tmp_path)  # It was saved to read plain text.
    (tmp_path / "sentence_bert_config.json").write_text("{}")
    with pytest.raises(SettingsError, match="chat template"):
        create(tmp_path)


def test_base_has_one_version_however_its_weights_are_rounded(base):
    model = built_in.base()
    model.network.project.weight.data *= 1 + 1e-6
    assert model.version == base.version != built_in.untuned().version


def test_the_revision_is_recorded_and_can_be_pinned(base, tmp_path, plain):
    revision = base.describe()["encoder_revision"]
    assert revision == DEFAULT_COMMIT
    checkpoint.save(create(DEFAULT_ENCODER, encoder_revision=revision), tmp_path)
    described = Classifier.load(tmp_path).describe()
    assert described["encoder_revision"] == described["settings"]["encoder_revision"] == revision
    with pytest.raises(SettingsError, match="Cannot load the encoder"):
        create(DEFAULT_ENCODER, encoder_revision="0" * 40)
    with pytest.raises(SettingsError, match="no revisions"):
        create(plain, encoder_revision="main")
