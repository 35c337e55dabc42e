"""Adapting a recipe to the available device, so that it runs on a GPU or a CPU without edits."""

import os
import re
from collections.abc import MutableMapping
from typing import TYPE_CHECKING, Any

import psutil
import torch
from joblib import cpu_count

from axolotl_ppcl.config.recipe import Recipe
from axolotl_ppcl.modeling.capabilities import get_capabilities
from axolotl_ppcl.modeling.devices import choose_training_attention, get_default_device, get_inference_dtype, has_bf16
from axolotl_ppcl.modeling.memory import configure_allocator

if TYPE_CHECKING:
    from axolotl.utils.dict import DictDefault
    from transformers import PreTrainedModel

_LORA_KERNELS = ("lora_mlp_kernel", "lora_qkv_kernel", "lora_o_kernel", "lora_embedding_kernel")
_LIGER_KERNELS = (
    *("liger_rope", "liger_rms_norm", "liger_rms_norm_gated"),
    *("liger_layer_norm", "liger_swiglu", "liger_glu_activation"),
)
_ATTENTION_FLAGS = ("flash_attention", "flex_attention", "xformers_attention", "sage_attention")


def adapt_config_to_device(recipe: MutableMapping[str, Any]) -> dict[str, Any]:
    """Override the keys of the raw `recipe` that the device does not support, and return those that it had set."""
    device = get_default_device()
    overrides = _choose_precision(recipe, device)
    overrides |= _choose_attention(recipe, device, overrides["bf16"])
    if device.type in ("cpu", "mps"):
        # These kernels need Triton. Axolotl enables the LoRA kernels unless the recipe sets one.
        overrides |= dict.fromkeys((*_LORA_KERNELS, *filter(recipe.get, _LIGER_KERNELS)), False)
        overrides["dataloader_pin_memory"] = False
    elif recipe.get("merge_lora"):
        # A merge runs no forward pass, but Axolotl would still patch the model.
        overrides |= dict.fromkeys(_LORA_KERNELS, False)
    changes = {key: value for key, value in overrides.items() if recipe.get(key) not in (None, "auto", value)}
    recipe.update(overrides)
    return changes


def _choose_precision(recipe: Recipe, device: torch.device) -> dict[str, Any]:
    """Axolotl resolves `bf16: auto` to bf16 even where that is emulated, and to fp16 on a CPU, which crashes."""
    bf16 = recipe.get("bf16", "auto")
    uses_fp16 = bool(recipe.get("fp16") or recipe.get("float16")) and device.type != "cpu"
    requests_bf16 = bool(bf16 is True or recipe.get("bfloat16") or (bf16 is not False and not uses_fp16))
    overrides = {"bf16": requests_bf16 and has_bf16(device)}
    if not overrides["bf16"]:
        can_use_fp16 = recipe.get("fp16") is not False and get_inference_dtype(device) == torch.float16
        overrides |= {"bfloat16": False, "fp16": uses_fp16 or (requests_bf16 and can_use_fp16)}
    if device.type == "cpu":
        overrides |= {"fp16": False, "float16": False}
    if not _is_ampere_or_later(device):
        overrides["tf32"] = False
    return overrides


def _choose_attention(recipe: Recipe, device: torch.device, uses_bf16: bool) -> dict[str, Any]:
    implementation = recipe.get("attn_implementation")
    uses_flash = recipe.get("flash_attention") or str(implementation).startswith("flash")
    lacks_flash = device.type == "cuda" and not _is_ampere_or_later(device)
    if device.type not in ("cpu", "mps") and not (uses_flash and lacks_flash):
        return {}
    # Axolotl rejects these flags together with `attn_implementation`, even when they are false.
    overrides: dict[str, Any] = dict.fromkeys(filter(recipe.get, _ATTENTION_FLAGS))
    if implementation not in ("eager", "sdpa"):
        overrides["attn_implementation"] = choose_training_attention(device, uses_bf16)
    return overrides


def _is_ampere_or_later(device: torch.device) -> bool:
    """tf32 and flash attention need compute capability 8."""
    return device.type == "cuda" and torch.cuda.get_device_properties(device).major >= 8


def disable_untested_lora_kernels(cfg: "DictDefault", recipe: Recipe) -> None:
    """Without `supports_lora_kernels`, disable the kernels that Axolotl enabled and the raw `recipe` did not."""
    if not get_capabilities(cfg.model_config_type).supports_lora_kernels:
        cfg.update({key: False for key in _LORA_KERNELS if not recipe.get(key)})


def needs_fp32_weights(cfg: "DictDefault") -> bool:
    """Small updates vanish in 16-bit weights: bf16 has 8 bits of precision. Autocast still multiplies in 16 bits.

    DeepSpeed keeps an fp32 copy itself, and `bfloat16: true` is Axolotl's key for bf16 weights.
    """
    return not (cfg.deepspeed or cfg.bfloat16)


def tune_cpu_training(cfg: "DictDefault") -> None:
    """Configure the allocator, and use every physical core unless the user has set the thread count."""
    configure_allocator()
    if cfg.world_size == 1 and _has_launcher_thread_limit():
        torch.set_num_threads(cpu_count(only_physical_cores=True))


def match_layer_norm_dtypes(model: "PreTrainedModel") -> None:
    """Axolotl upcasts the embeddings but not norms such as GPT-2's `ln_1`, and a CPU cannot mix those dtypes."""
    for module in model.modules():
        if isinstance(module, torch.nn.LayerNorm):
            module.to(model.get_input_embeddings().weight.dtype)


def _has_launcher_thread_limit() -> bool:
    """Whether OMP_NUM_THREADS=1 is the default of `accelerate launch`, which suits a GPU, and not set by the user."""
    if os.environ.get("OMP_NUM_THREADS") != "1":
        return False
    try:
        launcher = psutil.Process(os.getppid())
        command, environment = " ".join(launcher.cmdline()), launcher.environ()
    except psutil.Error:
        return False
    is_set_by_user = "OMP_NUM_THREADS" in environment or re.search("--num.cpu.threads", command)
    return bool(re.search(r"accelerate(\.commands\.| |-)launch", command)) and not is_set_by_user
