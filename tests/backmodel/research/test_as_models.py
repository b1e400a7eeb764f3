"""What every competitor shares with BACK: it learns, is saved, and classifies."""

import subprocess
import sys
from typing import get_args

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from backmodel import Classifier
from backmodel.config import FIXED_WAYS, Competitor, EvalSpec
from backmodel.errors import InputError, SettingsError
from backmodel.model import checkpoint
from tests.backmodel.nn.tasks import random_texts, score, small_model

COMPETITORS = get_args(Competitor)
CLASSES = [0, 0, 1, 2, 2]
QUERIES, SUPPORTS = random_texts(3, seed=1, longest=12), random_texts(5, seed=2, longest=12)
SPEC = EvalSpec(ways=5, conditions=({"shots": 1},), episodes=12)


@pytest.mark.parametrize("preset", ["tuned", "paper"])
@pytest.mark.parametrize("method", COMPETITORS)
def test_a_batch_equals_its_queries_alone_and_every_parameter_gets_a_gradient(method, preset):
    model = small_model(entities=True, method=method, preset=preset)
    tuned = {name: p for name, p in model.network.named_parameters() if p.requires_grad}
    generator = torch.Generator().manual_seed(0)
    for parameter in tuned.values():  # Some start at zero, which holds back the ones before them.
        parameter.data += 0.05 * torch.randn(parameter.shape, generator=generator)

    logits = score(model, QUERIES, SUPPORTS, CLASSES).logits
    alone = [score(model, [query], SUPPORTS, CLASSES).logits for query in QUERIES]
    assert_close(logits, torch.cat(alone), atol=1e-4, rtol=1e-4)
    cross_entropy(logits, torch.arange(3)).backward()
    assert [
        name for name, p in tuned.items() if p.grad is None or not p.grad.isfinite().all()
    ] == []


@pytest.mark.parametrize("method", COMPETITORS)
def test_it_learns_and_its_checkpoint_gives_the_same_scores(method, train_tiny, corpus, tmp_path):
    curve, steps = [], 100 if method in ("snail", "metanet") else 50
    changes = {"preset": "paper", "method": method, "ways": 5, "learning_rate": 0.004}
    changes |= {"steps": steps, "validate_every": steps}
    model = train_tiny(changes, spec=SPEC, callback=lambda p: p.result and curve.append(p.result))
    assert curve[1].score > curve[0].score + 0.03

    checkpoint.save(model, tmp_path / "model")
    request = corpus.texts[1:60:20], corpus.examples()[:60:10]
    found = Classifier.load(tmp_path / "model").classify(*request, explain=True)
    assert found == Classifier(model).classify(*request, explain=True)
    assert found[0].evidence[0].label == found[0].label


@pytest.mark.parametrize("method", FIXED_WAYS)
def test_a_method_with_fixed_ways_takes_fewer_and_refuses_more(method, corpus):
    classifier, examples = Classifier(small_model(method=method, ways=3)), corpus.examples()[:80:20]
    assert len(classifier.classify(["1 2"], examples[:2])[0].scores) == 2
    with pytest.raises(InputError, match=f"{method} has a fixed number of ways.* --set ways=4"):
        classifier.classify(["1 2"], examples)


def test_it_is_validated_and_calibrated_within_its_ways(train_tiny):
    model = train_tiny({"method": "snail", "ways": 3, "steps": 0}, calibrate=True)
    assert Classifier(model).describe()["calibrated"]


def test_the_frozen_baseline_can_be_scored_but_not_trained(train_tiny):
    assert train_tiny({"method": "frozen", "steps": 0}).record.validation > 1 / 6
    with pytest.raises(SettingsError, match="nothing to train"):
        train_tiny({"method": "frozen"})


def test_a_default_model_imports_no_research(checkpoint, corpus_file):
    program = f"""
import sys
import backmodel.training.finishing
from backmodel import Classifier
from backmodel.data import load_corpus
Classifier.load({str(checkpoint)!r}).classify(["a"], load_corpus({str(corpus_file)!r}).examples())
print([name for name in sys.modules if name.startswith("backmodel.research")])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
