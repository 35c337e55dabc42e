"""Labelled utterances: their types and their readers. Nothing here imports torch."""

from .example import Example, Prediction
from .labels import Labels
from .sources import read_examples
from .spans import Span

__all__ = ["Example", "Labels", "Prediction", "Span", "read_examples"]
