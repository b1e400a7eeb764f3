"""Small random networks and tasks, with texts of different lengths."""

import torch
from tokenizers import Tokenizer as Backend
from tokenizers import models, pre_tokenizers

from backmodel.config import Settings
from backmodel.engine.names import Kind
from backmodel.engine.tokenization import Tokenizer
from backmodel.model import Model
from backmodel.model.matching import SupportText, gather_support
from backmodel.model.methods import build_network
from backmodel.nn.encoders.embedding import WordVectors
from backmodel.records import Text

VOCABULARY = 30


def small_model(entities=False, width=10, **settings):
    backend = Backend(models.WordLevel({str(word): word for word in range(VOCABULARY)}, "0"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    vectors = torch.randn(VOCABULARY, width, generator=torch.Generator().manual_seed(0))
    network = build_network(WordVectors(vectors), Settings.of({"hidden": 4, **settings}), entities)
    # The training path keeps words in full precision. Dropout, in the children, stays off.
    network.training = True
    return Model(network, Tokenizer(backend, 64, 1))


def random_texts(count, seed, longest=7):
    generator = torch.Generator().manual_seed(seed)
    lengths = torch.randint(2, longest + 1, (count,), generator=generator).tolist()
    return [torch.randint(10, VOCABULARY, (n,), generator=generator) for n in lengths]


def encode(model, texts):
    spans = [(0, 2), (3, 5)] if model.network.entities else []
    return model.encode(
        model.tokenizer([Text(" ".join(map(str, t.tolist())), *spans) for t in texts])
    )


def support_of(model, supports, classes):
    sources = [SupportText(text, way, Kind.EXAMPLE) for text, way in enumerate(classes)]
    return gather_support(encode(model, supports), sources)


def score(model, queries, supports, classes):
    return model.network.adapt(support_of(model, supports, classes))(encode(model, queries))
