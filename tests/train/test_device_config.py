"""How a recipe is adapted to each type of device. GPUs are simulated by patching their properties."""

import os
import re
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from axolotl_ppcl import Predictor
from axolotl_ppcl.inference.manifest import load_manifest
from axolotl_ppcl.loss import LOSS_TERMS
from axolotl_ppcl.modeling.capabilities import list_model_types
from axolotl_ppcl.modeling.devices import get_inference_dtype
from axolotl_ppcl.train.device_config import adapt_config_to_device, tune_cpu_training
from tests.support import reference, tiny
from tests.support.training import LORA, load_config, load_datasets, restore_attention_class, run_training

COMPUTE_CAPABILITIES = {"V100": 7, "T4": 7, "A100": 8, "H100": 9}
LORA_KERNELS = ("lora_mlp_kernel", "lora_qkv_kernel", "lora_o_kernel", "lora_embedding_kernel")
THREAD_COUNT_SCRIPT = """
import types, torch, joblib
from axolotl_ppcl.train.device_config import tune_cpu_training
tune_cpu_training(types.SimpleNamespace(world_size=1))
print(torch.get_num_threads(), joblib.cpu_count(only_physical_cores=True))
"""
ONEDNN_SCRIPT = """
import torch
from axolotl_ppcl.modeling.memory import configure_allocator
configure_allocator()
for row_count in [*range(2, 40), 39, 2]:
    torch.ops.mkldnn._linear_pointwise(torch.ones(row_count, 8), torch.ones(8, 8), None, "none", [], "")
"""


@pytest.fixture
def use_device(monkeypatch):
    def patch_device(name):
        device, major = torch.device("cuda" if name in COMPUTE_CAPABILITIES else name), COMPUTE_CAPABILITIES.get(name)
        monkeypatch.delenv("PPCL_BF16")
        monkeypatch.setattr("axolotl_ppcl.train.device_config.get_default_device", lambda: device)
        if major:
            monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(major=major, minor=0))
            monkeypatch.setattr(
                torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation or major >= 8
            )
        return device

    return patch_device


def resolve_gpu_config(recipe):
    """Return the config that Axolotl would load the model with."""
    from axolotl.integrations.base import PluginManager

    cfg = load_config(recipe)
    cfg.device = "cuda:0"
    PluginManager.get_instance().load_datasets(cfg)
    return cfg


@pytest.mark.parametrize(
    ("device_name", "precision", "expected_dtype"),
    [
        ("H100", {}, torch.bfloat16),
        ("A100", {"bf16": "auto"}, torch.bfloat16),
        ("A100", {"bf16": "auto", "fp16": True}, torch.float16),
        ("A100", {"bf16": False}, torch.float32),
        ("T4", {}, torch.float16),
        ("T4", {"bf16": "auto"}, torch.float16),
        ("V100", {"bf16": True}, torch.float16),
        ("V100", {"bfloat16": True}, torch.float16),
        ("T4", {"bf16": "auto", "fp16": False}, torch.float32),
        ("T4", {"bf16": False}, torch.float32),
    ],
)
def test_precision_matches_gpu(recipe, use_device, device_name, precision, expected_dtype):
    use_device(device_name)
    del recipe["bf16"]
    assert resolve_gpu_config(recipe | LORA | precision).torch_dtype == expected_dtype


@pytest.mark.parametrize(("device_name", "default_dtype"), [("A100", torch.bfloat16), ("T4", torch.float16)])
def test_ppcl_bf16_variable_disables_16_bit_precision(recipe, use_device, monkeypatch, device_name, default_dtype):
    device = use_device(device_name)
    assert get_inference_dtype(device) == default_dtype
    monkeypatch.setenv("PPCL_BF16", "0")
    cfg = resolve_gpu_config(recipe | LORA | {"bf16": "auto"})
    assert get_inference_dtype(device) == cfg.torch_dtype == torch.float32
    assert (cfg.bf16, cfg.fp16) == (False, False)


@pytest.mark.parametrize(
    ("device_name", "overrides", "expected_dtype"),
    [("H100", {}, torch.float32), ("T4", {}, torch.float32), ("H100", {"bfloat16": True}, torch.bfloat16)],
)
def test_full_fine_tuning_loads_fp32_weights(recipe, use_device, device_name, overrides, expected_dtype):
    use_device(device_name)
    cfg = resolve_gpu_config(recipe | {"bf16": "auto"} | overrides)
    assert cfg.torch_dtype == expected_dtype and (cfg.bf16 or cfg.fp16)


@pytest.mark.parametrize(
    "model_type",
    [*list_model_types("supports_lora_kernels"), "gpt2", "gpt_neox", "opt", "olmo2", "phi", "phi3", "cohere"],
)
def test_lora_kernels_are_enabled_only_where_supported(recipe, use_device, tmp_path, model_type):
    from axolotl.monkeypatch.lora_kernels import patch_self_attn_lora

    use_device("A100")
    cfg = resolve_gpu_config(recipe | LORA | {"base_model": str(tiny.save_model(tmp_path / "base", model_type))})
    is_supported = model_type in list_model_types("supports_lora_kernels")
    assert {cfg[key] for key in LORA_KERNELS} == {is_supported}
    with restore_attention_class(cfg.base_model), nullcontext() if is_supported else pytest.raises(ValueError):
        patch_self_attn_lora(cfg)


@pytest.mark.parametrize("device_name", ["mps", "T4", "A100"])
def test_unsupported_kernels_are_disabled(use_device, device_name):
    use_device(device_name)
    recipe = {"flash_attention": True, "tf32": True, "liger_rope": True, "lora_mlp_kernel": True}
    adapt_config_to_device(recipe)
    has_triton, is_ampere = device_name != "mps", device_name == "A100"
    assert recipe["liger_rope"] == recipe["lora_mlp_kernel"] == has_triton
    assert bool(recipe["flash_attention"]) == recipe["tf32"] == is_ampere
    assert recipe.get("attn_implementation") == (None if is_ampere else "sdpa")
    assert has_triton or all(recipe[key] is False for key in LORA_KERNELS)


def test_gpu_recipe_trains_on_cpu_and_saves_usable_checkpoints(recipe, tmp_path):
    recipe |= LORA | {"save_strategy": "steps", "save_steps": 1}
    expected_log = run_training(recipe | {"output_dir": str(tmp_path / "cpu")})[1]
    recipe |= dict.fromkeys(["bf16", "tf32", "flash_attention", "gradient_checkpointing", "lora_mlp_kernel"], True)
    pairs = list(load_datasets(recipe).train_dataset)
    log = run_training(recipe)[1]
    for key in (*LOSS_TERMS, "grad_norm"):
        assert log[key] == pytest.approx(expected_log[key], rel=1e-4, abs=2e-5)

    checkpoint = tmp_path / "out/checkpoint-1"
    assert load_manifest(checkpoint) == load_manifest(tmp_path / "out")
    checkpoint_terms = reference.compute_model_terms(Predictor(checkpoint).backend.model, pairs)
    assert [log[term] for term in LOSS_TERMS] == pytest.approx(checkpoint_terms.tolist(), abs=2e-5)


@pytest.mark.parametrize("adapter", [{}, LORA], ids=["full", "lora"])
def test_auto_precision_uses_bf16_on_cpu(recipe, emulate_bf16, adapter):
    fp32_log = run_training(recipe | adapter)[0]
    recipe["output_dir"] += "-bf16"
    bf16_log = run_training(recipe | adapter | {"bf16": "auto"})[0]
    assert bf16_log["grad_norm"] != fp32_log["grad_norm"]
    for key in ("ce_clean", "grad_norm"):
        assert bf16_log[key] == pytest.approx(fp32_log[key], rel=0.02)


def test_launcher_thread_limit_is_lifted(tmp_path):
    (tmp_path / "script.py").write_text(THREAD_COUNT_SCRIPT)
    environment = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"}
    command = [sys.executable, "-m", "accelerate.commands.launch", "--num_processes=1", tmp_path / "script.py"]
    thread_count, core_count = subprocess.check_output(command, env=environment, text=True).split()
    assert thread_count == core_count


@pytest.mark.parametrize(
    ("options", "environment", "is_lifted"),
    [([], {}, True), ([], {"OMP_NUM_THREADS": "1"}, False), (["--num_cpu_threads_per_process=1"], {}, False)],
)
def test_user_thread_limit_is_kept(monkeypatch, options, environment, is_lifted):
    launcher = SimpleNamespace(cmdline=lambda: ["accelerate", "launch", *options], environ=lambda: environment)
    thread_counts = []
    with monkeypatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setattr("psutil.Process", lambda pid: launcher)
        patch.setattr(torch, "set_num_threads", thread_counts.append)
        tune_cpu_training(SimpleNamespace(world_size=1))
    assert bool(thread_counts) == is_lifted


def test_onednn_caches_only_recent_shapes():
    environment = {key: value for key, value in os.environ.items() if not key.endswith("_CACHE_CAPACITY")}
    command = [sys.executable, "-c", ONEDNN_SCRIPT]
    output = subprocess.check_output(command, env=environment | {"ONEDNN_VERBOSE": "profile"}, text=True)
    assert re.findall(r"create:(\w+),cpu,inner_product", output)[-2:] == ["cache_hit", "cache_miss"]
