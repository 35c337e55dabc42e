"""The LM head's forward and backward matrix multiplications, for one chunk of positions at a time."""

import torch
from torch import Tensor

from axolotl_ppcl.modeling.lm_head.linear import LMHead, get_matmul_dtype, upcast_to_float32


class HeadProjection:
    """Multiplies in the dtype that autocast would use, and accumulates parameter gradients in at least fp32."""

    def __init__(self, head: LMHead, weight: Tensor, hidden_states: Tensor, max_chunk_size: int) -> None:
        dtype = get_matmul_dtype(hidden_states)
        self._weight = weight.detach().to(dtype)
        self._bias = None if head.bias is None else head.bias.detach().to(dtype)
        self._logits_buffer = self._weight.new_empty(max_chunk_size, len(weight))
        self._trainable_ids: list[int] | slice
        self._trainable_ids, rows = head.trainable_rows or (slice(None), weight)
        self._trainable_rows, self._trainable_bias = _select_trainable(rows), _select_trainable(head.bias)
        self.requires_grad = self._trainable_rows is not None or self._trainable_bias is not None
        # Each trainable parameter's gradient, summed over the calls of `backward`.
        self.gradients: dict[Tensor, Tensor] = {}

    def forward(self, hidden_states: Tensor) -> Tensor:
        """Return the raw logits, in a buffer that the next call overwrites."""
        buffer = self._logits_buffer[: len(hidden_states)]
        raw_logits = torch.mm(hidden_states.to(self._weight.dtype), self._weight.T, out=buffer)
        return raw_logits if self._bias is None else raw_logits.add_(self._bias)

    def backward(self, hidden_states: Tensor, logits_gradient: Tensor) -> Tensor:
        """Add this chunk's part to `gradients`, and return the gradient of `hidden_states`."""
        if self._trainable_rows is not None:
            rows_gradient = logits_gradient[:, self._trainable_ids].T @ hidden_states.to(logits_gradient.dtype)
            self._accumulate_gradient(self._trainable_rows, rows_gradient)
        if self._trainable_bias is not None:
            self._accumulate_gradient(self._trainable_bias, logits_gradient.sum(0))
        return logits_gradient @ self._weight

    def _accumulate_gradient(self, parameter: Tensor, gradient: Tensor) -> None:
        total = self.gradients.get(parameter)
        self.gradients[parameter] = gradient if total is None else upcast_to_float32(total).add_(gradient)


def _select_trainable(parameter: Tensor | None) -> Tensor | None:
    return parameter if parameter is not None and parameter.requires_grad and torch.is_grad_enabled() else None
