"""Intercepting a model's LM head, so that only the logits that the caller needs are computed."""

from .linear import LMHead
from .patch import install_lm_head_hooks, patch_lm_head

__all__ = ["LMHead", "install_lm_head_hooks", "patch_lm_head"]
