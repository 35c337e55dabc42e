"""A complete LoRA training step: collation, the forward pass of both sides, the loss, the backward pass and AdamW."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import batched
from random import Random
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from torch import Tensor
from torch.nn.functional import nll_loss
from torch.nn.utils.rnn import pad_sequence

from axolotl_ppcl.data import Example
from axolotl_ppcl.modeling.devices import choose_training_attention
from axolotl_ppcl.modeling.memory import configure_allocator
from axolotl_ppcl.prompt_strategies.codec import Codec
from axolotl_ppcl.train.collator import PairCollator
from axolotl_ppcl.train.forward import compute_batch_loss, disable_lora_input_casting, get_loss_targets
from axolotl_ppcl.train.interfaces import TokenizedPair
from axolotl_ppcl.train.pairs import encode_pair

from .loss import compute_js_divergence
from .measuring import compare_measurements, compute_relative_error, measure_workload
from .setup import SMOLLM2, BenchmarkSetup, is_bf16_enabled

if TYPE_CHECKING:
    from axolotl_ppcl.perturb import Twin

# The first step is the warm-up.
_BATCH_SIZE, _STEP_COUNT = 32, 6

type BatchLossFunction = Callable[[PeftModel, Sequence[TokenizedPair]], Tensor]


def benchmark_step(setup: BenchmarkSetup) -> dict[str, Any]:
    ours, rival = (
        measure_workload(_prepare_step, function, setup, run_count=_STEP_COUNT - 1)
        for function in (compute_packed_loss, compute_padded_loss)
    )
    return compare_measurements(ours, rival, gap=compute_relative_error(ours.result, rival.result))


def compute_packed_loss(model: PeftModel, pairs: Sequence[TokenizedPair]) -> Tensor:
    """PPCL's implementation: one packed forward pass and the fused loss."""
    batch = {key: value.to(model.device) for key, value in PairCollator(None, pack=True)(pairs).items()}
    with disable_lora_input_casting(model, is_bf16_enabled()):
        return compute_batch_loss(model, batch, 1 / get_loss_targets(batch).count_terms().sum(0))[0]


def compute_padded_loss(model: PeftModel, pairs: Sequence[TokenizedPair]) -> Tensor:
    """The rival: one padded forward pass for each side, and an autograd loss."""
    clean, clean_loss, clean_offsets = _run_padded_forward(
        model, [(pair["input_ids"], pair["response_length"]) for pair in pairs]
    )
    twin, twin_loss, twin_offsets = _run_padded_forward(
        model, [(pair["twin_ids"], pair["twin_response_length"]) for pair in pairs]
    )
    js_terms = [
        (clean_offset + clean_position, twin_offset + twin_position, 1 / len(pair["aligned_positions"]))
        for pair, clean_offset, twin_offset in zip(pairs, clean_offsets, twin_offsets, strict=True)
        for clean_position, twin_position in pair["aligned_positions"]
    ]
    clean_indices, twin_indices, weights = (
        torch.tensor(column, device=model.device) for column in zip(*js_terms, strict=True)
    )
    js_loss = (compute_js_divergence(clean[clean_indices], twin[twin_indices]) * weights).sum() / len(pairs)
    return clean_loss + twin_loss + js_loss


def _run_padded_forward(model: PeftModel, sequences: list[tuple[list[int], int]]) -> tuple[Tensor, Tensor, list[int]]:
    """Run the model on (token ids, response length) sequences.

    Returns:
        The log-probabilities at all response positions [positions, vocab], their mean cross-entropy, and the offset
        of each sequence's first position.
    """
    input_ids = pad_sequence([torch.tensor(ids) for ids, _ in sequences], batch_first=True).to(model.device)
    response_mask = torch.zeros_like(input_ids, dtype=torch.bool)
    for batch_index, (ids, response_length) in enumerate(sequences):
        response_mask[batch_index, len(ids) - response_length : len(ids)] = True
    logits = model(input_ids=input_ids[:, :-1], use_cache=False).logits
    log_probs = logits[response_mask[:, 1:]].log_softmax(-1, dtype=torch.float32)
    lengths = response_mask.sum(1)
    return log_probs, nll_loss(log_probs, input_ids[response_mask]), (lengths.cumsum(0) - lengths).tolist()


def _prepare_step(function: BatchLossFunction, setup: BenchmarkSetup) -> Callable[[], list[float]]:
    """The workload trains on the next batch, and returns the loss and the gradient norm."""
    codec, rng = setup.load_codec(SMOLLM2), Random(0)
    examples = rng.sample(setup.load_examples("train"), _BATCH_SIZE * _STEP_COUNT)
    batches = batched([_encode_typo_pair(codec, example, rng) for example in examples], _BATCH_SIZE)
    model = _load_lora_model(setup, codec)
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, 3e-4, fused=True)
    if function is compute_packed_loss:
        configure_allocator()

    def run_step() -> list[float]:
        with torch.autocast(model.device.type, torch.bfloat16, enabled=is_bf16_enabled()):
            loss = function(model, next(batches))
        loss.backward()
        gradient_norm = torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return [loss.item(), gradient_norm.item()]

    return run_step


def _load_lora_model(setup: BenchmarkSetup, codec: Codec) -> PeftModel:
    base_model = setup.load_model(SMOLLM2, codec)
    base_model.set_attn_implementation(choose_training_attention(base_model.device, is_bf16_enabled()))
    layers = ["embed_tokens"] if base_model.config.tie_word_embeddings else ["embed_tokens", "lm_head"]
    label_token_ids = codec.tokenizer.convert_tokens_to_ids(list(codec.format.added_tokens))
    lora_config = LoraConfig(
        task_type="CAUSAL_LM",
        r=16,
        target_modules="all-linear",
        trainable_token_indices=dict.fromkeys(layers, label_token_ids),
    )
    return get_peft_model(base_model, lora_config).train()


def _encode_typo_pair(codec: Codec, example: Example, rng: Random) -> TokenizedPair:
    """The twin doubles the last letter of one word, since `--shape` runs without the perturbations' dependencies."""
    typo_index = rng.randrange(len(example.words))
    words = tuple(word + word[-1] * (index == typo_index) for index, word in enumerate(example.words))
    twin = cast("Twin", SimpleNamespace(example=replace(example, words=words), alignment=range(len(words))))
    return encode_pair(codec, codec.encode_example(example), len(words), twin, "auto", 1, 512)
