"""A natural language inference model on this machine, as a teacher."""

from collections.abc import Callable, Sequence

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging

from backmodel.config import Device
from backmodel.engine import unlabelled
from backmodel.engine.names import as_words, is_catch_all, means_something
from backmodel.errors import SettingsError
from backmodel.model import devices
from backmodel.records import Label, Text
from backmodel.teachers.teacher import Question, Reply, TeacherError

HYPOTHESIS = "This example is {}."
CENTRING_TEXTS = 200
MAX_TOKENS = 256  # of a text and a hypothesis together
BATCH = 32


class NliTeacher:
    """It gives the label whose hypothesis a text entails most, and never says that none fits.

    Some hypotheses score high whatever the text, so each one's mean over a random sample of the
    `traffic` is taken off. The texts that it is asked about are no such sample.
    """

    def __init__(self, model: str, traffic: Sequence[Text], device: Device = "auto") -> None:
        logging.disable_progress_bar()
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(model, trust_remote_code=False)
            loaded = AutoModelForSequenceClassification.from_pretrained(
                model, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise TeacherError(
                f"Cannot load {model!r}: {str(error).splitlines()[0]}\n"
                "Name a Hugging Face model that this machine can download, or a model's folder."
            ) from error
        outputs = {name.lower(): index for name, index in loaded.config.label2id.items()}
        against = outputs.get("contradiction", outputs.get("not_entailment"))
        if "entailment" not in outputs or against is None:
            raise TeacherError(
                f"{model} has no outputs for entailment and its opposite. Name an NLI model, "
                "such as cross-encoder/nli-MiniLM2-L6-H768."
            )
        with devices.using(device):
            self._model = loaded.to(devices.current()).eval()
        self._for, self._against = outputs["entailment"], against
        self._sample = unlabelled.draw(traffic, ())[:CENTRING_TEXTS]
        self._known: dict[tuple[str, str], float] = {}

    def ask(self, question: Question, texts: Sequence[Text], keep: Callable[[Reply], None]) -> None:
        labels = [label for label in question.labels if not is_catch_all(label)]
        if len(labels) < 2:
            raise SettingsError("An NLI teacher chooses between labels. Give the task another.")
        hypotheses = list(map(_hypothesis, labels))
        means = self._scores(self._sample, hypotheses).mean(0)
        for start in range(0, len(texts), BATCH):
            batch = texts[start : start + BATCH]
            ways = (self._scores(batch, hypotheses) - means).argmax(1).tolist()
            for text, way in zip(batch, ways, strict=True):
                keep(Reply(text, labels[way].name))

    @torch.inference_mode()
    def _scores(self, texts: Sequence[Text], hypotheses: Sequence[str]) -> torch.Tensor:
        """[texts, hypotheses], the log-odds of entailment against contradiction."""
        pairs = [(text.text, hypothesis) for text in texts for hypothesis in hypotheses]
        new = sorted(set(pairs) - self._known.keys(), key=lambda pair: (len(pair[0]), pair))
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            tokens = self._tokenizer(
                *map(list, zip(*batch, strict=True)),
                padding=True,
                truncation=True,
                max_length=MAX_TOKENS,
                return_tensors="pt",
            )
            logits = self._model(**tokens.to(self._model.device)).logits
            scores = (logits[:, self._for] - logits[:, self._against]).tolist()
            self._known.update(zip(batch, scores, strict=True))
        return torch.tensor([self._known[pair] for pair in pairs]).view(len(texts), -1)


def _hypothesis(label: Label) -> str:
    if means_something(label.name):
        return HYPOTHESIS.format(as_words(label.name))
    if not label.description:
        raise SettingsError(
            f"An NLI teacher reads only what labels mean, and {label.name!r} does not say. "
            "Give it a description."
        )
    return HYPOTHESIS.format(label.description.rstrip("."))
