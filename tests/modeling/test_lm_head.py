"""The loss through `patch_lm_head` on a collated batch, against the unpatched model on one sequence at a time."""

import pytest
import torch
from peft import LoraConfig, get_peft_model

from axolotl_ppcl import make_twins
from axolotl_ppcl.loss import fused
from axolotl_ppcl.modeling.capabilities import list_model_types
from axolotl_ppcl.train.collator import PairCollator
from axolotl_ppcl.train.forward import compute_batch_loss, get_loss_targets
from axolotl_ppcl.train.pairs import encode_pair
from tests.support import reference, tiny
from tests.support.training import ORONYMS

PACKING_TYPES, FUSED_TYPES = list_model_types("supports_packing"), list_model_types("get_logit_transform")
EXPERTS = {"num_local_experts": 2, "num_experts_per_tok": 2}
CONFIG_OVERRIDES = {
    "gemma2": {"final_logit_softcapping": 0.5},
    "gemma3_text": {"final_logit_softcapping": 0.5},
    "granite": {"logits_scaling": 3.0},
    "mixtral": EXPERTS,
    "qwen3_moe": EXPERTS | {"moe_intermediate_size": 32},
}


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(fused, "_CPU_BLOCK_SIZES", (32, 1 << 13))


@pytest.fixture(scope="module")
def codec():
    return tiny.create_codec()


@pytest.fixture(scope="module")
def pairs(codec):
    pairs = []
    for example, twin in zip(tiny.EXAMPLES, make_twins(tiny.EXAMPLES, *ORONYMS), strict=True):
        js_pairing = "pooled" if example.id == "3" else "auto"
        pairs.append(encode_pair(codec, codec.encode_example(example), len(example.words), twin, js_pairing, 3, 256))
    return pairs


def assert_matches_reference(model, pairs, *, pack, is_fused, tolerance=1e-4, autocast_dtype=None):
    lambdas, output_sizes = torch.tensor([1.0, 0.5, 4.0], dtype=torch.float64), []
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]

    def compute_flat_gradient(loss):
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        return torch.cat([gradient.flatten() for gradient in gradients])

    batch = PairCollator(None, pack=pack)(pairs)
    with (
        model.get_output_embeddings().register_forward_hook(lambda _, __, output: output_sizes.append(output.numel())),
        torch.autocast("cpu", autocast_dtype, enabled=bool(autocast_dtype)),
    ):
        loss, _ = compute_batch_loss(model, batch, lambdas / get_loss_targets(batch).count_terms().sum(0))
    expected = reference.compute_model_terms(model, pairs) @ lambdas

    assert (len(batch["input_ids"]) < len(pairs)) == pack
    assert (output_sizes == [1]) == is_fused
    assert loss.item() == pytest.approx(expected.item(), rel=tolerance / 10)
    assert reference.compute_relative_error(compute_flat_gradient(loss), compute_flat_gradient(expected)) < tolerance


@pytest.mark.parametrize("model_type", sorted({*PACKING_TYPES, *FUSED_TYPES, "starcoder2"}))
def test_model_family_matches_reference(model_type, codec, pairs):
    overrides = CONFIG_OVERRIDES.get(model_type, {})
    model = tiny.create_model(model_type, len(codec.tokenizer), initializer_range=0.1, **overrides)
    assert_matches_reference(model, pairs, pack=model_type in PACKING_TYPES, is_fused=model_type in FUSED_TYPES)


@pytest.mark.parametrize("is_tied", [True, False])
@pytest.mark.parametrize("head_mode", ["frozen", "trainable_tokens", "modules_to_save", "lora"])
def test_peft_head_matches_reference(head_mode, is_tied, codec, pairs):
    token_ids = codec.tokenizer.convert_tokens_to_ids(list(codec.format.added_tokens))
    options = {
        "frozen": {},
        "trainable_tokens": {"trainable_token_indices": {"embed_tokens" if is_tied else "lm_head": token_ids}},
        "modules_to_save": {"modules_to_save": ["lm_head"]},
        "lora": {"target_modules": ["lm_head"]},
    }[head_mode]
    base_model = tiny.create_model("llama", len(codec.tokenizer), initializer_range=0.1, tie_word_embeddings=is_tied)
    model = get_peft_model(base_model, LoraConfig(task_type="CAUSAL_LM", **options))
    for parameter in model.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter) * parameter.requires_grad
    assert_matches_reference(model, pairs, pack=True, is_fused=head_mode != "lora")


@pytest.mark.parametrize(("dtype", "is_fused"), [(torch.bfloat16, True), (torch.float16, False)])
def test_autocast_matches_reference(dtype, is_fused, codec, pairs):
    model = tiny.create_model("llama", len(codec.tokenizer), initializer_range=0.1)
    assert_matches_reference(model, pairs, pack=False, is_fused=is_fused, tolerance=0.03, autocast_dtype=dtype)
