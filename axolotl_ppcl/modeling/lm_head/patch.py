"""Running a callback instead of a model's LM head.

The callback runs inside the head's forward pass, the only time when ZeRO-3 and FSDP2 have the full weight gathered.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from axolotl_ppcl.modeling.capabilities import LogitTransform, get_capabilities

from .linear import LMHead, get_matmul_dtype

if TYPE_CHECKING:
    from peft.tuners.trainable_tokens import TrainableTokensLayer
    from transformers import PreTrainedModel
    from transformers.modeling_outputs import CausalLMOutputWithPast

# Takes hidden states of shape [position_count, hidden_size] and the head. Only its first result may have a gradient.
type HeadCallback = Callable[[Tensor, LMHead], tuple[Tensor, Tensor]]
type _HeadLayer = nn.Linear | TrainableTokensLayer


@dataclass(frozen=True)
class _HeadCall:
    """The state of one forward pass. It is not stored on the model, which threads may share."""

    positions: Tensor
    callback: HeadCallback
    is_loss: bool
    # Empty if the model computed its own logits.
    results: list[Tensor] = field(default_factory=list)

    def get_results(self, output: "CausalLMOutputWithPast") -> tuple[Tensor, Tensor]:
        if not self.results:
            return self.callback(output.logits[0], LMHead())
        first_result, second_result = self.results
        # With a device map, accelerate moves the model's output from the head's device to the input's.
        return first_result + output.logits[0].to(first_result.device), second_result


_current_call = ContextVar[_HeadCall | None]("current_call", default=None)


@contextmanager
def patch_lm_head(
    model: "PreTrainedModel", positions: Tensor, callback: HeadCallback, *, is_loss: bool = True
) -> Iterator[Callable[["CausalLMOutputWithPast"], tuple[Tensor, Tensor]]]:
    """Run `callback` instead of the LM head, for one call of `model` inside this context.

    If the head cannot be replaced, `callback` gets the model's logits at `positions` and the identity `LMHead()`.
    Unless `install_lm_head_hooks` was called first, this context modifies `model` and is not thread-safe.

    Args:
        model: A causal language model, which PEFT or a distributed engine may have wrapped.
        positions: [position_count] The indices, into the flattened batch, of the hidden states to pass to `callback`.
        callback: Computes two tensors from the hidden states and the head.
        is_loss: Whether `callback` computes gradients during the forward pass.

    Yields:
        A function that takes the model's output and returns the results of `callback`.
    """
    call = _HeadCall(positions, callback, is_loss)
    with install_lm_head_hooks(model) as cleanup:
        cleanup.callback(_current_call.reset, _current_call.set(call))
        yield call.get_results


def install_lm_head_hooks(model: "PreTrainedModel") -> ExitStack:
    """Install the hooks of `patch_lm_head`, unless they are installed. Closing the returned stack removes them.

    Outside `patch_lm_head`, the hooks have no effect.
    """
    module, cleanup = model.get_output_embeddings(), ExitStack()
    if "has_ppcl_hooks" in vars(module):
        return cleanup
    module.has_ppcl_hooks = True
    cleanup.callback(delattr, module, "has_ppcl_hooks")
    cleanup.enter_context(module.register_forward_pre_hook(_select_positions))
    get_logit_transform = get_capabilities(model.config.model_type).get_logit_transform
    if get_logit_transform and (layer := _find_head_layer(module)) is not None:
        layer.forward = partial(_forward_head, layer, get_logit_transform(model.config))  # type: ignore[method-assign]
        cleanup.callback(delattr, layer, "forward")
    return cleanup


def _select_positions(_: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor | None:
    if (call := _current_call.get()) is None:
        return None
    hidden_states = inputs[0].flatten(0, 1)
    return hidden_states[call.positions.to(hidden_states.device)].unsqueeze(0)


def _forward_head(layer: _HeadLayer, transform: LogitTransform, hidden_states: Tensor) -> Tensor:
    call = _current_call.get()
    # Gradients computed during the forward pass would bypass fp16 loss scaling, and underflow.
    if call is None or (call.is_loss and get_matmul_dtype(hidden_states) == torch.float16):
        return type(layer).forward(layer, hidden_states)
    first_result, second_result = call.callback(hidden_states[0], _create_lm_head(layer, transform))
    call.results[:] = first_result.detach(), second_result
    # ZeRO-3 and FSDP2 attach backward hooks to the model's output, so the gradient must flow through `logits`.
    # The difference is 0, where tanh softcapping has value 0 and derivative 1.
    return (first_result - first_result.detach())[None] / transform.scale


def _find_head_layer(module: Any) -> _HeadLayer | None:
    """Return the layer under PEFT's wrappers that computes the logits. None if quantized, offloaded or under a LoRA."""
    if hasattr(module, "token_adapter"):
        layer, linear = module.token_adapter, module.token_adapter.base_layer
    else:
        layer = linear = module.modules_to_save[module.active_adapter] if hasattr(module, "modules_to_save") else module
    is_plain_linear = type(linear).forward is nn.Linear.forward and "forward" not in vars(layer)
    return layer if is_plain_linear else None


def _create_lm_head(layer: _HeadLayer, transform: LogitTransform) -> LMHead:
    if isinstance(layer, nn.Linear):
        return LMHead(layer.weight, layer.bias, transform.scale, transform.softcap)
    [adapter] = layer.active_adapters
    with torch.no_grad():
        weight = layer.get_merged_weights([adapter])
    trainable_rows = layer.token_indices[adapter], layer.trainable_tokens_delta[adapter]
    return LMHead(weight, None, transform.scale, transform.softcap, trainable_rows)
