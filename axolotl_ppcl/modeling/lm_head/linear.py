"""An LM head as plain tensors."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import linear


@dataclass(frozen=True)
class LMHead:
    """Computes `scale · (hidden_states · weightᵀ + bias)`, and then tanh softcapping if `softcap` is set.

    `LMHead()` is the identity, for a model that computes its own logits.
    """

    # [vocab_size, hidden_size]
    weight: Tensor | None = None
    # [vocab_size]
    bias: Tensor | None = None
    scale: float = 1.0
    softcap: float | None = None
    # For an adapter that trains individual rows: their token ids, and the parameter that `weight` has merged in.
    trainable_rows: tuple[list[int], Tensor] | None = None

    def compute_logits(self, hidden_states: Tensor, token_ids: Tensor | None = None) -> Tensor:
        """Return the logits of `token_ids` (by default, of the whole vocabulary) in at least fp32, for inference."""
        if self.weight is None:
            return upcast_to_float32(hidden_states if token_ids is None else hidden_states[:, token_ids])
        if token_ids is None:
            return self.transform_logits_(upcast_to_float32(linear(hidden_states, self.weight, self.bias)))
        # A few rows are cheap to multiply in fp32. GPT-2's logits lie near -100, where bf16 has steps of 0.5.
        weight = upcast_to_float32(self.weight[token_ids])
        bias = None if self.bias is None else upcast_to_float32(self.bias[token_ids])
        with torch.autocast(hidden_states.device.type, enabled=False):
            return self.transform_logits_(linear(upcast_to_float32(hidden_states), weight, bias))

    def transform_logits_(self, raw_logits: Tensor) -> Tensor:
        """Apply `scale` and `softcap` in place."""
        if self.softcap:
            return raw_logits.mul_(self.scale / self.softcap).tanh_().mul_(self.softcap)
        return raw_logits if self.scale == 1 else raw_logits.mul_(self.scale)

    def compute_transform_derivative(self, logits: Tensor) -> Tensor | float | None:
        """Return the derivative of `transform_logits_` from its output `logits`, or None if it is the identity."""
        if self.softcap:
            return logits.square().mul_(-self.scale / self.softcap**2).add_(self.scale)
        return None if self.scale == 1 else self.scale


def upcast_to_float32(tensor: Tensor) -> Tensor:
    """Convert fp16 and bf16 to fp32. An fp32 or fp64 tensor is returned without a copy."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def get_matmul_dtype(hidden_states: Tensor) -> torch.dtype:
    """Return the dtype in which a linear layer would multiply `hidden_states`, given the autocast state."""
    device_type = hidden_states.device.type
    return torch.get_autocast_dtype(device_type) if torch.is_autocast_enabled(device_type) else hidden_states.dtype
