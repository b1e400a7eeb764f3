"""Labelled data: reading it, and dividing it into classes to train on and classes to score on."""

from backmodel.data.corpus import Corpus
from backmodel.data.io.columns import ReadOptions
from backmodel.data.loading import load_corpus

__all__ = ["Corpus", "ReadOptions", "load_corpus"]
