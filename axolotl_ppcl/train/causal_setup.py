"""Preparing a causal model for training, at each stage of Axolotl's model loader."""

from axolotl.utils.dict import DictDefault
from peft import PeftModel
from transformers import GenerationConfig, PreTrainedModel, PreTrainedTokenizerBase, Trainer

from axolotl_ppcl.config.ppcl import PPCLConfig
from axolotl_ppcl.inference.backends.causal import CausalBackend
from axolotl_ppcl.modeling.capabilities import get_capabilities
from axolotl_ppcl.prompt_strategies import PromptFormat
from axolotl_ppcl.prompt_strategies.codec import Codec

from .adapters import omit_frozen_embeddings, target_conv1d_layers, upcast_modules_to_save
from .collator import PairCollator
from .device_config import needs_fp32_weights
from .forward import compute_batch_loss
from .label_tokens import (
    add_label_tokens,
    check_embeddings_trainable,
    configure_trainable_tokens,
    initialize_token_embeddings,
)
from .model_setup import ModelSetup
from .pairs import PromptPairEncoder
from .sharding import patch_tied_head_for_fsdp


class CausalSetup(ModelSetup):
    collator_class = PairCollator
    codec: Codec

    def __init__(
        self, cfg: DictDefault, config: PPCLConfig, prompt_format: PromptFormat, tokenizer: PreTrainedTokenizerBase
    ) -> None:
        """Add the label tokens to `tokenizer`, and set the tokenizer and the sequence length in `cfg`."""
        # The label tokens that the base model's tokenizer lacked.
        self._new_tokens = add_label_tokens(cfg, tokenizer, prompt_format)
        self.codec = Codec(prompt_format, tokenizer)
        limit_sequence_length(cfg)
        self.pair_encoder = PromptPairEncoder(self.codec, config, cfg.sequence_len)
        self.compute_batch_loss = compute_batch_loss

    def supports_packing(self, model_type: str) -> bool:
        return get_capabilities(model_type).supports_packing

    def create_backend(self, model: PreTrainedModel, batch_size: int) -> CausalBackend:
        return CausalBackend(model, self.codec, batch_size=batch_size)

    def inspect_base_model(self, model: PreTrainedModel) -> None:
        self._base_vocab_size = model.get_input_embeddings().num_embeddings

    def prepare_base_model(self, cfg: DictDefault, model: PreTrainedModel) -> None:
        super().prepare_base_model(cfg, model)
        self._vocab_size = model.get_input_embeddings().num_embeddings
        if cfg.adapter and cfg.lora_target_linear:
            target_conv1d_layers(cfg, model)
        initialize_token_embeddings(model, self.codec, self._new_tokens)
        if cfg.adapter and self.codec.format.added_tokens:
            configure_trainable_tokens(cfg, model, self.codec)

    def prepare_adapter(self, cfg: DictDefault, model: PeftModel) -> None:
        omit_frozen_embeddings(model, range(self._base_vocab_size, self._vocab_size))
        # FSDP2 needs one dtype for the weights of a shard, and accelerate upcasts them itself.
        if needs_fp32_weights(cfg) and not cfg.fsdp_config:
            upcast_modules_to_save(model, cfg.torch_dtype)

    def prepare_trainer_model(self, cfg: DictDefault, trainer: Trainer) -> None:
        if self._new_tokens:
            check_embeddings_trainable(trainer.model)
        if trainer.is_fsdp_enabled:
            patch_tied_head_for_fsdp(trainer.model)
        trainer.model.generation_config = create_generation_config(self.codec, cfg.sequence_len)


def limit_sequence_length(cfg: DictDefault) -> None:
    """Cap `sequence_len` at the size of a learned position embedding, such as GPT-2's.

    Axolotl would raise `max_position_embeddings` in the model's config without resizing that embedding.
    """
    from axolotl.loaders.utils import load_model_config

    model_config = load_model_config(cfg).get_text_config()
    uses_rope = getattr(model_config, "rope_parameters", None) or hasattr(model_config, "rope_theta")
    if not uses_rope and (position_count := getattr(model_config, "max_position_embeddings", None)):
        cfg.sequence_len = min(cfg.sequence_len, position_count)


def create_generation_config(codec: Codec, max_length: int) -> GenerationConfig:
    """Greedy decoding. Axolotl enables sampling, with which plain `generate` would give random labels."""
    return GenerationConfig(
        do_sample=False,
        max_length=max_length,
        bos_token_id=codec.tokenizer.bos_token_id,
        eos_token_id=codec.eos_token_id,
        pad_token_id=codec.tokenizer.pad_token_id,
    )
