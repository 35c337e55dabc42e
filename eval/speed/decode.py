"""Decoding a test set, against transformers' `generate`.

The model is not fine-tuned. That changes no cost, but `generate` would not follow the format, so a logits processor
enforces it. The processor's time is subtracted from the rival's.
"""

import os
from collections.abc import Callable, Sequence
from functools import cache
from itertools import batched
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from transformers import GenerationConfig, LogitsProcessor

from axolotl_ppcl.data import Example, Prediction
from axolotl_ppcl.inference.backends.causal import CausalBackend
from axolotl_ppcl.inference.backends.causal.attention import enable_single_token_attention
from axolotl_ppcl.inference.decoder import Decoder
from axolotl_ppcl.modeling.memory import configure_allocator
from axolotl_ppcl.prompt_strategies import Choice, Piece
from axolotl_ppcl.prompt_strategies.codec import Codec, EncodedExample

from .measuring import (
    Measurement,
    ResultWithOverhead,
    compare_measurements,
    measure_workload,
    read_clock,
    round_significant,
)
from .setup import DISTILGPT2, BenchmarkSetup, get_dtype

# On the reference CPU, 64 is the fastest of 32, 64, 128 and 256 on the dev split. A GPU is faster with larger batches.
_GENERATE_BATCH_SIZE = 512 if torch.cuda.is_available() else 64
_FP32_EXAMPLE_COUNT = 200


def benchmark_decode(setup: BenchmarkSetup) -> dict[str, Any]:
    ours = _measure_decoder(setup)
    rival = _measure_generate(setup, "echo", _to_examples(ours.result))
    entry = compare_measurements(ours, rival, rows=len(ours.result), same_answers=round_significant(rival.result))
    if get_dtype() == torch.float32 or setup.shape:
        return entry
    # An untrained model's top logits are nearly tied, so bf16 rounding changes some predictions.
    with patch.dict(os.environ, PPCL_BF16="0"):
        predictions = measure_workload(prepare_decoder, setup, _FP32_EXAMPLE_COUNT, run_count=1, warmup_count=0).result
        agreement = _measure_generate(setup, "echo", _to_examples(predictions)).result
    return entry | {"same_answers_in_fp32": round_significant(agreement)}


def benchmark_decode_paper(setup: BenchmarkSetup) -> dict[str, Any]:
    examples = setup.load_examples("test")
    rival = _measure_generate(setup, "structured_sentinel", examples)
    return compare_measurements(_measure_decoder(setup), rival, rows=len(examples))


def prepare_decoder(setup: BenchmarkSetup, example_count: int | None = None) -> Callable[[], list[Prediction]]:
    """The workload decodes the first `example_count` test examples, with a new `Decoder` for each run."""
    configure_allocator()
    codec = setup.load_codec(DISTILGPT2)
    utterances = [codec.format.split_text(example.text) for example in setup.load_examples("test")[:example_count]]
    model = setup.load_model(DISTILGPT2, codec).eval()
    enable_single_token_attention(model)
    Decoder(CausalBackend(model, codec)).answer(utterances[:4])
    return lambda: Decoder(CausalBackend(model, codec)).answer(utterances)


def prepare_generate(
    setup: BenchmarkSetup, strategy: str, examples: Sequence[Example]
) -> Callable[[], ResultWithOverhead]:
    """The workload returns the fraction of distinct utterances for which `generate` outputs the example's response."""
    codec = setup.load_codec(DISTILGPT2, strategy)
    model, eos_token_id = setup.load_model(DISTILGPT2, codec).eval(), codec.eos_token_id
    distinct_examples = {example.words: example for example in examples}.values()
    encoded_examples = sorted(map(codec.encode_example, distinct_examples), key=lambda encoded: len(encoded.prompt_ids))

    def generate_batch(batch: Sequence[EncodedExample]) -> tuple[int, float]:
        prompt_length, mask = max(len(encoded.prompt_ids) for encoded in batch), _FormatMask(codec, batch)
        prompts = [[eos_token_id] * (prompt_length - len(encoded.prompt_ids)) + encoded.prompt_ids for encoded in batch]
        input_ids = torch.tensor(prompts, device=model.device)
        config = GenerationConfig(
            do_sample=False, max_new_tokens=mask.step_count, eos_token_id=eos_token_id, pad_token_id=eos_token_id
        )
        output_ids = model.generate(
            input_ids, attention_mask=input_ids != eos_token_id, generation_config=config, logits_processor=[mask]
        )
        match_count = sum(
            ids[: len(encoded.response_ids)] == encoded.response_ids
            for encoded, ids in zip(batch, output_ids[:, prompt_length:].tolist(), strict=True)
        )
        return match_count, mask.seconds

    def generate_all() -> ResultWithOverhead:
        batches = batched(encoded_examples, _GENERATE_BATCH_SIZE)
        match_counts, mask_seconds = zip(*map(generate_batch, batches), strict=True)
        return ResultWithOverhead(sum(match_counts) / len(encoded_examples), sum(mask_seconds))

    generate_batch(encoded_examples[:4])
    return generate_all


@cache
def _measure_decoder(setup: BenchmarkSetup) -> Measurement:
    return measure_workload(prepare_decoder, setup, warmup_count=0)


def _measure_generate(setup: BenchmarkSetup, strategy: str, examples: Sequence[Example]) -> Measurement:
    return measure_workload(prepare_generate, setup, strategy, examples, run_count=1, warmup_count=0)


def _to_examples(predictions: Sequence[Prediction]) -> list[Example]:
    return [
        Example("", prediction.words, prediction.spans, prediction.intent or "", prediction.domain)
        for prediction in predictions
    ]


class _FormatMask(LogitsProcessor):
    """Allows every option of a choice between label tokens, and only the expected token at all other positions."""

    def __init__(self, codec: Codec, batch: Sequence[EncodedExample]) -> None:
        start = read_clock()
        # Indexed by sequence, then by decoding step.
        self.allowed_ids = [
            [ids for piece, piece_ids in encoded.pieces for ids in _list_allowed_ids(codec, piece, piece_ids)]
            for encoded in batch
        ]
        self.step_index, self.step_count = 0, max(map(len, self.allowed_ids))
        self.seconds = read_clock() - start

    def __call__(self, _input_ids: Tensor, scores: Tensor) -> Tensor:
        start = read_clock()
        coordinates = [
            (batch_index, token_id)
            for batch_index, steps in enumerate(self.allowed_ids)
            for token_id in steps[min(self.step_index, len(steps) - 1)]
        ]
        index = tuple(torch.tensor(coordinates, device=scores.device).T)
        allowed_scores = scores[index]
        scores.fill_(-torch.inf)[index] = allowed_scores
        self.step_index += 1
        self.seconds += read_clock() - start
        return scores


def _list_allowed_ids(codec: Codec, piece: Piece, piece_ids: Sequence[int]) -> list[list[int]]:
    """Return the allowed token ids for each decoding step of `piece`."""
    if isinstance(piece, Choice) and codec.format.label_tokens:
        return [[codec.encode_piece(text)[0] for text in piece.options.values()]]
    return [[token_id] for token_id in piece_ids]
