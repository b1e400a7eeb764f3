"""Logistic regression on the default encoder in 8 bits: the fastest thing that a user would build.

sentence-transformers' ONNX back end cannot be installed beside the pinned transformers. So this
does the same with a published 8-bit export: texts sorted by length, in padded batches of 32.
"""

import os
from collections.abc import Sequence

import numpy as np
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer

from backmodel.config import DEFAULT_ENCODER
from backmodel.evaluation.logistic import fit_logistic

EXPORT = "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"
BATCH = 32


class OnnxLogistic:
    def __init__(self, examples: Sequence[tuple[str, str]]) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        self._session = onnxruntime.InferenceSession(hf_hub_download(*EXPORT))
        self._tokenizer = AutoTokenizer.from_pretrained(DEFAULT_ENCODER)
        texts, labels = zip(*examples, strict=True)
        self._head = fit_logistic(self._vectors(texts), labels)

    def __call__(self, texts: Sequence[str]) -> list[str]:
        return list(self._head.predict(self._vectors(texts)))

    def _vectors(self, texts: Sequence[str]) -> np.ndarray:
        order, sums = np.argsort([len(text) for text in texts]), []
        for rows in np.split(order, range(BATCH, len(order), BATCH)):
            tokens = self._tokenizer(
                [texts[row] for row in rows], padding=True, return_tensors="np"
            )
            (states,) = self._session.run(None, dict(tokens))
            sums.append((states * tokens["attention_mask"][..., None].astype(np.float32)).sum(1))
        vectors = np.concatenate(sums)[np.argsort(order)]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
