"""The steps before and after `axolotl merge-lora`, which give the merged model its tokens and metadata."""

import hashlib
from pathlib import Path

from axolotl.utils.dict import DictDefault
from transformers import AutoTokenizer

from axolotl_ppcl.config.recipe import get_format_class, read_recipe
from axolotl_ppcl.data.training_hashes import TrainingHashes
from axolotl_ppcl.inference.manifest import ModelManifest, find_manifest
from axolotl_ppcl.prompt_strategies.codec import Codec
from axolotl_ppcl.prompt_strategies.trust import trust_strategy
from axolotl_ppcl.utils.errors import PPCLError

from .causal_setup import create_generation_config
from .fingerprint import HASH_LENGTH, TrainingFingerprint
from .model_card import read_card_scores, write_model_card
from .prompt_format import pin_base_revision

_ADAPTER_FILE_NAME = "adapter_model.safetensors"


def get_merged_directory(cfg: DictDefault) -> Path:
    return Path(cfg.output_dir, "merged")


def prepare_merge(cfg: DictDefault) -> None:
    """Set the adapter, tokenizer and merge method in the raw `cfg`, and mark the merged directory as unfinished."""
    if _points_to_previous_stage(cfg):
        cfg.lora_model_dir = cfg.output_dir
    if cfg.merge_method not in (None, "legacy"):
        raise PPCLError(
            f"merge_method: {cfg.merge_method} loses new tokens, and gives wrong logits for tied embeddings. "
            "Remove the key."
        )
    cfg.merge_method = "legacy"
    adapter_path = cfg.tokenizer_config = cfg.lora_model_dir or cfg.output_dir
    merged_directory, fingerprint = get_merged_directory(cfg), _fingerprint_adapter(adapter_path)
    fingerprint.check_overwrite(merged_directory)
    if manifest := _find_adapter_manifest(cfg, adapter_path):
        pin_base_revision(cfg, manifest)
    fingerprint.save(merged_directory)


def finish_merge(cfg: DictDefault, adapter_path: str, output_path: str) -> None:
    """Copy the adapter's metadata to the merged model, and mark that model as finished."""
    if training_hashes := TrainingHashes.load(adapter_path):
        training_hashes.save(Path(output_path))
    if manifest := _find_adapter_manifest(cfg, adapter_path):
        manifest = manifest._replace(base_model=None)
        manifest.save(output_path)
        write_model_card(Path(output_path), manifest, cfg.base_model, read_card_scores(Path(adapter_path)))
        tokenizer = AutoTokenizer.from_pretrained(output_path, trust_remote_code=bool(cfg.trust_remote_code))
        create_generation_config(Codec(manifest.format, tokenizer), cfg.sequence_len).save_pretrained(output_path)
    _fingerprint_adapter(adapter_path, finished=True).save(Path(output_path))


def _find_adapter_manifest(cfg: DictDefault, adapter_path: str) -> ModelManifest | None:
    with trust_strategy(get_format_class(cfg)):
        return find_manifest(adapter_path, bool(cfg.trust_remote_code))


def _fingerprint_adapter(adapter_path: str, finished: bool = False) -> TrainingFingerprint:
    weights_path = Path(adapter_path, _ADAPTER_FILE_NAME)
    if not weights_path.is_file():
        raise PPCLError(
            f"{adapter_path}: {_ADAPTER_FILE_NAME} is missing. Finish training, or set `lora_model_dir` to an adapter."
        )
    with weights_path.open("rb") as file:
        return TrainingFingerprint({"adapter": hashlib.file_digest(file, "sha256").hexdigest()[:HASH_LENGTH]}, finished)


def _points_to_previous_stage(cfg: DictDefault) -> bool:
    """In a second stage's recipe, `lora_model_dir` is the initial adapter, and `output_dir` has the one to merge."""
    recipe_adapter_path = read_recipe(Path(cfg.axolotl_config_path)).get("lora_model_dir")
    if not recipe_adapter_path or recipe_adapter_path != cfg.lora_model_dir or not cfg.output_dir:
        return False
    output_directory = Path(cfg.output_dir).resolve()
    is_inside_output = Path(recipe_adapter_path).resolve().is_relative_to(output_directory)
    return (output_directory / _ADAPTER_FILE_NAME).exists() and not is_inside_output
