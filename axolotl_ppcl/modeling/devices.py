"""Choosing the device, the dtype and the attention implementation for this machine."""

import os

import torch


def get_default_device() -> torch.device:
    """Return the accelerator if one is available, or else the CPU."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def is_fp32_requested() -> bool:
    return os.environ.get("PPCL_BF16") == "0"


def has_bf16(device: torch.device) -> bool:
    """Whether `device` has native bf16 and `PPCL_BF16` is not 0. Emulated bf16 is many times slower than fp32."""
    if is_fp32_requested():
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "cpu":
        return torch.cpu._is_avx512_bf16_supported()
    from transformers.utils import is_torch_bf16_gpu_available

    # Axolotl does not train in bf16 on an Apple GPU.
    return device.type != "mps" and is_torch_bf16_gpu_available()


def get_inference_dtype(device: torch.device) -> torch.dtype:
    """Prefer bf16, and then fp16 on CUDA: a T4 or V100 has no bf16, and too little memory for a 7B model in fp32."""
    if has_bf16(device):
        return torch.bfloat16
    return torch.float16 if device.type == "cuda" and not is_fp32_requested() else torch.float32


def choose_training_attention(device: torch.device, bf16: bool) -> str:
    """Return an `attn_implementation`. On a CPU in bf16, sdpa trains on short sequences 4× slower than eager."""
    return "eager" if device.type == "cpu" and bf16 else "sdpa"
