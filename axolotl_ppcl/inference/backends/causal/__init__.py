"""Stepwise decoding of a causal language model in torch."""

from .backend import CausalBackend

__all__ = ["CausalBackend"]
