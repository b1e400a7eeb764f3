"""A corpus in tokens: all that training and evaluation need of the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from backmodel.data.corpus import Corpus
from backmodel.engine.names import Kind, label_texts
from backmodel.engine.tokenization import Tokenized, Tokenizer
from backmodel.records import Label, Text


@dataclass(frozen=True)
class Dataset:
    """`tokens` holds the corpus's rows, and then the texts that stand for its labels.

    `names[label, has_examples]` lists those texts, as positions in `tokens`, with their kinds.
    """

    corpus: Corpus
    tokens: Tokenized
    names: Mapping[tuple[str, bool], list[tuple[int, Kind]]]

    @classmethod
    def build(cls, corpus: Corpus, tokenizer: Tokenizer) -> "Dataset":
        extra: dict[Text, int] = {}
        names = {}
        for name in corpus.rows_by_label:
            label = Label(name, corpus.descriptions.get(name))
            for has_examples in (False, True):
                names[name, has_examples] = [
                    (extra.setdefault(text, len(corpus) + len(extra)), kind)
                    for text, kind in label_texts(label, has_examples=has_examples)
                ]
        return cls(corpus, tokenizer([*corpus.texts, *extra]), names)

    @property
    def fingerprint(self) -> str:
        return self.corpus.fingerprint

    def take(self, rows: Sequence[int]) -> "Dataset":
        """These rows, and the texts of all the labels."""
        kept = [*rows, *range(len(self.corpus), len(self.tokens.windows))]
        shift = len(rows) - len(self.corpus)
        names = {key: [(at + shift, kind) for at, kind in it] for key, it in self.names.items()}
        return Dataset(self.corpus.take(rows), self.tokens.take(kept), names)

    def limits(self, classes: Sequence[str]) -> tuple[int, int]:
        """The most ways and shots that training episodes on these classes can have.

        The shots are those that half of the classes can supply. Others give what they have.
        """
        sizes = sorted(len(self.corpus.rows_by_label[label]) for label in classes)
        return len(sizes), max(1, sizes[len(sizes) // 2] - 1)
