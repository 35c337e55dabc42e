"""Resolving a run's prompt format: built from its data, or inherited from the model that it continues."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from axolotl_ppcl.config.recipe import get_format_class
from axolotl_ppcl.data import Example, Labels
from axolotl_ppcl.data.words import split_words
from axolotl_ppcl.inference.manifest import MANIFEST_FILE_NAME, ModelManifest, find_manifest
from axolotl_ppcl.modeling.hub import HubUnavailableError, find_cached_commit
from axolotl_ppcl.modeling.loading import wrap_model_loading
from axolotl_ppcl.prompt_strategies import ModelFormat, PromptFormat, tagger
from axolotl_ppcl.prompt_strategies.chat import ChatFrame
from axolotl_ppcl.prompt_strategies.text_form import TextForm
from axolotl_ppcl.prompt_strategies.trust import trust_strategy
from axolotl_ppcl.utils.errors import PPCLError, add_error_location

if TYPE_CHECKING:
    from axolotl.utils.dict import DictDefault
    from transformers import PreTrainedTokenizerBase

# Axolotl shows messages only from loggers in its namespace.
LOG = logging.getLogger("axolotl.ppcl")

# The keys that can name a previous stage, in order of precedence.
_PREVIOUS_STAGE_KEYS = ("resume_from_checkpoint", "lora_model_dir", "base_model")


def resolve_prompt_format(
    cfg: "DictDefault",
    label_tokens: bool | None,
    examples: Sequence[Example],
    tokenizer: "PreTrainedTokenizerBase",
    train: Sequence[Example] = (),
) -> ModelFormat:
    """Return the previous stage's format, which must be compatible with the recipe and the data, or else a new one.

    Args:
        cfg: Axolotl's config. `pin_base_revision` may change it.
        label_tokens: As in `PPCLConfig`.
        examples: The training and validation examples, whose labels the format must have.
        tokenizer: The source of a new format's chat template.
        train: The examples that determine a new format's `TextForm`. Defaults to `examples`.
    """
    format_class, labels = get_format_class(cfg), Labels.from_examples(examples)
    for key in filter(cfg.get, _PREVIOUS_STAGE_KEYS):
        model = cfg[key]
        with add_error_location(key), wrap_model_loading(model), trust_strategy(format_class):
            manifest = _find_previous_manifest(cfg, model, key == "base_model", tokenizer)
        if manifest is None:
            continue
        if key == "base_model" and isinstance(manifest.format, tagger.Format) and format_class is type(manifest.format):
            # A tagger's classifier is rebuilt for the data's labels.
            return replace(manifest.format, labels=labels)
        if mismatch := _describe_mismatch(cfg, manifest.format, format_class, label_tokens, labels):
            raise PPCLError(f"{key}: {model} {mismatch}. Match its settings, or start from a base model.")
        pin_base_revision(cfg, manifest)
        return manifest.format

    text_form = TextForm.from_examples(train or examples)
    if not issubclass(format_class, PromptFormat):
        return format_class(labels, text_form=text_form)
    if label_tokens is None:
        label_tokens = format_class.label_tokens_by_default
    if label_tokens and cfg.lora_model_dir:
        raise PPCLError(
            f"lora_model_dir: {cfg.lora_model_dir} has no label tokens, and a loaded adapter cannot learn new ones. "
            "Merge it into `base_model`, or set `ppcl.label_tokens: false`."
        )
    chat_frame = ChatFrame.from_tokenizer(tokenizer, cfg.chat_template_kwargs) if cfg.chat_template else None
    sentinel_count = max(len(text_form.normalize(example.text, split_words).words) for example in examples)
    return format_class(labels, label_tokens, sentinel_count, chat_frame, text_form=text_form)


def pin_base_revision(cfg: "DictDefault", manifest: ModelManifest) -> None:
    """Set `revision_of_model` to the commit that the adapter of `manifest` was trained on, unless it is set."""
    if cfg.revision_of_model or not manifest.base_model or manifest.base_model.name != cfg.base_model:
        return
    # Axolotl would also request that commit from the config's and the tokenizer's repositories.
    sources = (cfg.base_model_config, cfg.tokenizer_config)
    if all(source in (None, cfg.base_model) or Path(source).is_dir() for source in sources):
        cfg.revision_of_model = manifest.base_model.revision


def _find_previous_manifest(
    cfg: "DictDefault", model: str, is_base_model: bool, tokenizer: "PreTrainedTokenizerBase"
) -> ModelManifest | None:
    revision = cfg.revision_of_model if is_base_model else None
    try:
        return find_manifest(model, bool(cfg.trust_remote_code), revision)
    except HubUnavailableError:
        # A base model that another program cached must work offline, unless its tokens show that PPCL trained it.
        has_label_tokens = any(token.startswith("‹intent:") for token in tokenizer.get_added_vocab())
        if not is_base_model or has_label_tokens or not find_cached_commit(model, revision):
            raise
    LOG.warning(
        f"PPCL: the Hub is unavailable and the cached {model} has no {MANIFEST_FILE_NAME}, so it starts a new format."
    )
    return None


def _describe_mismatch(
    cfg: "DictDefault",
    previous_format: ModelFormat,
    format_class: type[ModelFormat],
    label_tokens: bool | None,
    labels: Labels,
) -> str | None:
    if type(previous_format) is not format_class:
        return f"was trained with `type: {previous_format.name}`"
    for label_type in ("intents", "slots", "domains"):
        if new_labels := set(getattr(labels, label_type)) - set(getattr(previous_format.labels, label_type)):
            return f"lacks {len(new_labels)} of this data's {label_type}, such as {min(new_labels)!r}"
    if not isinstance(previous_format, PromptFormat):
        return None
    if label_tokens not in (None, previous_format.label_tokens):
        return f"was trained with `ppcl.label_tokens: {str(previous_format.label_tokens).lower()}`"
    chat_frame = previous_format.chat
    if cfg.chat_template and not chat_frame:
        return "was trained without a `chat_template`"
    if cfg.chat_template_kwargs and chat_frame and not chat_frame.has_template_kwargs(cfg.chat_template_kwargs):
        return f"was trained with `chat_template_kwargs: {chat_frame.template_kwargs}`"
    return None
