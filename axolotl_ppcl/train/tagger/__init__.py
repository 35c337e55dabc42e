"""Training the `tagger` strategy: its pairs, its forward pass and the initialization of its classifier."""

from .setup import TaggerSetup

__all__ = ["TaggerSetup"]
