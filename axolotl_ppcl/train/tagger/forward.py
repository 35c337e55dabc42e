"""Collating the tagger's pairs, and its forward pass from a batch to the loss."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from axolotl_ppcl.loss import compute_ppcl_loss
from axolotl_ppcl.modeling.lm_head import LMHead
from axolotl_ppcl.modeling.lm_head.linear import upcast_to_float32
from axolotl_ppcl.prompt_strategies import tagger
from axolotl_ppcl.train.collator import Batch, collate_targets, lay_out_sequences
from axolotl_ppcl.train.forward import get_loss_targets
from axolotl_ppcl.train.interfaces import TokenizedPair

# The logit of a class outside a target's field. It is finite, so that no difference of two logits is NaN.
_MASKED_LOGIT = -1e4
# Attention and its dropout are quadratic in this, and utterances are short.
_PACKED_SEQUENCE_LENGTH = 48


class TaggerCollator:
    """Axolotl passes every collator a tokenizer and padding options, which this one ignores."""

    def __init__(self, _tokenizer: object, *, pack: bool, **_padding_options: object) -> None:
        self.pack = pack

    def __call__(self, pairs: Sequence[TokenizedPair]) -> Batch:
        """Return the result of `collate_targets` and these tensors.

        input_ids, position_ids: As from `lay_out_sequences`.
        sequence_indices: [batch_size, sequence_length] Each token's sequence, counted from 1. Padding has 0.
        positions: [target_count] Each target's index in the flattened tokens followed by the sequences' means.
        """
        inputs = [
            ids[: len(ids) - response_length]
            for pair in pairs
            for ids, response_length in [
                (pair["input_ids"], pair["response_length"]),
                (pair["twin_ids"], pair["twin_response_length"]),
            ]
        ]
        batch, offsets = lay_out_sequences(inputs, _PACKED_SEQUENCE_LENGTH if self.pack else None)
        sequence_indices = torch.zeros_like(batch["input_ids"])
        for sequence_index, (ids, offset) in enumerate(zip(inputs, offsets, strict=True), 1):
            sequence_indices.view(-1)[offset : offset + len(ids)] = sequence_index

        positions = []
        for pair_index, pair in enumerate(pairs):
            for target_index, token_index in enumerate(pair["token_indices"]):
                input_index = 2 * pair_index + (target_index >= pair["response_length"])
                mean_position = sequence_indices.numel() + input_index + 1
                positions.append(mean_position if token_index is None else offsets[input_index] + token_index)
        return (
            batch
            | collate_targets(pairs)
            | {"sequence_indices": sequence_indices, "positions": torch.tensor(positions)}
        )


def compute_tagger_loss(
    tagger_format: tagger.Format,
    model: PreTrainedModel,
    batch: Batch,
    weights: Tensor,
    forward: Callable[..., ModelOutput] | None = None,
) -> tuple[Tensor, Tensor]:
    """Like `compute_batch_loss`, for a batch from `TaggerCollator`."""
    token_logits = (forward or model)(**build_encoder_inputs(batch, model.dtype)).logits
    logits = mask_other_fields(tagger_format, gather_targets(upcast_to_float32(token_logits), batch), batch)
    return compute_ppcl_loss(logits, LMHead(), get_loss_targets(batch), weights)


def gather_targets(token_values: Tensor, batch: Batch) -> Tensor:
    """Map [batch_size, sequence_length, size] to [target_count, size]: each target's token, or its sequence's mean."""
    values, sequence_indices = token_values.flatten(0, 1), batch["sequence_indices"].flatten()
    sums = values.new_zeros(batch["lengths"].numel() + 1, values.shape[1]).index_add(0, sequence_indices, values)
    token_counts = sequence_indices.bincount(minlength=len(sums)).clamp_min(1)
    return torch.cat([values, sums / token_counts[:, None]])[batch["positions"]]


def mask_other_fields(tagger_format: tagger.Format, logits: Tensor, batch: Batch) -> Tensor:
    """Restrict each row of `logits`, of shape [target_count, class_count], to the classes of its target's field."""
    field_sizes = torch.tensor([part.stop - part.start for part in tagger_format.class_slices.values()])
    field_of_class = torch.repeat_interleave(field_sizes).to(logits.device)
    return logits.masked_fill(field_of_class != field_of_class[batch["target_ids"], None], _MASKED_LOGIT)


def build_encoder_inputs(batch: Batch, dtype: torch.dtype) -> dict[str, Tensor]:
    sequence_indices = batch["sequence_indices"]
    if "position_ids" not in batch:
        return {"input_ids": batch["input_ids"], "attention_mask": (sequence_indices > 0).long()}
    # [batch_size, 1, query, key] An additive block-diagonal mask keeps packed sequences apart.
    is_other_sequence = sequence_indices[:, None, :, None] != sequence_indices[:, None, None, :]
    return {
        "input_ids": batch["input_ids"],
        "position_ids": batch["position_ids"],
        "token_type_ids": torch.zeros_like(sequence_indices),
        "attention_mask": is_other_sequence.to(dtype) * _MASKED_LOGIT,
    }
