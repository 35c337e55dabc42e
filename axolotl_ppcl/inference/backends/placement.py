"""Assigning a model's weights to devices, and budgeting memory for its KV cache."""

import logging
import os
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from transformers import PreTrainedModel

LOG = logging.getLogger(__name__)

type DeviceMap = dict[str, int | str]

# The budget of a batch's KV cache: in bytes on a CPU, and as a fraction of total memory on a GPU.
_CPU_CACHE_BYTES, _GPU_CACHE_FRACTION = 2 << 30, 1 / 8
# The fraction of a GPU's memory that weights must leave free, for the KV cache and activations.
_GPU_RESERVED_FRACTION = 1 / 10


class GpuMemory(NamedTuple):
    free_bytes: int
    total_bytes: int


def get_gpu_memory(index: int) -> GpuMemory:
    """Return the memory of GPU `index`. Blocks that torch's allocator has cached count as free."""
    free_bytes, total_bytes = torch.cuda.mem_get_info(index)
    return GpuMemory(free_bytes + torch.cuda.memory_reserved(index) - torch.cuda.memory_allocated(index), total_bytes)


def place_model(model: PreTrainedModel, device: torch.device) -> None:
    """Move `model` to `device`, or dispatch it to several devices if its weights do not fit there."""
    device_map = plan_device_map(model, device)
    if device_map is None:
        model.to(device)
        return
    device_names = dict.fromkeys(f"cuda:{name}" if isinstance(name, int) else name for name in device_map.values())
    LOG.info(f"The model's weights do not fit on one GPU, so they are stored on {', '.join(device_names)}.")
    dispatch_to_devices(model, device_map, main_device=_get_gpu_index(device))


def dispatch_to_devices(model: PreTrainedModel, device_map: Mapping[str, int | str], **options: Any) -> None:
    from accelerate import dispatch_model

    dispatch_model(model, device_map, skip_keys=model._skip_keys_device_placement, **options)


def plan_device_map(model: PreTrainedModel, device: torch.device) -> DeviceMap | None:
    """Return None if the weights fit on `device`, or else a map that fills each usable GPU and then the CPU."""
    if device.type != "cuda":
        return None
    first_index = _get_gpu_index(device)
    if model.get_memory_footprint() <= _compute_weight_budget(first_index):
        return None
    from accelerate import infer_auto_device_map

    # Use only one GPU if the caller specified its index, or if other ranks of a distributed launch use the rest.
    can_use_all_gpus = device.index is None and int(os.environ.get("WORLD_SIZE", "1")) == 1
    indices = range(torch.cuda.device_count()) if can_use_all_gpus else [first_index]
    max_memory: dict[int | str, int] = {index: _compute_weight_budget(index) for index in indices}
    # The weights are already in the CPU's memory.
    max_memory["cpu"] = sys.maxsize
    return dict(infer_auto_device_map(model, max_memory, no_split_module_classes=list(model._no_split_modules or ())))


def get_input_device(model: PreTrainedModel) -> torch.device:
    """Return the device for `input_ids`. An offloaded model reports the meta device, and its hooks move the input."""
    return torch.device("cpu") if model.device.type == "meta" else model.device


def is_mutated_by_forward(model: PreTrainedModel) -> bool:
    """Offload hooks swap weights in and out, and LongRoPE sets its frequencies by the input's length."""
    rope_parameters = getattr(model.config.get_text_config(), "rope_parameters", None)
    return "longrope" in str(rope_parameters) or any(weight.is_meta for weight in model.parameters())


def compute_max_cache_tokens(model: PreTrainedModel) -> int:
    """Return the number of tokens, summed over a batch, whose KV cache fits in the budget of every device."""
    budgets = [
        min(int(memory.total_bytes * _GPU_CACHE_FRACTION), memory.free_bytes // 2)
        for memory in map(get_gpu_memory, _find_gpu_indices(model))
    ]
    config = model.config.get_text_config()
    head_count = getattr(config, "num_attention_heads", 1)
    head_dim = getattr(config, "head_dim", None) or config.hidden_size // head_count
    key_size = (getattr(config, "num_key_value_heads", None) or head_count) * head_dim
    bytes_per_token = 2 * config.num_hidden_layers * key_size * model.dtype.itemsize
    return min(budgets, default=_CPU_CACHE_BYTES) // bytes_per_token


def _find_gpu_indices(model: PreTrainedModel) -> set[int]:
    if model.device.type not in ("cuda", "meta"):
        return set()
    indices = {name for name in getattr(model, "hf_device_map", {}).values() if isinstance(name, int)}
    return indices | ({model.device.index} if model.device.type == "cuda" else set())


def _compute_weight_budget(index: int) -> int:
    memory = get_gpu_memory(index)
    return max(0, memory.free_bytes - int(memory.total_bytes * _GPU_RESERVED_FRACTION))


def _get_gpu_index(device: torch.device) -> int:
    return torch.cuda.current_device() if device.index is None else device.index
