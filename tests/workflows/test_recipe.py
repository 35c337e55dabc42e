import re

import pytest
import yaml

from axolotl_ppcl import PPCLError
from axolotl_ppcl.workflows.recipe import read_study_config
from tests.support.training import write_recipe


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"ppcl": {"perturbations": []}}, "nothing to compare"),
        ({"base_model": None}, "base_model: this key is required"),
        ({"hub_model_id": "user/model"}, "hub_model_id: the same value would apply to every stage"),
        ({"ppcl_run": {"stage_1": {}}}, "ppcl_run.stage_1: there is no such key"),
        ({"ppcl_run": {"stage1": {"seed": 1}}}, "ppcl_run.stage1.seed"),
        ({"plugins": [1]}, "plugins[0]: expected text, got 1"),
        ({"plugins": "axolotl_ppcl.PPCLPlugin"}, "plugins: 'axolotl_ppcl.PPCLPlugin' is not a list"),
        ({"ppcl_run": {"stage1": {"sample_packing": True}}}, "ppcl_run.stage1: sample_packing"),
        ({"sample_packing": True}, "out.yml: sample_packing"),
    ],
)
def test_invalid_recipe_is_rejected(recipe, overrides, message):
    with pytest.raises(PPCLError, match=re.escape(message)):
        read_study_config(write_recipe(recipe | overrides))


def test_numeric_output_dir_is_rejected(recipe, tmp_path):
    (tmp_path / "recipe.yml").write_text(yaml.safe_dump(recipe | {"output_dir": 2027}))
    with pytest.raises(PPCLError, match="output_dir: expected text, got 2027"):
        read_study_config(tmp_path / "recipe.yml")


def test_yaml_error_has_line_number(tmp_path):
    (tmp_path / "invalid.yml").write_text("base_model: a\n  ppcl: [\n")
    with pytest.raises(PPCLError, match=r"invalid\.yml:2: "):
        read_study_config(tmp_path / "invalid.yml")


def test_data_replaces_every_use_of_first_path(recipe, tmp_path):
    [dataset] = recipe["datasets"]
    recipe["datasets"].append(dataset | {"path": "other.csv"})
    recipe |= {"test_datasets": [dataset | {"split": "dev"}], "ppcl_run": {"test": {"path": dataset["path"]}}}
    config = read_study_config(write_recipe(recipe), "new.csv", tmp_path / "new")
    datasets = [*config.recipe["datasets"], *config.recipe["test_datasets"], config.test_dataset]
    assert [entry["path"] for entry in datasets] == ["new.csv", "other.csv", "new.csv", "new.csv"]
    assert config.output_directory == tmp_path / "new"
