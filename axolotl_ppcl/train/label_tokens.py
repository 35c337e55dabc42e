"""Adding label tokens to the tokenizer, initializing their embeddings, and making those trainable."""

import atexit
import shutil
from tempfile import mkdtemp
from typing import TYPE_CHECKING

import torch
from torch import nn
from transformers import AddedToken, PreTrainedModel, PreTrainedTokenizerBase

from axolotl_ppcl.data.labels import split_label_words
from axolotl_ppcl.prompt_strategies import PromptFormat
from axolotl_ppcl.prompt_strategies.codec import Codec
from axolotl_ppcl.utils.errors import PPCLError

from .sharding import gather_parameters

if TYPE_CHECKING:
    from axolotl.utils.dict import DictDefault


def add_label_tokens(cfg: "DictDefault", tokenizer: PreTrainedTokenizerBase, prompt_format: PromptFormat) -> list[str]:
    """Extend `tokenizer`, point `cfg.tokenizer_config` at a copy of it, and return the tokens that it lacked.

    Axolotl's `tokens:` would make an adapter train the full embeddings, and servers strip `special_tokens:` from
    their output.
    """
    existing_tokens = tokenizer.get_added_vocab()
    new_tokens = [token for token in prompt_format.added_tokens if token not in existing_tokens]
    if not new_tokens:
        return []
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in new_tokens])
    cfg.tokenizer_config = mkdtemp(prefix="ppcl-tokenizer-")
    atexit.register(shutil.rmtree, cfg.tokenizer_config, ignore_errors=True)
    tokenizer.save_pretrained(cfg.tokenizer_config)
    # `initialize_token_embeddings` sets the new rows, so transformers need not fit a Gaussian for them.
    cfg.mean_resizing_embeddings = bool(cfg.mean_resizing_embeddings)
    return new_tokens


@torch.no_grad()
def initialize_token_embeddings(model: PreTrainedModel, codec: Codec, new_tokens: list[str]) -> None:
    """Set each new token's row, in the embeddings and the LM head, to the mean over the words of its label."""
    layers = (model.get_input_embeddings(), model.get_output_embeddings())
    for parameter in dict.fromkeys(parameter for layer in layers for parameter in layer.parameters()):
        # Under ZeRO-3 each rank holds a shard. Otherwise this is a no-op.
        with gather_parameters(parameter):
            for token in new_tokens:
                label = codec.format.added_tokens[token]
                label_text = "".join(f" {word}" for word in split_label_words(label) or [label])
                token_id = codec.tokenizer.convert_tokens_to_ids(token)
                parameter[token_id] = parameter[list(codec.encode_piece(label_text))].mean(0)


def configure_trainable_tokens(cfg: "DictDefault", model: PreTrainedModel, codec: Codec) -> None:
    """Have PEFT train only the label tokens' rows, in each embedding layer that is not in `lora_modules_to_save`."""
    if cfg.peft_trainable_token_indices:
        raise PPCLError("peft_trainable_token_indices: PPCL sets this for its label tokens. Remove the key.")
    token_ids = codec.tokenizer.convert_tokens_to_ids(list(codec.format.added_tokens))
    layers = _get_embedding_layers(model)
    # With trainable token indices, PEFT would omit an LM head's bias from the logits.
    biased_layer_names = [name for name, layer in layers.items() if getattr(layer, "bias", None) is not None]
    modules_to_save = (*(cfg.lora_modules_to_save or ()), *biased_layer_names)
    cfg.lora_modules_to_save = list(dict.fromkeys(modules_to_save)) or None
    cfg.peft_trainable_token_indices = {name: token_ids for name in layers if not name.endswith(modules_to_save)}


def check_embeddings_trainable(model: PreTrainedModel) -> None:
    for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
        if not any(parameter.requires_grad for parameter in layer.parameters()):
            raise PPCLError(
                "unfrozen_parameters, lora_modules_to_save: these leave the new label tokens frozen. "
                "Include both the embeddings and the LM head, or set `ppcl.label_tokens: false`."
            )


def _get_embedding_layers(model: PreTrainedModel) -> dict[str, nn.Module]:
    """Return the input embeddings and, unless it is tied to them, the LM head, by name."""
    embeddings, head = model.get_input_embeddings(), model.get_output_embeddings()
    layers = [embeddings] if head.weight is embeddings.weight else [embeddings, head]
    return {name: module for name, module in model.named_modules() if module in layers}
