"""The Axolotl recipe of `ppcl train`, and its rendering as commented YAML."""

from pathlib import Path
from typing import Any

import yaml

from axolotl_ppcl.workflows.statistics import DataStatistics

from . import settings

TAGGER_STRATEGY = "axolotl_ppcl.prompt_strategies.tagger"

_HEADER = "# Train with:  accelerate launch -m axolotl.cli.train THIS_FILE\n"
# The comment above each of these keys.
_COMMENTS = {
    "base_model": "An encoder, or an earlier tagger to continue from.",
    "ppcl": "Each row is also trained as a perturbed twin, whose prediction must agree with the row's.",
    "output_dir": "Training replaces the model here, and its calibration. `ppcl audit` fits a new one.",
    "val_set_size": "This many rows are held out, for calibration.",
    "max_steps": "Chosen for the size of the data.",
    "lr_groups": "The classification head trains at a higher rate than the encoder.",
    "save_strategy": "No checkpoints, and no validation during training.",
}


def build_recipe(
    statistics: DataStatistics,
    datasets: list[dict[str, Any]],
    base_model: str,
    model_directory: Path,
    *,
    corrections_path: str | None,
    out_of_scope: str | None,
    val_set_size: int,
    seed: int,
) -> dict[str, Any]:
    """Return the recipe of the final model. Each of `datasets` has a `path` and reader options."""
    return {
        "base_model": base_model,
        "plugins": ["axolotl_ppcl.PPCLPlugin"],
        "datasets": [dataset | {"type": TAGGER_STRATEGY} for dataset in datasets],
        "ppcl": settings.choose_ppcl_settings(statistics, corrections_path)
        | ({"out_of_scope": out_of_scope} if out_of_scope else {}),
        "output_dir": str(model_directory),
        **({"val_set_size": val_set_size} if val_set_size else {}),
        "max_steps": settings.choose_step_count(statistics, statistics.row_count - val_set_size),
        "micro_batch_size": settings.choose_batch_size(statistics),
        "gradient_accumulation_steps": 1,
        "sequence_len": settings.choose_sequence_length(statistics),
        **settings.choose_optimizer_settings(statistics),
        "save_strategy": "no",
        "eval_strategy": "no",
        "dataloader_num_workers": 0,
        "seed": seed,
    }


def render_recipe(recipe: dict[str, Any]) -> str:
    """Return `recipe` as YAML with comments."""
    entries = (
        (f"\n# {_COMMENTS[key]}\n" if key in _COMMENTS else "")
        + yaml.safe_dump({key: value}, sort_keys=False, allow_unicode=True)
        for key, value in recipe.items()
    )
    return "".join([_HEADER, *entries])
