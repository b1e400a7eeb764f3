"""From a batch of texts to their scores. All inference ends here."""

import re
import warnings
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakSet

import numpy as np
import torch
from torch import Tensor

from backmodel.cancellation import cancellable
from backmodel.config import MULTILINGUAL_ENCODER
from backmodel.errors import BackmodelWarning
from backmodel.inference.head import Head, Outputs
from backmodel.inference.supports import Supports
from backmodel.model import Model
from backmodel.model.tokenization import Tokenized, Tokenizer
from backmodel.nn.tensors import Encoded, Indices, to_device
from backmodel.options import Options
from backmodel.records import Text

CERTAIN = 20.0  # the logit of a text's own label, when it is one of the examples
MIN_CLAUSE = 8  # characters. "Hi" and "thanks" are about nothing.

_BREAK = re.compile(r"[.!?;,،؟।]\s|[\n。！？；，]|\band\b")  # noqa: RUF001
_warned: WeakSet[Tokenizer] = WeakSet()


class Batch(NamedTuple):
    texts: Sequence[Text]
    tokens: Tokenized
    encoded: Encoded
    ways: Tensor  # the classes that were scored
    scores: Tensor  # [texts, ways]
    fits: Tensor  # [texts]


@torch.inference_mode()
def score(
    model: Model,
    supports: Supports,
    head: Head,
    texts: Sequence[Text],
    options: Options,
    among: Sequence[int] = (),
) -> Batch:
    """`among` limits the choice to those classes."""
    tokens = model.tokenizer(texts)
    if tokens.unreadable.any():
        _warn_of_unreadable(model.tokenizer)
    encoded = model.encode(tokens)
    outputs = head(encoded, only_softmax=not (options.multi_label or options.abstain))
    if options.multi_label:
        outputs = _with_clauses(outputs, texts, tokens, model, head)
    ways = np.array(among, np.int64) if among else np.arange(len(supports.labels))
    if among:
        outputs = _limited(outputs, ways, supports)
    if model.has_head:
        outputs = _with_known_answers(outputs, texts, tokens, supports, ways)
    if options.multi_label:
        scores = outputs.binary_logits.double().sigmoid()
    else:
        scores = outputs.softmax_logits.double().softmax(1)
    fits = outputs.fit_logits.amax(1).double().sigmoid()
    return Batch(texts, tokens, encoded, to_device(scores.device, ways), scores, fits)


def _limited(outputs: Outputs, ways: Indices, supports: Supports) -> Outputs:
    """The columns of `ways`. A catch-all among them takes what the other classes would have."""
    device = outputs.fit_logits.device
    kept, catch_all = to_device(device, ways), to_device(device, supports.catch_all)
    others = (logits.index_fill(1, kept, -torch.inf).logsumexp(1, True) for logits in outputs)
    return Outputs(
        *(
            torch.where(catch_all, logits.logaddexp(rest), logits)[:, kept]
            for logits, rest in zip(outputs, others, strict=True)
        )
    )


def _with_clauses(
    whole: Outputs, texts: Sequence[Text], tokens: Tokenized, model: Model, head: Head
) -> Outputs:
    """Give each label its best score in the text or in any clause, since two subjects in one
    vector weaken each other."""
    if not (found := clauses_of(model, texts, tokens)):
        return whole
    rows, parts = zip(*found, strict=True)
    binary, fit = head.of_clauses(model.encode(model.tokenizer(parts)))
    owners = to_device(fit.device, rows)[:, None].expand_as(fit)
    return whole._replace(
        binary_logits=whole.binary_logits.scatter_reduce(0, owners, binary, "amax"),
        fit_logits=whole.fit_logits.scatter_reduce(0, owners, fit, "amax"),
    )


def clauses_of(model: Model, texts: Sequence[Text], tokens: Tokenized) -> list[tuple[int, Text]]:
    """The clauses that `multi_label` reads, each with its text's row."""
    if not model.network.reads_examples:  # A relatedness network learned from whole texts' tags.
        return []
    return [
        (row, clause)
        for row, text in enumerate(cancellable(texts))
        if tokens.windows[row] == 1  # A longer text's windows already keep its subjects apart.
        for clause in _clauses(text, model.tokenizer.max_tokens)
    ]


def _clauses(text: Text, most: int) -> list[Text]:
    """No clauses if there is only one, or if the text is a relation, which is read whole.

    Nor if there are more than a window has tokens, which takes characters that yield no token.
    """
    parts = [part.strip() for part in _BREAK.split(text.text)]
    found = [Text(part) for part in parts if len(part) >= MIN_CLAUSE]
    return found if 1 < len(found) <= most and not (text.head or text.tail) else []


def _with_known_answers(
    outputs: Outputs, texts: Sequence[Text], tokens: Tokenized, supports: Supports, ways: Indices
) -> Outputs:
    """An example gets its own labels, and any other unreadable text a catch-all label."""
    known = np.outer(tokens.unreadable, supports.catch_all)
    for row, text in enumerate(texts):
        if own_ways := supports.ways_of(text):
            known[row] = False
            known[row, own_ways] = True
    if not (known := known[:, ways]).any():
        return outputs
    own = to_device(outputs.fit_logits.device, known)
    others = own.any(1, keepdim=True) & ~own
    return Outputs(*(_settled(logits, own, others) for logits in outputs))


def _settled(logits: Tensor, own: Tensor, others: Tensor) -> Tensor:
    """Far above 0 for `own` and far below for `others`, with each group's order kept."""
    squeezed = logits.div(CERTAIN).tanh()
    return torch.where(own, CERTAIN + squeezed, torch.where(others, squeezed - CERTAIN, logits))


def _warn_of_unreadable(tokenizer: Tokenizer) -> None:
    if tokenizer not in _warned:
        _warned.add(tokenizer)
        warnings.warn(
            "The encoder knows almost none of the characters of some texts, which are marked "
            "`unreadable`. For languages other than English, train a model with "
            f"--set encoder={MULTILINGUAL_ENCODER}.",
            BackmodelWarning,
            stacklevel=1,
        )
