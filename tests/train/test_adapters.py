import pytest
import torch
from safetensors.torch import load_file

from axolotl_ppcl import Predictor
from tests.support import tiny
from tests.support.training import LORA, run_training


@pytest.mark.parametrize(("model_type", "is_tied", "linear_layer_count"), [("gpt2", True, 8), ("llama", False, 14)])
def test_adapter_targets_linear_layers_and_omits_frozen_embeddings(
    recipe, tmp_path, model_type, is_tied, linear_layer_count
):
    recipe |= LORA | {"base_model": str(tiny.save_model(tmp_path / "base", model_type, tie_word_embeddings=is_tied))}
    run_training(recipe | {"save_strategy": "steps", "save_steps": 1})
    for directory in (tmp_path / "out", tmp_path / "out/checkpoint-1"):
        keys = load_file(directory / "adapter_model.safetensors").keys()
        assert all(".lora_" in key or key.endswith("trainable_tokens_delta") for key in keys)
        assert sum(".lora_A" in key for key in keys) == linear_layer_count


def test_adapter_saves_embeddings_with_untrained_added_row(recipe, tmp_path):
    run_training(recipe | LORA | {"special_tokens": {"pad_token": "<pad>"}})
    tensors = load_file(tmp_path / "out/adapter_model.safetensors")
    assert "base_model.model.lm_head.token_adapter.base_layer.weight" in tensors


@pytest.mark.parametrize("model_type", ["llama", "gpt2", "phi"])
def test_modules_to_save_keep_small_updates_in_bf16(recipe, tmp_path, emulate_bf16, model_type):
    recipe |= LORA | {"base_model": str(tiny.save_model(tmp_path / "base", model_type)), "bf16": "auto"}
    recipe["lora_modules_to_save"] = ["wte" if model_type == "gpt2" else "embed_tokens", "lm_head"]
    run_training(recipe | {"learning_rate": 1e-6, "save_strategy": "steps", "save_steps": 1})
    first, second = (load_file(tmp_path / f"out/checkpoint-{step}/adapter_model.safetensors") for step in (1, 2))
    assert {weight.dtype for weight in first.values()} == {torch.float32}
    key = "base_model.model.lm_head.weight"
    assert (first[key] != second[key]).float().mean() > 0.9
    assert torch.equal(Predictor(tmp_path / "out").backend.model.get_output_embeddings().weight, second[key])
