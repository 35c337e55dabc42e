"""Which layers a LoRA adapter trains, in which dtype, and which tensors it saves."""

from functools import partial

import torch
from axolotl.utils.dict import DictDefault
from peft import PeftModel
from peft.utils import ModulesToSaveWrapper
from torch import nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D


def target_conv1d_layers(cfg: DictDefault, model: PreTrainedModel) -> None:
    """Extend `lora_target_linear` to GPT-2's `Conv1D`, a linear layer with a transposed weight."""
    names = {name.rpartition(".")[2] for name, module in model.named_modules() if isinstance(module, Conv1D)}
    if names:
        targets = cfg.lora_target_modules or []
        cfg.lora_target_modules = sorted(names.union([targets] if isinstance(targets, str) else targets))
        cfg.lora_fan_in_fan_out = True


def omit_frozen_embeddings(model: PeftModel, added_token_ids: range) -> None:
    """Stop PEFT from saving the full embeddings and LM head of a resized model: 154 MB for distilgpt2.

    The base model has those rows. They are still saved if the adapter does not train every row of `added_token_ids`.
    """
    indices = getattr(model.active_peft_config, "trainable_token_indices", None) or {}
    ids_by_layer = list(indices.values()) if isinstance(indices, dict) else [indices]
    layers = model.get_input_embeddings(), model.get_output_embeddings()
    trains_full_layers = all(isinstance(layer, ModulesToSaveWrapper) for layer in layers)
    if (ids_by_layer or trains_full_layers) and all(set(added_token_ids) <= set(ids) for ids in ids_by_layer):
        model.save_pretrained = partial(model.save_pretrained, save_embedding_layers=False)


def upcast_modules_to_save(model: PeftModel, activation_dtype: torch.dtype) -> None:
    """Cast the copies of `lora_modules_to_save` to fp32. PEFT does so only for the LoRA matrices.

    Their outputs stay in `activation_dtype`, which Axolotl's LoRA kernels and layer norms on a CPU require.
    """

    def cast_output(_module: nn.Module, _inputs: object, output: object) -> object:
        return output.to(activation_dtype) if isinstance(output, torch.Tensor) else output

    for module in model.modules():
        if isinstance(module, ModulesToSaveWrapper):
            module.modules_to_save.float()
            if module is not model.get_output_embeddings():
                module.register_forward_hook(cast_output)
