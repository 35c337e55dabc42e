"""The PPCL loss fused with the LM head, with its gradient in closed form.

Autograd would keep a dozen tensors of shape [position_count, vocab_size]. Here, a chunk of positions is projected to
logits, converted to its gradient one cache-sized tile at a time, and projected back.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from axolotl_ppcl.modeling.lm_head.linear import LMHead, upcast_to_float32

from .projection import HeadProjection
from .softmax import compute_loss_and_gradient_
from .targets import LOSS_TERMS, LossTargets
from .tiling import Tile, build_tile_layout, group_into_chunks


class _BlockSizes(NamedTuple):
    positions_per_chunk: int
    logits_per_tile: int


# On a CPU, a chunk saturates the matrix units and a tile fits in the cache. On a GPU, both saturate the device.
_CPU_BLOCK_SIZES, _GPU_BLOCK_SIZES = _BlockSizes(1024, 1 << 20), _BlockSizes(4096, 1 << 26)


def compute_ppcl_loss(
    hidden_states: Tensor, head: LMHead, targets: LossTargets, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Compute `λ1·CE(clean) + λ2·CE(twin) + λ3·JS` without materializing the logits of all positions.

    `reference.compute_reference_loss` is the plain autograd equivalent, and states the paper's equations.

    Args:
        hidden_states: [position_count, hidden_size] The LM head's input at each response position, in the order of
            `targets`. If `head.weight` is None, these are the logits, of shape [position_count, vocab_size].
        head: The LM head. Gradients flow to `hidden_states` and to each of its parameters that requires one.
        targets: The target tokens, and the positions that JS compares.
        weights: [3] or [row_count, 3] The coefficient of each of `LOSS_TERMS`: its λ, divided by the term's divisor
            over the whole optimizer step (see `LossTargets.compute_divisors`).

    Returns:
        loss: The scalar `(weights * terms).sum()`, in at least fp32. It supports one backward pass.
        terms: [row_count, 3] Each row's `LOSS_TERMS` in nats, detached. CE is a sum over the row's tokens, and JS a
            mean over its aligned positions.
    """
    if hidden_states.ndim != 2 or len(hidden_states) != len(targets.target_ids):
        raise ValueError(
            f"Expected hidden_states of shape [{len(targets.target_ids)}, hidden_size], "
            f"got {list(hidden_states.shape)}."
        )
    device, row_count = hidden_states.device, len(targets.lengths)
    max_chunk_size, logits_per_tile = _CPU_BLOCK_SIZES if hidden_states.is_cpu else _GPU_BLOCK_SIZES
    vocab_size = hidden_states.shape[1] if head.weight is None else len(head.weight)
    tiles, *columns = build_tile_layout(targets, min(max_chunk_size, logits_per_tile // vocab_size))
    positions, row_indices, sides, js_divisors, token_weights = (column.to(device) for column in columns)
    chunks = list(group_into_chunks(tiles, max_chunk_size))
    chunk_sizes = [sum(tile.size for tile in chunk) for chunk in chunks]

    dtype = torch.promote_types(hidden_states.dtype, torch.float32)
    weights = weights.to(device, dtype).expand(row_count, len(LOSS_TERMS))
    target_ids = targets.target_ids.to(device)[positions]
    term_weights = torch.column_stack([weights[row_indices, sides], weights[row_indices, 2] / js_divisors])
    position_weights = token_weights * term_weights
    projection = None if head.weight is None else HeadProjection(head, head.weight, hidden_states, max(chunk_sizes))
    requires_grad = hidden_states.requires_grad or bool(projection and projection.requires_grad)
    gradient = torch.empty_like(hidden_states, dtype=dtype) if torch.is_grad_enabled() and requires_grad else None

    with torch.no_grad():
        losses = torch.zeros_like(position_weights)
        for chunk, (chunk_positions, *chunk_columns) in zip(
            chunks, _split_columns(chunk_sizes, positions, target_ids, position_weights, losses), strict=True
        ):
            inputs = hidden_states[chunk_positions]
            raw_logits = projection.forward(inputs) if projection else upcast_to_float32(inputs)
            _process_chunk_(raw_logits, head, chunk, *chunk_columns)
            if gradient is not None:
                input_gradient = projection.backward(inputs, raw_logits) if projection else raw_logits
                gradient[chunk_positions] = input_gradient.to(dtype)
        cross_entropy, divergence = (token_weights * losses).T
        terms = weights.new_zeros(row_count, len(LOSS_TERMS))
        terms.index_put_((row_indices, sides), cross_entropy, accumulate=True)
        terms[:, 2].index_add_(0, row_indices, divergence / js_divisors)
        loss = (terms * weights).sum()

    if gradient is not None:
        parameter_gradients = projection.gradients.items() if projection else ()
        for tensor, tensor_gradient in [(hidden_states, gradient), *parameter_gradients]:
            loss = loss + _PrecomputedGradient.apply(tensor, tensor_gradient)
    return loss, terms


def _process_chunk_(raw_logits: Tensor, head: LMHead, tiles: list[Tile], *columns: Tensor) -> None:
    """Overwrite `raw_logits` with their gradient. `columns` are the last arguments of `compute_loss_and_gradient_`."""
    tile_sizes = [tile.size for tile in tiles]
    for tile, (buffer, *tile_columns) in zip(tiles, _split_columns(tile_sizes, raw_logits, *columns), strict=True):
        logits = head.transform_logits_(upcast_to_float32(buffer))
        derivative = head.compute_transform_derivative(logits)
        compute_loss_and_gradient_(logits, tile, *tile_columns)
        buffer.copy_(logits if derivative is None else logits.mul_(derivative))


def _split_columns(sizes: list[int], *columns: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """For each of `sizes`, yield a view of that many consecutive entries of every column."""
    return zip(*(column.split(sizes) for column in columns), strict=True)


class _PrecomputedGradient(torch.autograd.Function):
    """A scalar zero whose gradient with respect to `tensor` is `gradient`."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, gradient: Tensor) -> Tensor:
        ctx.save_for_backward(gradient)
        return upcast_to_float32(gradient.new_zeros(()))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.saved_tensors[0].mul_(output_gradient), None
