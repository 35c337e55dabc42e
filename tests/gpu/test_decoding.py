"""The decoder on a GPU, against the reference decoder in fp32 on the CPU."""

import pytest
import torch

from axolotl_ppcl import Predictor
from axolotl_ppcl.inference.backends.causal import CausalBackend
from axolotl_ppcl.inference.backends.placement import GpuMemory
from axolotl_ppcl.inference.decoder import Decoder
from tests.support import reference, tiny

UTTERANCES = [example.words for example in tiny.EXAMPLES]


def get_labels(predictions):
    return [(prediction.intent, prediction.domain, prediction.spans) for prediction in predictions]


@pytest.mark.parametrize("strategy", ["echo", "structured_sentinel"])
@pytest.mark.parametrize("model_type", ["llama", "gpt2", "gemma2", "qwen3"])
def test_fp32_decoding_matches_reference_decoder(model_type, strategy):
    codec = tiny.create_codec(strategy, label_tokens=strategy == "echo")
    model = tiny.create_model(model_type, len(codec.tokenizer), initializer_range=0.2).eval()
    expected = [reference.decode_without_cache(model, codec, words) for words in UTTERANCES]
    predictions = Decoder(CausalBackend(model.cuda(), codec)).answer(UTTERANCES)
    assert get_labels(predictions) == get_labels(expected)
    confidences = [prediction.confidence for prediction in predictions]
    assert confidences == pytest.approx([prediction.confidence for prediction in expected], abs=1e-3)


@pytest.mark.parametrize("free", [False, True])
def test_model_that_does_not_fit_is_offloaded_and_gives_the_trained_labels(trained_model_directory, monkeypatch, free):
    byte_count = int(0.7 * Predictor(trained_model_directory).backend.model.get_memory_footprint())
    monkeypatch.setattr(
        "axolotl_ppcl.inference.backends.placement.get_gpu_memory", lambda _: GpuMemory(byte_count, byte_count)
    )
    predictor = Predictor(trained_model_directory, free=free, device="cuda:0")
    assert set(predictor.backend.model.hf_device_map.values()) == {0, "cpu"}
    assert get_labels(predictor.answer(UTTERANCES)) == get_labels(tiny.EXAMPLES)


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("is_bf16_native", [True, False])
def test_16_bit_decoding_gives_the_trained_labels(trained_model_directory, monkeypatch, is_bf16_native, free):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: is_bf16_native)
    predictor = Predictor(trained_model_directory, free=free)
    assert (predictor.backend.model.device.type, predictor.backend.model.dtype) == (
        "cuda",
        torch.bfloat16 if is_bf16_native else torch.float16,
    )
    assert get_labels(predictor.answer(UTTERANCES)) == get_labels(tiny.EXAMPLES)
