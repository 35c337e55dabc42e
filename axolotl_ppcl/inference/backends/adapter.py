"""Loading an adapter onto the base model that it was trained on, and merging the two."""

import json
import warnings
from typing import TYPE_CHECKING, Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedConfig, PreTrainedModel

from axolotl_ppcl.inference.manifest import ModelManifest
from axolotl_ppcl.modeling.hub import HubUnavailableError, find_model_file
from axolotl_ppcl.modeling.loading import check_checkpoint_keys, load_pretrained, wrap_model_loading
from axolotl_ppcl.utils.errors import PPCLError, add_error_location
from axolotl_ppcl.utils.parsing import load_json
from axolotl_ppcl.utils.text_files import read_text

if TYPE_CHECKING:
    from peft import PeftModel

# These keys describe a checkpoint's files or a training run, not what the model computes.
_IGNORED_CONFIG_KEYS = frozenset(
    (
        *("architectures", "auto_map", "model_type", "transformers_version", "id2label", "label2id"),
        *("attn_implementation", "experts_implementation", "dtype", "torch_dtype", "quantization_config", "use_cache"),
        *("vocab_size", "bos_token_id", "eos_token_id", "pad_token_id"),
    )
)
# Axolotl increases these to `sequence_len`, but adds no rows to a table of position embeddings.
_POSITION_COUNT_KEYS = frozenset(("max_position_embeddings", "n_positions"))


def load_merged_adapter(
    adapter_name: str, manifest: ModelManifest, dtype: torch.dtype, trust_remote_code: bool
) -> PreTrainedModel:
    """Load the adapter at the directory or Hub id `adapter_name`, and return it merged into its base model."""
    from peft import PeftConfig, PeftModel

    peft_config = PeftConfig.from_pretrained(adapter_name)
    base_name, revision = str(peft_config.base_model_name_or_path), peft_config.revision
    # The user may have pointed adapter_config.json at a copy of the base model, which has other commits.
    if manifest.base_model and manifest.base_model.name == base_name:
        revision = manifest.base_model.revision
    options = {"revision": revision, "trust_remote_code": trust_remote_code}
    trained_config = manifest.base_model.config if manifest.base_model else _read_saved_config(adapter_name)
    with add_error_location(f"{adapter_name}: its base model"), wrap_model_loading(base_name):
        config = AutoConfig.from_pretrained(base_name, **options)
        _apply_trained_config(config.get_text_config(), trained_config)
        base_model = load_pretrained(AutoModelForCausalLM, base_name, config=config, dtype=dtype, **options)
    base_row_count = base_model.get_input_embeddings().num_embeddings
    base_model.resize_token_embeddings(manifest.vocab_size, mean_resizing=False)
    initialize_added_rows(base_model, base_row_count)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            model = PeftModel.from_pretrained(base_model, adapter_name, config=peft_config, torch_device="cpu")
        except (KeyError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:300]
            raise PPCLError(
                f"{adapter_name}: the adapter's tensors are missing or do not fit the base model {base_name} "
                f"({cause}). Restore the files of both, or train the adapter again."
            ) from None
        _check_adapter_keys(adapter_name, model)
        return model.merge_and_unload()


@torch.no_grad()
def initialize_added_rows(model: PreTrainedModel, base_row_count: int) -> None:
    """Set embedding and head rows from `base_row_count` on, which resizing leaves random, to the others' mean."""
    for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
        for parameter in layer.parameters():
            if len(parameter) > base_row_count:
                parameter[base_row_count:] = parameter[:base_row_count].mean(0, dtype=torch.float32)


def _read_saved_config(adapter_name: str) -> dict[str, Any]:
    """Read the config.json that Axolotl saves with a final adapter. Used if the manifest has no `base_model`."""
    try:
        config_path = find_model_file(adapter_name, "config.json")
    except HubUnavailableError:
        # Previous releases did not download this file, so their Hub caches lack it.
        return {}
    config = load_json(read_text(config_path)) if config_path else {}
    return config.get("text_config", config)


def _apply_trained_config(config: PreTrainedConfig, trained_config: dict[str, Any]) -> None:
    base_config = json.loads(config.to_json_string())
    ignored_keys = (
        _IGNORED_CONFIG_KEYS if "rope_parameters" in base_config else _IGNORED_CONFIG_KEYS | _POSITION_COUNT_KEYS
    )
    for key, value in trained_config.items():
        if key not in ignored_keys and not key.startswith("_") and base_config.get(key) != value:
            setattr(config, key, value)


def _check_adapter_keys(adapter_name: str, model: "PeftModel") -> None:
    """PEFT only warns about a missing LoRA matrix, and ignores a tensor that belongs to no layer."""
    from peft import get_peft_model_state_dict, load_peft_weights

    stored_keys = load_peft_weights(adapter_name, device="cpu").keys()
    expected_keys = get_peft_model_state_dict(model, save_embedding_layers=False).keys()
    check_checkpoint_keys(adapter_name, expected_keys - stored_keys, "are missing")
    unused_keys = [key for key in stored_keys - expected_keys if ".lora_" in key]
    check_checkpoint_keys(adapter_name, unused_keys, "match no layer of the base model")
