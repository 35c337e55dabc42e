"""Workarounds that let label tokens and a tagger's classifier train, save and resume under ZeRO-3 and FSDP2."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import torch
from peft.utils.other import TrainableTokensWrapper
from torch import Tensor, nn
from transformers import PreTrainedModel

if TYPE_CHECKING:
    from axolotl.utils.dict import DictDefault


def resolve_deepspeed_precision(cfg: "DictDefault") -> None:
    """ZeRO-3 builds the model before transformers resolves `enabled: auto`, and would always keep it in fp32."""
    for precision in ("bf16", "fp16"):
        if cfg.deepspeed.get(precision, {}).get("enabled") == "auto":
            cfg.deepspeed[precision]["enabled"] = bool(cfg[precision])


def match_zero3_dtypes(model: PreTrainedModel, dtype: torch.dtype) -> None:
    """Axolotl upcasts norms and embeddings to fp32, but ZeRO-3 requires one dtype for all trainable weights."""
    for parameter in model.parameters():
        # Resized embeddings are not sharded yet, and have no `ds_tensor`.
        for tensor in (parameter, getattr(parameter, "ds_tensor", parameter)):
            tensor.data = tensor.data.to(dtype)


def gather_parameters(*parameters: Tensor) -> AbstractContextManager[None]:
    """Within this context, `parameters` that ZeRO-3 has sharded are whole, and rank 0's changes to them are kept.

    PEFT's equivalent asks transformers whether ZeRO-3 is on, which it can deny between model loading and training.
    """
    if not any(hasattr(parameter, "ds_id") for parameter in parameters):
        return nullcontext()
    import deepspeed

    return deepspeed.zero.GatheredParameters(parameters, modifier_rank=0)


def patch_tied_head_for_fsdp(model: PreTrainedModel) -> None:
    """PEFT wraps both the embeddings and a tied LM head, and the two wrappers share their trainable rows."""
    embeddings, head = model.get_input_embeddings(), model.get_output_embeddings()
    if not (isinstance(head, TrainableTokensWrapper) and head.token_adapter.tied_adapter):
        return

    head_name = next(name for name, module in model.named_modules() if module is head)
    duplicate_prefix = f"{head_name}.token_adapter.trainable_tokens_"

    def drop_duplicate_keys(_module: nn.Module, state_dict: dict[str, Tensor], *_: object) -> None:
        for key in [key for key in state_dict if key.startswith(duplicate_prefix)]:
            del state_dict[key]

    def ignore_missing_duplicates(_module: nn.Module, result: Any) -> None:
        result.missing_keys[:] = [key for key in result.missing_keys if not key.startswith(duplicate_prefix)]

    def tie_weights() -> None:
        head.token_adapter.base_layer.weight = embeddings.token_adapter.base_layer.weight

    # FSDP would save the shared rows twice, and fail to load the duplicate.
    head.register_state_dict_post_hook(drop_duplicate_keys)
    head.register_load_state_dict_post_hook(ignore_missing_duplicates)
    # `cpu_ram_efficient_loading` calls `tie_weights`, which does not find the weights inside the wrappers.
    model.tie_weights = tie_weights


def force_full_state_dict_save(cfg: "DictDefault") -> None:
    """Make Axolotl's final save under FSDP call `Trainer.save_model`, which gathers every weight.

    Axolotl's save for adapters keeps only the LoRA matrices, and its sharded save uses the last checkpoint's weights.
    """
    cfg.adapter = None
    cfg.fsdp_config.final_state_dict_type = "FULL_STATE_DICT"
