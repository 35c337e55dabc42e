"""The forward pass from a collated batch to its loss."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from peft.helpers import disable_input_dtype_casting
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from axolotl_ppcl.loss import LossTargets, compute_ppcl_loss
from axolotl_ppcl.modeling.lm_head import patch_lm_head

from .collator import Batch


def compute_batch_loss(
    model: PreTrainedModel, batch: Batch, weights: Tensor, forward: Callable[..., ModelOutput] | None = None
) -> tuple[Tensor, Tensor]:
    """Run `model` on a batch from `PairCollator`.

    Args:
        model: The unwrapped model, whose LM head is patched during the call.
        batch: The collated pairs.
        weights: [3] or [pair_count, 3] The factor on each term's sum.
        forward: Called in place of `model`, where a distributed engine has wrapped it.

    Returns:
        The scalar loss, and [pair_count, 3] unweighted sums by term.
    """
    inputs = {key: batch[key] for key in ("input_ids", "position_ids") if key in batch}
    compute_loss = partial(compute_ppcl_loss, targets=get_loss_targets(batch), weights=weights)
    with patch_lm_head(model, batch["positions"], compute_loss) as get_results:
        # With a KV cache, transformers would let packed sequences attend to each other.
        return get_results((forward or model)(**inputs, use_cache=False))


def disable_lora_input_casting(model: nn.Module, has_autocast: bool) -> AbstractContextManager[None]:
    """PEFT casts each LoRA layer's input to fp32, which autocast would then cast back."""
    layers = nn.ModuleList(module for module in model.modules() if isinstance(module, LoraLayer))
    return disable_input_dtype_casting(layers, active=has_autocast)


def get_loss_targets(batch: Batch) -> LossTargets:
    return LossTargets(*(batch[field] for field in LossTargets._fields))
