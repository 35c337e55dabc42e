"""Reading a study's recipe, and deriving the recipes of its stages."""

from pathlib import Path
from typing import Any, NamedTuple

from axolotl_ppcl.config.ppcl import PPCLConfig
from axolotl_ppcl.config.recipe import Recipe, check_recipe, read_recipe
from axolotl_ppcl.config.run import RunConfig
from axolotl_ppcl.train.validation import CLEAN_METRICS
from axolotl_ppcl.utils.errors import PPCLError, add_error_location

# Keys that would apply to every stage, although each stage needs a different value.
UNSUPPORTED_KEYS = ("resume_from_checkpoint", "hub_model_id")
# Keys that `ppcl_run.stage1` cannot override.
_SHARED_KEYS = ("datasets", "test_datasets", "val_set_size", "seed", "adapter", "base_model", "ppcl")
# Keys of `ppcl:` that apply to the baseline, but not to stage 1.
_LOSS_WEIGHT_KEYS = ("intent_weight", "group_dro")


class StudyConfig(NamedTuple):
    # The Axolotl recipe, without `output_dir` and `ppcl_run`.
    recipe: dict[str, Any]
    ppcl_config: PPCLConfig
    run_config: RunConfig
    # `ppcl_run.test`, as a data set entry.
    test_dataset: dict[str, Any] | None
    output_directory: Path


def read_study_config(recipe_path: Path, data: str | None = None, output_directory: Path | None = None) -> StudyConfig:
    """Read and validate a recipe. The arguments are those of `Study`."""
    recipe = read_recipe(recipe_path)
    with add_error_location(recipe_path):
        ppcl_config = check_recipe(recipe)
        run_config = RunConfig.parse_block(recipe.pop("ppcl_run", None), "ppcl_run")
        if not ppcl_config.perturbations:
            raise PPCLError("ppcl.perturbations: the list is empty, so there is nothing to compare. Add a kind.")
        _check_keys(recipe, ["base_model"] if output_directory else ["base_model", "output_dir"])
        if run_config.stage1:
            _check_stage1_overrides(recipe, run_config.stage1)
    test_dataset = run_config.test.model_dump() if run_config.test else None
    if data is not None:
        original_path = recipe["datasets"][0]["path"]
        for dataset in [*recipe["datasets"], *(recipe.get("test_datasets") or ()), test_dataset]:
            if dataset and dataset["path"] == original_path:
                dataset["path"] = data
    output_dir = recipe.pop("output_dir", None)
    return StudyConfig(recipe, ppcl_config, run_config, test_dataset, output_directory or Path(output_dir))


def build_supervised_recipe(recipe: dict[str, Any]) -> dict[str, Any]:
    """Return `recipe` without twins, and without the settings and the best-model metric that require them."""
    kept_keys = ("label_tokens", *_LOSS_WEIGHT_KEYS)
    ppcl_block = {key: value for key, value in (recipe["ppcl"] or {}).items() if key in kept_keys}
    supervised: dict[str, Any] = recipe | {"ppcl": {"perturbations": [], **ppcl_block}}
    if (recipe.get("metric_for_best_model") or "loss").removeprefix("eval_") not in CLEAN_METRICS:
        supervised |= {"metric_for_best_model": "exact_match", "greater_is_better": True}
    return supervised


def build_stage1_recipe(recipe: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Return the recipe of the supervised first stage. `overrides` is `ppcl_run.stage1`."""
    # The top-level `max_steps` applies to the second stage, and would override stage 1's `num_epochs`.
    stage1 = {key: value for key, value in build_supervised_recipe(recipe).items() if key != "max_steps"}
    stage1["ppcl"] = {key: value for key, value in stage1["ppcl"].items() if key not in _LOSS_WEIGHT_KEYS}
    return stage1 | overrides


def _check_keys(recipe: Recipe, required_keys: list[str]) -> None:
    for key in required_keys:
        if not recipe.get(key):
            raise PPCLError(f"{key}: this key is required. Add it.")
    for key in UNSUPPORTED_KEYS:
        if recipe.get(key):
            raise PPCLError(f"{key}: the same value would apply to every stage of `ppcl run`. Remove the key.")


def _check_stage1_overrides(recipe: dict[str, Any], overrides: dict[str, Any]) -> None:
    for key in _SHARED_KEYS:
        if key in overrides:
            raise PPCLError(f"ppcl_run.stage1.{key}: all stages share this key. Set it at the top level.")
    with add_error_location("ppcl_run.stage1"):
        check_recipe(recipe | overrides)
