"""Attention for one query token per sequence. On a CPU, sdpa spends most of such a step on per-head overhead."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag
from transformers import PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from axolotl_ppcl.modeling.attention import set_attention_function
from axolotl_ppcl.modeling.capabilities import get_capabilities


def enable_single_token_attention(model: PreTrainedModel) -> None:
    """Use this module's attention if `model` is on a CPU and belongs to a tested family."""
    if model.device.type == "cpu" and get_capabilities(model.config.model_type).get_logit_transform:
        set_attention_function(model, "ppcl_single_token", _compute_attention)


def _compute_attention(
    module: nn.Module, query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    batch_size, head_count, query_length, head_dim = query.shape
    if query_length > 1 or mask is not None or values.stride(2) != head_dim:
        return sdpa_attention_forward(module, query, keys, values, mask, **options)
    scaling = options.get("scaling") or head_dim**-0.5
    grouped_query = query.reshape(batch_size, keys.shape[1], -1, 1, head_dim) * scaling
    weights = (grouped_query * keys[:, :, None]).sum(-1).softmax(-1)
    return _sum_weighted_values(weights.flatten(0, 1), values.flatten(0, 1)).view(batch_size, 1, head_count, -1), None


def _sum_weighted_values(weights: Tensor, values: Tensor) -> Tensor:
    """Compute `weights @ values` directly on the strided KV cache, which a batched matmul would first copy."""
    matrix_count, length, head_dim = values.shape
    indices = torch.arange(matrix_count)[:, None, None] * (values.stride(0) // head_dim) + torch.arange(length)
    table = values.as_strided((int(indices.max()) + 1, head_dim), (head_dim, 1))
    bags = indices.expand_as(weights).flatten(0, 1)
    return embedding_bag(bags, table, mode="sum", per_sample_weights=weights.flatten(0, 1).to(values.dtype))
