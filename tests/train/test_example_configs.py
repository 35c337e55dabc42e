from pathlib import Path

import pytest
import yaml
from axolotl.utils.schemas.config import AxolotlInputConfig

from axolotl_ppcl.config.recipe import check_recipe
from axolotl_ppcl.config.run import RunConfig
from tests.support import tiny
from tests.support.training import ORONYMS, TAGGER, run_training

EXAMPLE_CONFIG_PATHS = sorted((Path(__file__).parents[2] / "example_configs").glob("*.yml"))


@pytest.mark.parametrize("path", EXAMPLE_CONFIG_PATHS, ids=lambda path: path.name)
def test_example_config_is_valid_and_trains_tiny_model(path, data_path, bert_directory, tmp_path):
    recipe = yaml.safe_load(path.read_text())
    check_recipe(recipe)
    stage1 = RunConfig.parse_block(recipe.get("ppcl_run"), "ppcl_run").stage1 or {}
    assert {*recipe, *stage1} <= {*AxolotlInputConfig.model_fields, "ppcl", "ppcl_run"}
    AxolotlInputConfig(**recipe)
    # The distributed tests run DeepSpeed.
    assert (path.parents[1] / recipe.pop("deepspeed", path)).is_file()

    recipe["datasets"][0]["path"] = str(data_path)
    recipe["ppcl"]["perturbations"] = ORONYMS
    if recipe["datasets"][0]["type"] == TAGGER:
        base_directory = bert_directory
    else:
        base_directory = tiny.save_model(tmp_path / "base", "gpt2" if "gpt2" in recipe["base_model"] else "llama")
    recipe |= {
        "base_model": str(base_directory),
        "output_dir": str(tmp_path / "out"),
        "max_steps": 1,
        "logging_steps": 1,
    }
    if "chat_template" in recipe:
        recipe["chat_template"] = "chatml"
    assert next(entry["js"] for entry in run_training(recipe) if "loss" in entry) > 0
