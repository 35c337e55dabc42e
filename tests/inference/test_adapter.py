"""An adapter loads onto the base model that it was trained on, or raises."""

import pytest

from axolotl_ppcl import PPCLError, Predictor
from tests.support import tiny


@pytest.mark.parametrize("save_embedding_layers", [False, True])
@pytest.mark.parametrize(("is_tied", "modules_to_save"), [(True, None), (False, None), (False, ["lm_head"])])
def test_merged_adapter_preserves_logits(save_adapter, tmp_path, save_embedding_layers, is_tied, modules_to_save):
    base_directory = tiny.save_model(tmp_path / "base", "llama", tie_word_embeddings=is_tied)
    assert_same_logits = save_adapter(tmp_path / "adapter", base_directory, save_embedding_layers, modules_to_save)
    assert_same_logits()


@pytest.mark.parametrize("name_part", ["lora_A", "lora_B", "trainable_tokens_delta", "lm_head"])
def test_missing_adapter_tensor_raises(base_model_directory, save_adapter, remove_tensor, tmp_path, name_part):
    save_adapter(tmp_path, base_model_directory, modules_to_save=["lm_head"])
    remove_tensor(tmp_path / "adapter_model.safetensors", name_part)
    with pytest.raises(PPCLError, match=f"are missing.*{name_part}"):
        Predictor(tmp_path)


def test_incomplete_or_different_base_model_raises(save_adapter, remove_tensor, update_json, tmp_path):
    base_directory = tiny.save_model(tmp_path / "base", "llama")
    save_adapter(tmp_path / "adapter", base_directory)
    remove_tensor(base_directory / "model.safetensors", "down_proj")
    with pytest.raises(PPCLError, match=r"its base model.*are missing"):
        Predictor(tmp_path / "adapter")
    update_json(tmp_path / "adapter/ppcl.json", base_model=None)
    for overrides, message in [({"num_hidden_layers": 1}, "match no layer"), ({"hidden_size": 32}, "do not fit")]:
        tiny.save_model(base_directory, "llama", **overrides)
        with pytest.raises(PPCLError, match=message):
            Predictor(tmp_path / "adapter")


def test_adapter_restores_trained_config(base_model_directory, save_adapter, update_json, tmp_path):
    assert_same_logits = save_adapter(tmp_path, base_model_directory, hidden_act="relu", max_position_embeddings=999)
    assert_same_logits()
    config = Predictor(tmp_path).backend.model.config
    assert config.max_position_embeddings == 999
    config.save_pretrained(tmp_path)
    update_json(tmp_path / "ppcl.json", format_version=2)
    assert_same_logits()
