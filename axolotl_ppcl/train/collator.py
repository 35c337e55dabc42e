"""Collating clean sequences and their twins into one batch with almost no padding."""

import heapq
from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from axolotl_ppcl.loss import LossTargets

from .interfaces import TokenizedPair

type Batch = dict[str, Tensor]

# Attention is quadratic in the packed length, and longer packs save little more padding.
_PACKED_SEQUENCE_LENGTH = 128


class PairCollator:
    """Axolotl passes every collator a tokenizer and padding options, which this one ignores.

    With `pack`, several sequences share a row of the batch, and `position_ids` separate them.
    """

    def __init__(self, _tokenizer: object, *, pack: bool, **_padding_options: object) -> None:
        self.pack = pack

    def __call__(self, pairs: Sequence[TokenizedPair]) -> Batch:
        """Return the results of `lay_out_sequences` and `collate_targets`, and `positions`.

        positions: [target_count] For each target, the index of the token that predicts it in flattened `input_ids`.
        """
        # A sequence's last token is a target but never an input.
        inputs = [ids[:-1] for pair in pairs for ids in (pair["input_ids"], pair["twin_ids"])]
        response_lengths = [
            length for pair in pairs for length in (pair["response_length"], pair["twin_response_length"])
        ]
        # Padding is on the right, so causal attention needs no mask.
        batch, offsets = lay_out_sequences(inputs, _PACKED_SEQUENCE_LENGTH if self.pack else None)
        positions = [
            position
            for ids, offset, response_length in zip(inputs, offsets, response_lengths, strict=True)
            for position in range(offset + len(ids) - response_length, offset + len(ids))
        ]
        return batch | collate_targets(pairs) | {"positions": torch.tensor(positions)}


def lay_out_sequences(sequences: Sequence[list[int]], packed_length: int | None) -> tuple[Batch, list[int]]:
    """Return a batch of `sequences`, and each one's offset in the flattened batch. An empty one takes no space.

    The batch has `input_ids`, of shape [batch_size, sequence_length]. With `packed_length`, sequences share rows of
    about that length, and it also has `position_ids`.
    """
    offsets, shape = _compute_layout([len(ids) for ids in sequences], packed_length)
    input_ids = np.zeros(shape, dtype=np.int64)
    position_ids = np.zeros_like(input_ids)
    for ids, offset in zip(sequences, offsets, strict=True):
        input_ids.flat[offset : offset + len(ids)] = ids
        position_ids.flat[offset : offset + len(ids)] = np.arange(len(ids))
    batch = {"input_ids": torch.from_numpy(input_ids)}
    return (batch | {"position_ids": torch.from_numpy(position_ids)}) if packed_length else batch, offsets


def collate_targets(pairs: Sequence[TokenizedPair]) -> Batch:
    """Return the fields of `LossTargets` and, under GroupDRO, `group_indices` of shape [pair_count]."""
    sequences = [ids for pair in pairs for ids in (pair["input_ids"], pair["twin_ids"])]
    response_lengths = [(pair["response_length"], pair["twin_response_length"]) for pair in pairs]
    responses = (ids[len(ids) - length :] for ids, length in zip(sequences, chain(*response_lengths), strict=True))
    batch = LossTargets(
        target_ids=torch.tensor(list(chain(*responses))),
        lengths=torch.tensor(response_lengths),
        aligned_positions=_collate_aligned_positions(pairs),
        is_pooled=torch.tensor([pair["is_pooled"] for pair in pairs]),
        token_weights=torch.tensor([weight for pair in pairs for weight in pair["token_weights"]]),
    )._asdict()
    if "group_index" in pairs[0]:
        batch["group_indices"] = torch.tensor([pair["group_index"] for pair in pairs])
    return batch


def _compute_layout(lengths: Sequence[int], packed_length: int | None) -> tuple[list[int], tuple[int, int]]:
    """Return each sequence's offset in the flattened batch, and the batch's shape."""
    nonempty_indices = [index for index, length in enumerate(lengths) if length]
    batch_size = max(1, sum(lengths) // max(packed_length, *lengths)) if packed_length else len(nonempty_indices)
    # Longest sequence first, each into the batch row with the fewest tokens: a heap of (token_count, batch_index).
    heap = [(0, batch_index) for batch_index in range(batch_size)]
    coordinates = [(0, 0)] * len(lengths)
    for index in sorted(nonempty_indices, key=lambda index: -lengths[index]):
        column, batch_index = coordinates[index] = heap[0]
        heapq.heapreplace(heap, (column + lengths[index], batch_index))
    sequence_length = max(heap)[0]
    offsets = [batch_index * sequence_length + column for column, batch_index in coordinates]
    return offsets, (batch_size, sequence_length)


def _collate_aligned_positions(pairs: Sequence[TokenizedPair]) -> Tensor:
    """Convert positions within each response to [aligned_count, 2] indices into the batch's targets."""
    aligned_positions, clean_offset = [], 0
    for pair in pairs:
        twin_offset = clean_offset + pair["response_length"]
        aligned_positions += [(clean_offset + clean, twin_offset + twin) for clean, twin in pair["aligned_positions"]]
        clean_offset = twin_offset + pair["twin_response_length"]
    return torch.tensor(aligned_positions, dtype=torch.long).view(-1, 2)
