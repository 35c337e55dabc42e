"""The KV cache of a prefix that many prompts share: computed once, and stored once for a whole batch.

With a copy for each sequence, moving the prefix's keys and values would take longer than the rest of the model.
"""

from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import Cache, PreTrainedModel
from transformers.cache_utils import DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from .attention import set_attention_function
from .capabilities import get_capabilities


class PrefixCache:
    def __init__(self, model: PreTrainedModel, prefix_ids: list[int]) -> None:
        self._prefix_ids, self._device = prefix_ids, model.device
        self._cache = model.base_model(torch.tensor([prefix_ids], device=model.device), use_cache=True).past_key_values
        capabilities = get_capabilities(model.config.model_type)
        self._is_shared = capabilities.supports_shared_prefix and not any(self._cache.is_sliding)
        if self._is_shared:
            set_attention_function(model, "ppcl_shared_prefix", _compute_attention)

    def is_prefix_of(self, prompt_ids: list[int]) -> bool:
        return prompt_ids[: len(self._prefix_ids)] == self._prefix_ids

    def create_batch_cache(self, batch_size: int) -> Cache:
        """Return a KV cache of `batch_size` sequences, each of which holds the prefix."""
        if self._is_shared:
            return Cache(layers=list(map(_SuffixCacheLayer, self._cache.layers)))
        cache = deepcopy(self._cache)
        cache.reorder_cache(torch.zeros(batch_size, dtype=torch.long, device=self._device))
        return cache


class _SplitStates(NamedTuple):
    """One layer's keys or values."""

    # [kv_head_count, prefix_length, head_dim]
    prefix: Tensor
    # [batch_size, kv_head_count, suffix_length, head_dim]
    suffix: Tensor


class _SuffixCacheLayer(DynamicLayer):
    """Stores only the keys and values that follow the prefix."""

    def __init__(self, prefix_layer: DynamicLayer) -> None:
        super().__init__()
        self._prefix_layer = prefix_layer

    def update(self, *args: Any, **kwargs: Any) -> tuple[_SplitStates, _SplitStates]:
        keys, values = super().update(*args, **kwargs)
        return _SplitStates(self._prefix_layer.keys[0], keys), _SplitStates(self._prefix_layer.values[0], values)

    def get_seq_length(self) -> int:
        return self._prefix_layer.get_seq_length() + super().get_seq_length()


def _compute_attention(
    module: nn.Module,
    query: Tensor,
    keys: Tensor | _SplitStates,
    values: Tensor | _SplitStates,
    mask: Tensor | None,
    **options: Any,
) -> tuple[Tensor, None]:
    if not (isinstance(keys, _SplitStates) and isinstance(values, _SplitStates)):
        return sdpa_attention_forward(module, query, keys, values, mask, **options)
    batch_size, head_count, query_length, head_dim = query.shape
    grouped_query = query.reshape(batch_size, len(keys.prefix), -1, head_dim) * options["scaling"]
    scores = torch.cat(
        [torch.einsum("bhqd,hkd->bhqk", grouped_query, keys.prefix), grouped_query @ keys.suffix.mT], dim=-1
    )
    if mask is not None:
        scores.view(batch_size, head_count, query_length, -1).masked_fill_(~mask, -torch.inf)
    prefix_weights, suffix_weights = scores.softmax(-1).tensor_split([keys.prefix.shape[1]], dim=-1)
    output = torch.einsum("bhqk,hkd->bhqd", prefix_weights, values.prefix) + suffix_weights @ values.suffix
    return output.reshape(query.shape).transpose(1, 2).contiguous(), None
