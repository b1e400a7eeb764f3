"""The CUDA path, under CUDA's rules and with no card."""

import pickle
from typing import get_args

import numpy as np
import pytest
import torch

from backmodel import Classifier
from backmodel.cli import main
from backmodel.config import Competitor, Relatedness
from backmodel.errors import SettingsError
from backmodel.model import devices, matching
from backmodel.model.checkpoint import load
from backmodel.records import Example, Text
from tests.backmodel.model.test_sentence_config import bert
from tests.cuda import pretend_cuda

pytestmark = pytest.mark.filterwarnings("ignore:.*CUDA is not available")

TEXTS = ["billing refund, and the music", "shipping " * 100]
QUICK = {"steps": 2, "validate_every": 2, "ways": 3, "shots": 1, "hidden": 8}
METHODS = [
    {},
    {"preset": "paper"},
    *({"method": it} for it in ("frozen", *get_args(Competitor), *get_args(Relatedness))),
    *({"method": it, "preset": "paper"} for it in ("proto", "arr")),
]


@pytest.fixture
def gpu():
    with pretend_cuda() as mode:
        yield mode


@pytest.mark.parametrize(
    "fault",
    [
        lambda it: it + torch.ones(2),
        lambda it: torch.cat([it, torch.ones(2)]),
        lambda it: torch.ones(2)[it.long()],
        lambda it: (it * 2)[:1].numpy(),
        lambda it: np.asarray(it),
        lambda it: torch.rand(2, device=it.device, generator=torch.Generator()),
        lambda it: torch.nn.Linear(2, 2)(it),
    ],
)
def test_what_cuda_refuses_is_refused(gpu, fault):
    with pytest.raises((RuntimeError, TypeError), match=r"same device|numpy|generator"):
        fault(torch.ones(2).to("cuda"))


def test_a_planted_fault_is_caught(gpu, checkpoint, corpus, monkeypatch):
    monkeypatch.setattr(matching, "to_device", lambda _, values: torch.as_tensor(values))
    frozen = Classifier(load(checkpoint).frozen_baseline())
    monkeypatch.setattr("backmodel.model.model.to_device", matching.to_device)
    with pytest.raises(RuntimeError, match="same device"):
        frozen.classify(TEXTS, corpus.examples()[:40])


@pytest.mark.parametrize("changes", METHODS, ids=lambda it: "-".join(it.values()))
def test_every_method_trains_and_classifies(gpu, train_tiny, corpus, changes):
    steps = 0 if changes.get("method") == "frozen" else None
    classifier = Classifier(train_tiny(QUICK | changes, steps=steps))
    assert classifier.describe()["device"] == "cuda (Pretend)"
    rows = corpus.examples()[:60:10]
    examples = rows if "episodic" in classifier.modes else ()
    found = classifier.classify(TEXTS, examples, {label for _, label in rows}, explain=True)
    assert [sum(it.scores.values()) for it in found] == pytest.approx([1, 1], abs=1e-4)


@pytest.mark.parametrize("rows", [30, 80, 200])
def test_the_head_gives_the_cpus_answers(gpu, checkpoint, corpus, rows):
    def answers(device):
        model = Classifier.load(checkpoint, device=device)
        task = model.prepare(corpus.examples()[:rows], ["other"])
        scores = [task.scores(TEXTS, multi_label=it) for it in (False, True)]
        task.classify(TEXTS, abstain=True, explain=True)
        assert task.review(corpus.texts[::8], 3)["label_next"]
        return scores, task.report()["accuracy"]

    (scores, accuracy), (expected, on_cpu) = answers("cuda"), answers("cpu")
    np.testing.assert_allclose(scores, expected, atol=1e-4)
    assert accuracy == on_cpu


def test_training_resumes(gpu, train_tiny, tmp_path):
    def save(progress):
        if progress.step == 2:
            progress.save_state(tmp_path)

    settings = QUICK | {"steps": 4}
    whole = train_tiny(settings, callback=save)
    assert train_tiny(settings, resume=tmp_path).version == whole.version


def test_the_command_trains_a_transformer_on_own_labels(gpu, rows_file, tmp_path):
    """That takes in distillation, calibration, the 8-bit check and the peers."""
    settings = QUICK | {"encoder": bert(tmp_path / "bert", layers=2), "layers": 1}
    flags = [f"--set={name}={value}" for name, value in settings.items()]
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="0"):  # noqa: PT012
        patch.setattr("backmodel.training.distillation.STEPS", 2)
        main(["train", f"--data={rows_file}", f"--out={tmp_path}/model", "--device=cuda", *flags])
    described = Classifier.load(tmp_path / "model").describe()
    assert (described["device"], described["precision"]) == ("cuda (Pretend)", "float32")
    assert described["training"]["int8_cost"] is not None


def test_the_callers_generators_are_left_alone(gpu, train_tiny, checkpoint):
    gpu.seed, before = "the caller's", torch.get_rng_state()
    train_tiny(QUICK)
    Classifier.load(checkpoint)
    assert gpu.seed == "the caller's"
    assert torch.equal(torch.get_rng_state(), before)


def test_supports_are_copied_by_the_batch(gpu, checkpoint, corpus):
    class Archive(dict):
        save = dict.update

        def load(self, texts):
            return {text: self[text] for text in texts if text in self}

    def copies(count):
        examples = [Example(Text(f"music {n}"), f"{n % 2}") for n in range(count)]
        model, archive, before = Classifier.load(checkpoint), Archive(), gpu.copies
        model.prepare(examples)
        for _ in range(2):
            model.revised_task(examples, [], None, lambda _: archive, clean=False)
        return gpu.copies - before

    assert copies(40) == copies(10)


def test_a_task_from_the_cpu_opens_on_the_gpu_that_is_asked_for(gpu, checkpoint, corpus):
    task = Classifier.load(checkpoint, device="cpu").prepare(corpus.examples()[:120])
    content = pickle.dumps(task)
    with devices.using("cuda"):
        moved = pickle.loads(content)
    assert moved.backbone.encoder.device == "cuda (Pretend)"
    np.testing.assert_allclose(moved.scores(TEXTS), task.scores(TEXTS), atol=1e-5)


def test_a_device_that_is_not_there_is_an_error(checkpoint, monkeypatch):
    monkeypatch.setattr(devices, "has_cuda", lambda: False)
    assert Classifier.load(checkpoint).describe()["device"] == "cpu"
    with pytest.raises(SettingsError, match=r"The device is cuda, but torch .* or use the CPU"):
        Classifier.load(checkpoint, device="cuda")
    with pytest.raises(SettingsError, match="auto, cpu or cuda"):
        Classifier.load(checkpoint, device="gpu")
