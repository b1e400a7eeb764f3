"""`make test-gpu`: train, resume and classify on a real card, and compare with the CPU.

It needs no pytest, no Ray and no network. The encoder has MiniLM's shape and random weights.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import transformers

from backmodel import Classifier
from backmodel.config import Settings
from backmodel.data import load_corpus
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.result import EvalResult
from backmodel.model import Model, checkpoint, devices
from backmodel.model.backbones import on_torch
from backmodel.training.loop import train

MINILM = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6}
MAX_DIFFERENCE = 0.02  # in the mean, between two runs' scores for the best label


def write_encoder(folder, corpus, shape):
    words = sorted({word for text in corpus.texts for word in text.text.lower().split()})
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    transformers.BertTokenizer({it: n for n, it in enumerate(words)}).save_pretrained(folder)
    config = transformers.BertConfig(vocab_size=len(words), num_attention_heads=12, **shape)
    with devices.seeded(0):
        transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


def check(folder, shape=MINILM, steps=100):
    corpus = load_corpus("example")
    encoder = write_encoder(folder / "encoder", corpus, shape)
    settings = {"encoder": encoder, "steps": steps, "validate_every": steps // 2, "patience": 0}
    start = Model.create(Settings.of({**settings, "averaging": 0.5, "learning_rate": 3e-4}))
    dataset, classes = Dataset.build(corpus, start.tokenizer), list(corpus.rows_by_label)
    examples = [(text.text, label) for text, label in corpus.examples()[::10]]
    texts, losses, times = [text.text for text in corpus.texts[1::2]], {}, {}

    def validate(_):
        """The score is the step, so that the last one is kept."""
        return EvalResult({"step": np.full(2, float(len(losses)))}, 2, [])

    def note(progress):
        losses[progress.step], times[progress.step] = progress.loss, progress.seconds
        if progress.step == steps // 2:
            progress.save_state(folder / "state")

    def scores(model, device):
        with devices.using(device):
            checkpoint.save(model, saved := Path(tempfile.mkdtemp(dir=folder), "model"))
            classifier = Classifier(on_torch(checkpoint.load(saved).to_best_device()))
            name = classifier.describe()["device"]
            assert name.startswith(device), f"The model ran on {name}."
            task, began = classifier.prepare(examples), time.perf_counter()
            found = task.scores(texts)
            print(f"{len(texts) / (time.perf_counter() - began):,.0f} texts a second on {name}")
            return found

    with devices.using("cuda"):
        whole = train(start, dataset, classes, validate, callback=note)
        print(f"{(steps - 1) / (times[steps] - times[1]):.1f} steps a second")
        assert np.mean([*losses.values()][-steps // 4 :]) < losses[1], "The loss did not fall."
        resumed = train(start, dataset, classes, resume=folder / "state")
    on_gpu = scores(whole, "cuda")
    for name, other in (
        ("A resumed run", scores(resumed, "cuda")),
        ("The CPU", scores(whole, "cpu")),
    ):
        difference = np.abs(on_gpu - other).max(1).mean()
        print(f"{name} differs by {difference:.4f} in a score.")
        assert difference < MAX_DIFFERENCE


def main():
    if not devices.has_cuda():
        sys.exit("There is no CUDA card here, or torch was built without CUDA. Nothing was tested.")
    with tempfile.TemporaryDirectory() as folder:
        check(Path(folder))
    print("Passed.")


if __name__ == "__main__":
    main()
