"""Which optimizations each model family is tested with. Any other family gets the plain code path."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from transformers import PreTrainedConfig


class LogitTransform(NamedTuple):
    """What a model applies to its LM head's output: a scale, and then tanh softcapping."""

    scale: float = 1.0
    softcap: float | None = None


@dataclass(frozen=True)
class ModelCapabilities:
    # Set where the LM head can be computed outside the model, as the fused loss and constrained decoding do.
    get_logit_transform: "Callable[[PreTrainedConfig], LogitTransform] | None" = None
    # `position_ids` alone keep packed sequences from attending to each other.
    supports_packing: bool = False
    # An encoder that accepts a 4D attention mask, and numbers its positions from 0.
    supports_encoder_packing: bool = False
    # The KV cache's tensors go unchanged to the attention function, so a batch can share one copy of a prefix.
    supports_shared_prefix: bool = False
    # Axolotl's LoRA kernel patch can rewrite the attention. It raises for other layouts, such as GPT-2's or Phi's.
    supports_lora_kernels: bool = False


_PLAIN_HEAD = ModelCapabilities(lambda config: LogitTransform())
_LLAMA = replace(_PLAIN_HEAD, supports_packing=True, supports_shared_prefix=True, supports_lora_kernels=True)

# Keyed by `config.model_type`.
MODEL_CAPABILITIES = {
    **dict.fromkeys(("llama", "mistral", "qwen2", "qwen3"), _LLAMA),
    **dict.fromkeys(("gpt_neox", "opt", "mixtral", "gemma", "phi", "qwen3_moe"), _PLAIN_HEAD),
    **dict.fromkeys(("olmo2", "smollm3"), replace(_PLAIN_HEAD, supports_shared_prefix=True)),
    **dict.fromkeys(
        ("gemma2", "gemma3_text"),
        ModelCapabilities(
            lambda config: LogitTransform(softcap=config.final_logit_softcapping),
            supports_packing=True,
            supports_lora_kernels=True,
        ),
    ),
    "bert": ModelCapabilities(supports_encoder_packing=True),
    "gpt2": replace(_PLAIN_HEAD, supports_packing=True),
    "phi3": replace(_LLAMA, supports_lora_kernels=False),
    "granite": replace(_LLAMA, get_logit_transform=lambda config: LogitTransform(scale=1 / config.logits_scaling)),
    "cohere": ModelCapabilities(lambda config: LogitTransform(scale=config.logit_scale)),
}


def get_capabilities(model_type: str) -> ModelCapabilities:
    """Return the capabilities of `config.model_type`. A type that is not listed has none."""
    return MODEL_CAPABILITIES.get(model_type, ModelCapabilities())


def list_model_types(capability: str) -> list[str]:
    """Return the sorted model types for which the field `capability` of `ModelCapabilities` is set."""
    return sorted(name for name, capabilities in MODEL_CAPABILITIES.items() if getattr(capabilities, capability))
