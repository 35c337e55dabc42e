"""Running a token classifier without gradients."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from transformers import PreTrainedConfig, PreTrainedModel

from .batching import batch_by_length

_MAX_BATCH_SIZE = 64
# RoBERTa and MPNet number their positions from 2.
_RESERVED_POSITION_COUNT = 2


class EncoderOutput(NamedTuple):
    # [token_count, class_count]
    logits: np.ndarray
    # [token_count, hidden_size] The last layer's output.
    hidden_states: np.ndarray


def get_max_token_count(config: PreTrainedConfig) -> int:
    return config.max_position_embeddings - _RESERVED_POSITION_COUNT


def run_encoder(model: PreTrainedModel, sequences: Sequence[list[int]]) -> Iterator[tuple[int, EncoderOutput]]:
    """Yield the index and the fp32 output of each of `sequences`, in order of length. No batch has padding."""
    for indices in batch_by_length(sequences, _MAX_BATCH_SIZE):
        input_ids = torch.tensor([sequences[index] for index in indices], device=model.device)
        with torch.no_grad():
            output = model(input_ids=input_ids, output_hidden_states=True)
        arrays = (tensor.float().cpu().numpy() for tensor in (output.logits, output.hidden_states[-1]))
        yield from zip(indices, map(EncoderOutput, *arrays), strict=True)
