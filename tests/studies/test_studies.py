"""The recipes in eval/studies/."""

import json
from pathlib import Path

import pytest
import yaml

from axolotl_ppcl.config.ppcl import PPCLConfig
from axolotl_ppcl.workflows.study import Study
from axolotl_ppcl.workflows.sweep import Sweep
from eval.pages.results import index_trials, load_results
from tests.support import tiny
from tests.support.files import write_split_data

STUDY_DIRECTORY = Path(__file__).parents[2] / "eval/studies"


@pytest.mark.parametrize("path", sorted(STUDY_DIRECTORY.glob("*.yml")), ids=lambda path: path.name)
def test_each_trial_applies_exactly_its_overrides(path, recipe, tmp_path, wordnet_directory, monkeypatch):
    data_path = write_split_data(recipe, tmp_path, "train", "dev", "test")["datasets"][0]["path"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PPCL_WORDNET", str(wordnet_directory))
    Path("outputs/searched").mkdir(parents=True)
    Path("outputs/searched/training_twins.jsonl").write_text('{"id": "2", "split": "train", "text": "stock"}\n')
    study_recipe = yaml.safe_load(path.read_text())
    trials = study_recipe.pop("ppcl_run")["trials"]
    output_directory = Path(study_recipe.pop("output_dir"))

    sweep = Sweep(Study(path, data_path))

    assert list(sweep.stages) == list(trials)
    assert [example.words for example in sweep.dev_examples] == [example.words for example in tiny.DEV_EXAMPLES]
    for name, overrides in trials.items():
        ppcl_overrides = {key: overrides.pop(key) for key in overrides.keys() & PPCLConfig.model_fields.keys()}
        dataset = study_recipe["datasets"][0] | {"path": data_path}
        dataset["type"] = overrides.pop("type", dataset["type"])
        ppcl_block = study_recipe["ppcl"] | ppcl_overrides
        if not ppcl_block["perturbations"]:
            ppcl_block.pop("lambda_js", None)
        actual_recipe = {key: value for key, value in sweep.stages[name].recipe.items() if value is not None}
        assert actual_recipe == study_recipe | overrides | {"datasets": [dataset], "ppcl": ppcl_block}, name
        assert sweep.stages[name].directory == output_directory / "sweep" / name
    assert len({json.dumps(stage.recipe, sort_keys=True) for stage in sweep.stages.values()}) == len(trials)


@pytest.mark.parametrize("name", ["ablation", "formats"])
def test_recorded_trials_match_study(name):
    trials = yaml.safe_load((STUDY_DIRECTORY / f"{name}.yml").read_text())["ppcl_run"]["trials"]
    recorded_trials = index_trials(load_results()[name])
    assert {trial_name: trial["changes"] for trial_name, trial in recorded_trials.items()} == trials
