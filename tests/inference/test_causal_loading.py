"""Checking a model's tensors and tokenizer, and choosing its dtype."""

from operator import itemgetter

import pytest
import torch

from axolotl_ppcl import PPCLError, Predictor
from axolotl_ppcl.inference.backends.causal import CausalBackend, loading
from axolotl_ppcl.inference.decoder import Decoder
from axolotl_ppcl.inference.manifest import ModelManifest
from tests.support import tiny


@pytest.mark.parametrize("name_part", ["down_proj", "embed_tokens", "lm_head"])
def test_missing_tensor_raises(model_copy_directory, remove_tensor, name_part):
    remove_tensor(model_copy_directory / "model.safetensors", name_part)
    with pytest.raises(PPCLError, match=f"1 of the checkpoint's tensors are missing.*{name_part}"):
        Predictor(model_copy_directory)


def test_shape_mismatch_raises(model_copy_directory, update_json):
    update_json(model_copy_directory / "config.json", intermediate_size=32)
    with pytest.raises(PPCLError, match="do not have the shape"):
        Predictor(model_copy_directory)


def test_truncated_weights_file_raises(model_copy_directory):
    (model_copy_directory / "model.safetensors").write_bytes(b"truncated")
    with pytest.raises(PPCLError, match="cannot load this model"):
        Predictor(model_copy_directory)


def test_different_tokenizer_raises(base_model_directory, save_adapter, tmp_path):
    save_adapter(tmp_path, base_model_directory)
    tiny.create_codec(tokenizer_kind="spaces").tokenizer.save_pretrained(tmp_path)
    with pytest.raises(PPCLError, match="the tokenizer is not the one"):
        Predictor(tmp_path)


@pytest.mark.parametrize("model_type", ["gpt2", "qwen2"])
def test_missing_tokenizer_files_raise(tmp_path, model_type):
    codec = tiny.create_codec(label_tokens=False)
    tiny.create_model(model_type, len(codec.tokenizer)).save_pretrained(tmp_path)
    ModelManifest(codec.format, len(codec.tokenizer)).save(tmp_path)
    with pytest.raises(PPCLError, match="tokenizer"):
        Predictor(tmp_path)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_16_bit_predictions_match_fp32(trained_model_directory, get_predictor, monkeypatch, dtype):
    texts = [example.text for example in tiny.EXAMPLES]
    expected_records = get_predictor().predict(texts)
    if dtype == torch.bfloat16:
        monkeypatch.setattr("axolotl_ppcl.modeling.devices.has_bf16", lambda device: True)
    else:
        monkeypatch.setattr(loading, "get_inference_dtype", lambda device: dtype)
    predictor = Predictor(trained_model_directory)
    assert predictor.backend.model.dtype == dtype
    for record, expected in zip(predictor.predict(texts), expected_records, strict=True):
        # Rounding may reorder intents whose probabilities are nearly equal.
        for item in (record, expected):
            item["intent_ranking"].sort(key=itemgetter("name"))
        for entry in (expected, *expected["slots"], *expected["intent_ranking"]):
            entry["confidence"] = pytest.approx(entry["confidence"], abs=0.02)
        expected["in_scope_score"] = pytest.approx(expected["in_scope_score"], abs=0.02)
        assert record == expected


def test_fp16_overflow_falls_back_to_fp32_or_reports_error(codec, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "get_inference_dtype", lambda device: torch.float16)
    model = tiny.create_model("llama", len(codec.tokenizer)).eval()
    model.get_input_embeddings().weight.data[:, 0] = 1e5
    model.save_pretrained(tmp_path)
    codec.tokenizer.save_pretrained(tmp_path)
    ModelManifest(codec.format, len(codec.tokenizer)).save(tmp_path)
    predictor = Predictor(tmp_path)
    assert predictor.backend.model.dtype == torch.float32 and predictor.predict("stop")[0]["intent"]
    for free in (False, True):
        [prediction] = Decoder(CausalBackend(model.half(), codec, free=free)).answer([("stop",)])
        assert prediction.intent is None and "NaN or infinite" in prediction.error
