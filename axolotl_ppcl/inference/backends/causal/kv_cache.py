"""A KV cache that is updated in place. `DynamicCache` copies itself for each new token and each finished sequence."""

from typing import Any

import torch
from torch import Tensor
from transformers import Cache
from transformers.cache_utils import DynamicLayer

# The capacity that a buffer gets beyond the current sequence length.
_SPARE_TOKEN_COUNT = 24


def preallocate_kv_cache(cache: Cache, max_batch_size: int) -> None:
    """Give each full-attention layer buffers for `max_batch_size` sequences. Skip sliding and recurrent layers."""
    for index, layer in enumerate(getattr(cache, "layers", ())):
        if type(layer) is DynamicLayer and layer.is_initialized:
            cache.layers[index] = _PreallocatedLayer(layer, max_batch_size)


class _PreallocatedLayer(DynamicLayer):
    """`keys` and `values` are views of two buffers of shape [max_batch_size, kv_head_count, capacity, head_dim]."""

    keys: Tensor
    values: Tensor

    def __init__(self, layer: DynamicLayer, max_batch_size: int) -> None:
        self.__dict__.update(vars(layer))
        self._max_batch_size = max_batch_size
        self._grow_buffers(self.get_seq_length())

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        start = self.get_seq_length()
        end = start + keys.shape[2]
        if end > self._buffers[0].shape[2]:
            self._grow_buffers(end)
        self._update_views(len(keys), end)
        self.keys[:, :, start:], self.values[:, :, start:] = keys, values
        return self.keys, self.values

    def reorder_cache(self, source_indices: Tensor) -> None:
        """Copy only the sequences whose index changes."""
        moved_indices = (source_indices != torch.arange(len(source_indices))).nonzero().flatten()
        length = self.get_seq_length()
        for buffer in self._buffers:
            buffer[moved_indices, :, :length] = buffer[source_indices[moved_indices], :, :length]
        self._update_views(len(source_indices), length)

    def _grow_buffers(self, min_capacity: int) -> None:
        self._buffers = []
        for states in (self.keys, self.values):
            batch_size, head_count, length, head_dim = states.shape
            buffer = states.new_empty(self._max_batch_size, head_count, min_capacity + _SPARE_TOKEN_COUNT, head_dim)
            buffer[:batch_size, :, :length] = states
            self._buffers.append(buffer)

    def _update_views(self, batch_size: int, length: int) -> None:
        self.keys, self.values = (buffer[:batch_size, :, :length] for buffer in self._buffers)
