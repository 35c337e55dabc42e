"""Loading a causal language model or an adapter, with its tokenizer."""

import logging

import torch
from transformers import AutoModelForCausalLM, PreTrainedModel
from transformers.utils import find_adapter_config_file

from axolotl_ppcl.inference.backends.adapter import load_merged_adapter
from axolotl_ppcl.inference.backends.placement import get_input_device, place_model
from axolotl_ppcl.inference.backends.tokenizer import load_tokenizer
from axolotl_ppcl.inference.manifest import ModelManifest
from axolotl_ppcl.modeling.devices import get_default_device, get_inference_dtype
from axolotl_ppcl.modeling.lm_head import install_lm_head_hooks
from axolotl_ppcl.modeling.loading import load_pretrained, wrap_model_loading
from axolotl_ppcl.modeling.memory import release_device_memory
from axolotl_ppcl.prompt_strategies.codec import Codec
from axolotl_ppcl.utils.errors import add_error_location

from .attention import enable_single_token_attention

LOG = logging.getLogger(__name__)


def load_model(
    model_name: str, manifest: ModelManifest, device: str | None, trust_remote_code: bool
) -> tuple[PreTrainedModel, Codec]:
    """Load the model at the directory or Hub id `model_name` for inference. An adapter is merged into its base."""
    torch_device = torch.device(device) if device else get_default_device()
    tokenizer = load_tokenizer(model_name, manifest, trust_remote_code)
    with add_error_location(model_name):
        codec = Codec(manifest.format, tokenizer)
    dtype = get_inference_dtype(torch_device)
    model = _load_weights(model_name, manifest, torch_device, dtype, trust_remote_code)
    if dtype == torch.float16 and _has_overflow(model, codec):
        LOG.info(f"{model_name}: this model's activations overflow in fp16, so it runs in fp32.")
        del model
        release_device_memory()
        model = _load_weights(model_name, manifest, torch_device, torch.float32, trust_remote_code)
    return model, codec


def _load_weights(
    model_name: str, manifest: ModelManifest, device: torch.device, dtype: torch.dtype, trust_remote_code: bool
) -> PreTrainedModel:
    with wrap_model_loading(model_name):
        if find_adapter_config_file(model_name):
            model = load_merged_adapter(model_name, manifest, dtype, trust_remote_code)
        else:
            model = load_pretrained(AutoModelForCausalLM, model_name, dtype=dtype, trust_remote_code=trust_remote_code)
    # The hooks are permanent, so that no call modifies a model that threads share. They are installed before
    # accelerate's device hooks, which must wrap them.
    install_lm_head_hooks(model.eval())
    place_model(model, device)
    enable_single_token_attention(model)
    return model


@torch.no_grad()
def _has_overflow(model: PreTrainedModel, codec: Codec) -> bool:
    """A model that needs bf16's range overflows on nearly any input. The decoder still checks every utterance."""
    input_ids = torch.tensor([codec.encode_prompt(["wake", "me", "at", "7"])], device=get_input_device(model))
    return not model(input_ids=input_ids, use_cache=False).logits.isfinite().all()
