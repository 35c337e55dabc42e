"""Reading and validating a raw recipe: Axolotl's YAML config, before Axolotl has validated it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from axolotl_ppcl.data.reader_options import READER_OPTION_NAMES, ReaderOptions
from axolotl_ppcl.prompt_strategies import ModelFormat, import_format_class, tagger
from axolotl_ppcl.utils.errors import PPCLError, add_error_location
from axolotl_ppcl.utils.parsing import load_yaml
from axolotl_ppcl.utils.text_files import read_text

from .ppcl import PPCLConfig

type Recipe = Mapping[str, Any]

_PACKAGE = __name__.partition(".")[0]
DATASET_SECTIONS = ("datasets", "test_datasets")
_DATASET_KEYS = ("path", "split", "type", *READER_OPTION_NAMES)
# `ds_type` is common in Axolotl recipes and harmless. Axolotl's validation adds `message_property_mappings`.
_IGNORED_DATASET_KEYS = ("ds_type", "message_property_mappings")
_INCOMPATIBLE_KEYS_BY_REASON = {
    "PPCL packs each batch itself, with each twin in the batch of its source": (
        "sample_packing",
        "eval_sample_packing",
        "batch_flattening",
        "balance_labels",
    ),
    "PPCL reads and pairs all of its data before training": (
        "pretraining_dataset",
        "streaming",
        "skip_prepare_dataset",
    ),
    "it replaces the trainer": (
        "rl",
        "reward_model",
        "process_reward_model",
        "trainer_cls",
        "kd_trainer",
        "diffusion",
        "diffusion_lm",
        "use_ray",
    ),
    "it replaces the loss": (
        "use_dft",
        "use_eaft",
        "orpo_alpha",
        "cut_cross_entropy",
        "chunked_cross_entropy",
        "liger_cross_entropy",
        "liger_fused_linear_cross_entropy",
    ),
    "it requires Axolotl's default columns": (
        "remove_unused_columns",
        "do_causal_lm_eval",
        "do_bench_eval",
        "eval_table_size",
        "fix_untrained_tokens",
        "generate_samples",
    ),
    "the loss is computed on the response only": ("train_on_inputs",),
    "a compiled model may skip the hook that selects the response positions": ("torch_compile",),
}
_STRING_KEYS = ("base_model", "lora_model_dir", "output_dir", "resume_from_checkpoint", "metric_for_best_model")
_CAUSAL_ONLY_KEYS = (
    "adapter",
    "lora_model_dir",
    "load_in_4bit",
    "load_in_8bit",
    "chat_template",
    "trust_remote_code",
    "reinit_weights",
)
_PARALLEL_SIZE_KEYS = ("context_parallel_size", "sequence_parallel_degree", "tensor_parallel_size")


def read_recipe(path: Path) -> dict[str, Any]:
    """Parse the YAML file at `path`, without validating its keys."""
    recipe = load_yaml(read_text(path), path)
    if not isinstance(recipe, dict):
        raise PPCLError(f"{path}: a recipe must be a YAML mapping. Write `key: value` lines, as in example_configs.")
    return recipe


def uses_ppcl(recipe: Recipe) -> bool:
    """Whether the recipe has a `ppcl:` block or a PPCL strategy. The plugin ignores every other recipe."""
    if "ppcl" in recipe:
        return True
    dataset_types = [str(entry.get("type")) for _, entry in iterate_dataset_entries(recipe)]
    if any(name.startswith(_PACKAGE) for name in dataset_types):
        return True
    # A custom strategy is imported only if the recipe lists the plugin.
    lists_plugin = any(str(name).startswith(_PACKAGE) for name in recipe.get("plugins") or ())
    return lists_plugin and any(map(_is_strategy, dataset_types))


def check_recipe(recipe: Recipe) -> PPCLConfig:
    """Validate the recipe and return its `ppcl:` block. A recipe without the block has no perturbations."""
    _check_types(recipe)
    _check_misplaced_keys(recipe)
    _check_incompatible_keys(recipe)
    config = PPCLConfig.parse_block(recipe.get("ppcl", {"perturbations": []}), "ppcl")
    # Last, because it imports a custom strategy.
    if issubclass(get_format_class(recipe), tagger.Format):
        _check_tagger_keys(recipe, config)
    return config


def get_format_class(recipe: Recipe) -> type[ModelFormat]:
    """Validate the recipe's data set entries, and return the prompt format that their `type` names."""
    if not recipe.get("datasets"):
        raise PPCLError("datasets: the list is missing or empty. Add an entry with a `path` and a `type`.")
    format_classes = []
    for location, entry in iterate_dataset_entries(recipe):
        if not entry.get("path"):
            raise PPCLError(f"{location}: `path` is missing. Write each entry as {{path: ..., type: ...}}.")
        with add_error_location(f"{location}.type"):
            format_classes.append(import_format_class(str(entry.get("type"))))
            if format_classes[-1] is not format_classes[0]:
                raise PPCLError("a model has one prompt format. Give every data set the same `type`.")
        for key, value in entry.items():
            if value and key not in _DATASET_KEYS + _IGNORED_DATASET_KEYS:
                raise PPCLError(f"{location}.{key}: PPCL reads only {', '.join(_DATASET_KEYS)}. Remove the key.")
        with add_error_location(location):
            ReaderOptions.parse_block(get_reader_options(entry))
    return format_classes[0]


def get_reader_options(entry: Recipe) -> dict[str, Any]:
    """Return the fields of `ReaderOptions` that a data set entry sets, as keyword arguments for `read_examples`."""
    return {key: entry[key] for key in READER_OPTION_NAMES if entry.get(key) is not None}


def iterate_dataset_entries(recipe: Recipe) -> Iterator[tuple[str, Recipe]]:
    """Yield each entry with its location, such as `datasets[0]`. A malformed entry is yielded as an empty mapping."""
    for section in DATASET_SECTIONS:
        entries = recipe.get(section) or []
        for index, entry in enumerate(entries if isinstance(entries, list) else [None]):
            yield f"{section}[{index}]", entry if isinstance(entry, Mapping) else {}


def _check_types(recipe: Recipe) -> None:
    """Check the keys that PPCL reads before Axolotl has validated them."""
    plugins = recipe.get("plugins") or []
    if not isinstance(plugins, list):
        raise PPCLError(f"plugins: {plugins!r:.80} is not a list. Write `plugins: [{_PACKAGE}.PPCLPlugin]`.")
    values = {key: recipe.get(key) for key in _STRING_KEYS}
    values |= {f"plugins[{index}]": name or False for index, name in enumerate(plugins)}
    for location, entry in iterate_dataset_entries(recipe):
        values |= {f"{location}.{key}": entry.get(key) for key in ("path", "split")}
    for key, value in values.items():
        if not isinstance(value, str | None) or "\0" in str(value):
            raise PPCLError(f"{key}: expected text, got {value!r:.80}. Write a name or a path, in quotes.")
    if non_string_keys := [key for key in recipe if not isinstance(key, str)]:
        raise PPCLError(f"{non_string_keys[0]!r}: a recipe's keys must be strings. Remove this key.")


def _check_misplaced_keys(recipe: Recipe) -> None:
    for key in recipe:
        if key in PPCLConfig.model_fields or (key != "ppcl" and key.lower() == "ppcl"):
            raise PPCLError(f"{key}: Axolotl would ignore this key. Indent PPCL's settings under `ppcl:`.")


def _check_incompatible_keys(recipe: Recipe) -> None:
    for reason, keys in _INCOMPATIBLE_KEYS_BY_REASON.items():
        for key in keys:
            if recipe.get(key):
                raise PPCLError(f"{key}: this is incompatible with PPCL, because {reason}. Remove the key.")
    for key in _PARALLEL_SIZE_KEYS:
        if recipe.get(key) not in (None, 1):
            raise PPCLError(f"{key}: PPCL needs unsharded sequences and logits on each rank. Remove the key.")
    if recipe.get("reinit_weights") and recipe.get("adapter"):
        raise PPCLError("reinit_weights: an `adapter` is saved without its base weights. Remove one of the two keys.")
    for name in recipe.get("plugins") or ():
        # This plugin is active unless its key is false.
        if "cut_cross_entropy" in name and recipe.get("cut_cross_entropy") is not False:
            raise PPCLError(f"plugins: {name} is incompatible with PPCL, because it replaces the loss. Remove it.")


def _check_tagger_keys(recipe: Recipe, config: PPCLConfig) -> None:
    keys = [*filter(recipe.get, _CAUSAL_ONLY_KEYS), *(["ppcl.label_tokens"] if config.label_tokens else [])]
    if keys:
        raise PPCLError(f"{keys[0]}: this applies to causal models only, and not to the tagger. Remove the key.")


def _is_strategy(name: str) -> bool:
    try:
        import_format_class(name)
    except PPCLError:
        return False
    return True
