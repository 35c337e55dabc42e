"""Device maps and KV cache budgets, tested on a CPU with mocked GPU properties."""

import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from axolotl_ppcl.inference.backends import placement
from axolotl_ppcl.inference.backends.causal import CausalBackend
from axolotl_ppcl.inference.decoder import Decoder
from axolotl_ppcl.modeling.lm_head import install_lm_head_hooks
from tests.support import tiny

GIB = 1 << 30
BATCHES = [[example.words, example.words[:1]] for example in tiny.EXAMPLES[:4]]


def mock_gpus(monkeypatch, gpu_count, total_gib, free_gib=None):
    memory = placement.GpuMemory(int((free_gib or total_gib) * GIB), int(total_gib * GIB))
    monkeypatch.setattr(placement, "get_gpu_memory", lambda index: memory)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpu_count)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: gpu_count - 1 if "WORLD_SIZE" in os.environ else 0)


@pytest.fixture(scope="module")
def llama_30b():
    sizes = {"hidden_size": 6656, "intermediate_size": 17920, "num_hidden_layers": 60, "num_attention_heads": 52}
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(AutoConfig.for_model("llama", **sizes), dtype=torch.bfloat16)


@pytest.mark.parametrize(
    ("gpus", "device", "world_size", "expected"),
    [
        ((2, 80), "cuda", None, None),
        ((2, 80, 50), "cuda", None, {0, 1}),
        ((4, 40), "cuda", None, {0, 1}),
        ((2, 24), "cuda", None, {0, 1, "cpu"}),
        ((4, 40), "cuda:2", None, {2, "cpu"}),
        ((4, 40), "cuda", "4", {3, "cpu"}),
        ((4, 40), "cpu", None, None),
    ],
)
def test_device_map_is_used_only_if_weights_exceed_gpu(llama_30b, monkeypatch, gpus, device, world_size, expected):
    mock_gpus(monkeypatch, *gpus)
    if world_size:
        monkeypatch.setenv("WORLD_SIZE", world_size)
    device_map = placement.plan_device_map(llama_30b, torch.device(device))
    assert (device_map and set(device_map.values())) == expected
    assert not any("self_attn" in name or "mlp" in name for name in device_map or ())


@pytest.mark.parametrize(("free_gib", "budget_gib"), [(40, 10), (4, 2)])
def test_cache_budget_uses_head_dim_and_free_memory(monkeypatch, free_gib, budget_gib):
    mock_gpus(monkeypatch, 1, 80, free_gib)
    model = tiny.create_model("qwen3", 10, head_dim=64)
    cache = model(torch.tensor([[1]])).past_key_values
    bytes_per_token = sum(layer.keys.nbytes + layer.values.nbytes for layer in cache.layers)
    gpu_model = SimpleNamespace(config=model.config, dtype=model.dtype, device=torch.device("cuda:0"))
    assert placement.compute_max_cache_tokens(gpu_model) == budget_gib * GIB // bytes_per_token


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize(("embedding_device", "is_tied"), [("cpu", False), ("disk", True)])
def test_offloaded_model_is_thread_safe(codec, tmp_path, embedding_device, is_tied, free):
    model = tiny.create_model("llama", len(codec.tokenizer), initializer_range=0.5, tie_word_embeddings=is_tied).eval()
    expected = list(map(Decoder(CausalBackend(model, codec, free=free)).answer, BATCHES))
    install_lm_head_hooks(model)
    device_map = dict.fromkeys(["model.layers.0", "model.norm", "model.rotary_emb"], "cpu")
    device_map |= {"model.embed_tokens": embedding_device, "model.layers.1": "disk", "lm_head": "disk"}
    placement.dispatch_to_devices(model, device_map, offload_dir=tmp_path)
    decoder = Decoder(CausalBackend(model, codec, free=free))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(decoder.answer, BATCHES)) == expected
