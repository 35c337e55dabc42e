"""Registering a custom attention function with transformers."""

from collections.abc import Callable

from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.masking_utils import sdpa_mask


def set_attention_function(model: PreTrainedModel, name: str, function: Callable[..., tuple[Tensor, None]]) -> None:
    """Register `function` under `name`, and make `model` use it. It receives the same masks as sdpa."""
    AttentionInterface.register(name, function)
    AttentionMaskInterface.register(name, sdpa_mask)
    model.set_attn_implementation(name)
