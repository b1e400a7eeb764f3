import pytest
import torch

from backmodel import Classifier
from backmodel.config import Settings
from backmodel.data import load_corpus
from backmodel.errors import SettingsError
from backmodel.evaluation.dataset import Dataset
from backmodel.model import Model, checkpoint
from backmodel.model.backbones import compiled
from backmodel.training import distillation
from backmodel.training.distillation import with_fewer_layers


@torch.no_grad()
def test_two_layers_come_nearer_the_whole_encoder_and_are_served(monkeypatch, tmp_path):
    monkeypatch.setattr(distillation, "STEPS", 20)
    monkeypatch.setattr(distillation, "STEP_TOKENS", 200)
    whole, corpus = Model.create(Settings(layers=2)), load_corpus("example")
    dataset, classes = Dataset.build(corpus, whole.tokenizer), list(corpus.rows_by_label)
    with torch.enable_grad():
        taught = with_fewer_layers(whole, dataset, classes[:8])
    cut = whole.with_settings(whole.settings)
    cut.network.embedder.keep_layers(2)

    others = dataset.tokens.take(corpus.rows_by_label[classes[-1]])
    wanted = whole.encode(others).pooled
    before, after = ((it.encode(others).pooled * wanted).sum(1).mean() for it in (cut, taught))
    assert after > before + 0.03
    assert [it.network.embedder.depth for it in (whole, taught)] == [6, 2]
    assert with_fewer_layers(taught, dataset, classes) is taught

    checkpoint.save(taught, tmp_path)
    request = ["I was charged twice"], [], ["billing", "weather"]
    (loaded,), (own,) = (
        Classifier.load(tmp_path).classify(*request),
        Classifier(taught).classify(*request),
    )
    assert loaded.scores == pytest.approx(own.scores, abs=1e-4)
    assert Classifier(compiled(taught, int8=True)).classify(*request)[0].label == "billing"


def test_word_vectors_have_no_layers(tiny_settings, corpus):
    model = Model.create(Settings.of({**tiny_settings, "layers": 1}))
    with pytest.raises(SettingsError, match="no layers to drop"):
        with_fewer_layers(model, Dataset.build(corpus, model.tokenizer), ["billing"])
