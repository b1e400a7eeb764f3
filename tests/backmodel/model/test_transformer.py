"""The default encoder, for real. Nothing else in these tests needs it."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from backmodel import Classifier
from backmodel.config import EvalSpec, Settings
from backmodel.errors import SettingsError
from backmodel.evaluation.dataset import Dataset
from backmodel.model import Model
from backmodel.model import checkpoint as checkpoints
from backmodel.model.model import padded_tokens
from backmodel.nn.encoders.entities import fenced
from backmodel.objectives import UnseenClasses
from backmodel.records import Text

LABELS = ["card_arrival", "WeatherForecast", "recipes/desserts"]


@pytest.fixture(scope="module")
def start():
    return Model.create(Settings())


@pytest.fixture(scope="module")
def model(start):
    return Classifier(start)


@pytest.mark.parametrize("preset", ["tuned", "paper"])
def test_only_the_tuned_preset_moves_the_encoder(start, corpus, tmp_path, preset):
    model = start.with_settings(Settings.of({"preset": preset, "steps": 1, "ways": 2, "hidden": 4}))
    dataset, moved = Dataset.build(corpus, model.tokenizer), []

    def compare(progress):
        now, before = (m.network.embedder for m in (progress._learner.averaged, start))
        moved.append(not all(map(torch.equal, now.cpu().parameters(), before.parameters())))
        now.to(progress._learner._model.device)

    spec = EvalSpec(episodes=2, texts=4, queries=6)
    trained = UnseenClasses.of(corpus, spec).train(model, dataset, callback=compare)
    assert moved == [False, preset == "tuned"]
    checkpoints.save(trained, tmp_path)
    request = ["my card is late"], [("no card yet", "card"), ("will it rain", "weather")]
    (loaded,), (own,) = (
        Classifier.load(tmp_path).classify(*request),
        Classifier(trained).classify(*request),
    )
    assert loaded.scores == pytest.approx(own.scores, abs=1e-4)


@pytest.mark.parametrize(("share", "layers"), [(0, ""), (0.5, "012"), (1, "012345")])
def test_the_lowest_layers_are_the_tuned_ones(start, share, layers):
    encoder = start.with_settings(Settings(tuned_layers=share)).network.embedder.model.encoder
    tuned = {name.split(".")[1] for name, p in encoder.named_parameters() if p.requires_grad}
    assert tuned == set(layers)


def test_entities_are_read_between_marks(start):
    text = "Ada was born in Greater London"
    relations = [(0, 3), (16, 30)], [(24, 30), (0, 3)], [(16, 30), (24, 30)], []
    texts = start.tokenizer([*(Text(text, *spans) for spans in relations), Text("born in")])
    tokens = padded_tokens(texts, np.arange(5), torch.device("cpu"))
    marked, places = fenced(tokens)
    decode = start.tokenizer.backend.decode
    assert [decode(ids[mask].tolist()) for ids, mask in zip(*marked[:2], strict=True)] == [
        "@ ada @ was born in # greater london #",
        "# ada # was born in greater @ london @",
        "ada was born in @ greater @ # london #",
        "ada was born in greater london",
        "born in",
    ]
    assert torch.equal(marked.ids.gather(1, places), tokens.ids)


def test_a_harmless_rewording_keeps_the_label(model):
    texts = [
        "When will my card arrive?",
        "WHEN WILL MY CARD ARRIVE",
        "my new card still hasnt come",
    ]
    assert {p.label for p in model.classify(texts, labels=LABELS)} == {"card_arrival"}


def test_padding_changes_no_score(model):
    (alone,) = model.classify(["Will it rain?"], labels=LABELS)
    padded, _ = model.classify(["Will it rain?", "word " * 60], labels=LABELS)
    assert padded.scores == pytest.approx(alone.scores, abs=1e-4)


@pytest.mark.parametrize("lengths", [[3], [9, 2, 30, 5, 64, 17, 33], [100, 4, 4, 61]])
def test_packed_texts_get_the_states_of_padded_ones(start, lengths):
    embedder = start.network.embedder
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    ids = torch.randint(1000, 9000, mask.shape, generator=torch.Generator().manual_seed(0))
    padded = embedder.model(input_ids=ids, attention_mask=mask).last_hidden_state
    assert embedder.packs
    assert_close(embedder(embedder.table(ids), mask)[mask], padded[mask], atol=1e-4, rtol=0)


def test_a_subject_at_the_end_of_2000_words_counts(model):
    filler = "I am writing again about the matter that we spoke of some time ago. " * 143
    endings = [
        "My new bank card has still not arrived in the post. When will the card be delivered?",
        "What is the weather forecast for tomorrow? Will there be rain, wind or sunshine?",
        "Send me your recipe for chocolate cake with custard, or for any other dessert.",
    ]
    predictions = model.classify([filler + ending for ending in endings], labels=LABELS)
    assert [(p.label, p.truncated) for p in predictions] == [(label, False) for label in LABELS]


def test_explanations_join_word_pieces_into_whole_words(model):
    examples = [("Undeliverable parcels, again", "post"), ("tiramisu", "food")]
    (prediction,) = model.classify(
        ["Undeliverable Päckchen"], examples, use_names=False, explain=True
    )
    (evidence,) = prediction.evidence
    assert evidence.query_words == ["Undeliverable", "Päckchen"]
    assert evidence.words == ["Undeliverable", "parcels", ",", "again"]
    assert evidence.attention[0][0] > 0.5


def test_a_special_token_in_a_text_is_only_text(start):
    ids = start.tokenizer([Text("a [SEP] b")]).ids.tolist()
    assert ids.count(start.tokenizer.backend.token_to_id("[SEP]")) == 1


@pytest.mark.parametrize(("max_tokens", "entities"), [(513, False), (512, True)])
def test_a_window_wider_than_the_encoders_is_refused(max_tokens, entities):
    with pytest.raises(SettingsError, match="Lower max_tokens"):
        Model.create(Settings(max_tokens=max_tokens), entities=entities)
