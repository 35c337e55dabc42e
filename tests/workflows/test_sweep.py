"""`ppcl sweep`."""

import json
import re

import pytest
import yaml

from axolotl_ppcl import PPCLError
from axolotl_ppcl.workflows.study import Study
from axolotl_ppcl.workflows.sweep import Sweep
from tests.support.cli import run_cli
from tests.support.files import write_split_data
from tests.support.training import ECHO, read_log_history, write_recipe


def create_sweep(recipe, **run_block):
    return Sweep(Study(write_recipe(recipe | {"ppcl_run": run_block})))


def test_trials_share_stage1_train_once_and_are_ranked_on_dev_split(recipe, tmp_path, launched_stages, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    trials = {"brief": {"perturbations": [], "max_steps": 1}, "long": {"lambda_js": 3, "max_steps": 100}}
    run_block = {"stage1": {"max_steps": 2}, "trials": trials}
    recipe = write_split_data(recipe, tmp_path, "train", "dev", "test")
    recipe_path = write_recipe(recipe | {"ppcl_run": run_block})
    assert re.search(r"\nlong .*\nbrief .*8 dev rows", run_cli("sweep", recipe_path).stdout, re.DOTALL)
    directory = tmp_path / "out/sweep"
    report_path = directory / "long/report/report.json"
    report_mtime = report_path.stat().st_mtime_ns
    run_cli("sweep", recipe_path)
    assert launched_stages == ["stage1", "brief", "long"]
    assert report_path.stat().st_mtime_ns == report_mtime

    best, worst = json.loads((directory / "sweep.json").read_text())["trials"]
    assert best["changes"] == trials["long"] and best["mean_exact_match"] > worst["mean_exact_match"] + 0.5
    assert json.loads(report_path.read_text())["data"]["split"] == "dev"
    assert yaml.safe_load((directory / "long/recipe.yml").read_text())["ppcl"]["lambda_js"] == 3
    assert "js" in read_log_history(directory / "long")[0]
    assert "js" not in read_log_history(directory / "brief")[0]

    # Other test perturbations invalidate the reports, but not the models.
    recipe_path = write_recipe(recipe | {"ppcl_run": run_block | {"perturbations": ["glyph"]}})
    assert "glyph" in run_cli("sweep", recipe_path).stdout
    assert len(launched_stages) == 3


def test_default_grid_varies_lambda_js(recipe):
    assert [stage.recipe["ppcl"]["lambda_js"] for stage in create_sweep(recipe).stages.values()] == [0, 1, 3, 6]


def test_grid_overrides_ppcl_keys_axolotl_keys_and_strategy(recipe):
    strategy = ECHO.replace("echo", "simple_tag")
    stages = create_sweep(recipe, sweep={"lambda_js": [2], "weight_decay": [0, 0.1], "type": [ECHO, strategy]}).stages
    assert len({stage.directory for stage in stages.values()}) == 4
    trial_recipe = stages[f"lambda_js=2,type={strategy},weight_decay=0.1"].recipe
    assert (trial_recipe["ppcl"], trial_recipe["weight_decay"]) == (recipe["ppcl"] | {"lambda_js": 2}, 0.1)
    assert trial_recipe["datasets"][0]["type"] == strategy


def test_trial_accepts_alias_of_axolotl_key(recipe):
    assert list(create_sweep(recipe, trials={"alias": {"overrides_of_model_config": {}}}).stages) == ["alias"]


def test_intent_weight_applies_to_supervised_models_but_not_stage1(recipe):
    recipe["ppcl"]["intent_weight"] = 4
    sweep = create_sweep(recipe, stage1={}, trials={"supervised": {"perturbations": []}})
    stages = sweep.study.stage1, sweep.study.baseline, sweep.stages["supervised"]
    assert [stage.recipe["ppcl"].get("intent_weight") for stage in stages] == [None, 4, 4]


@pytest.mark.parametrize(
    ("run_block", "message"),
    [
        ({"sweep": {"lamda_js": [1]}}, "a key `lamda_js`"),
        ({"sweep": {"lambda_js": [1, -1]}}, "trial lambda_js=-1: ppcl.lambda_js"),
        ({"sweep": {"lambda_js": 1}}, "ppcl_run.sweep.lambda_js"),
        ({"sweep": {"perturbations": [["typo"]]}}, "under `trials`"),
        ({"sweep": {"seed": [1, 2]}}, "all trials share `seed`"),
        ({"sweep": {"base_model": ["other"]}, "stage1": {}}, "`base_model` must equal its value in stage 1"),
        ({"trials": {"..": {}}}, "ppcl_run.trials"),
    ],
)
def test_invalid_trial_is_rejected_before_training(recipe, run_block, message):
    with pytest.raises(PPCLError, match=re.escape(message)):
        create_sweep(recipe, **run_block)


def test_sweep_never_ranks_on_test_split(recipe, tmp_path):
    recipe = write_split_data(recipe, tmp_path, "train", "test")
    for test_datasets in [None, [recipe["datasets"][0] | {"split": "test"}]]:
        with pytest.raises(PPCLError, match="no dev rows"):
            create_sweep(recipe | {"test_datasets": test_datasets})


def test_dev_rows_in_one_trials_log_are_dropped(recipe, tmp_path):
    (log := tmp_path / "log.csv").write_text("clean,text\nno more stop,no moor stop\n")
    recipe = write_split_data(recipe, tmp_path, "train", "dev", "test")
    trials = {"plain": {}, "logged": {"perturbations": [{"noisy_channel": str(log)}]}}
    sweep = Sweep(Study(write_recipe(recipe | {"ppcl_run": {"trials": trials}})))
    assert [example.id for example in sweep.dev_examples] == ["d1", "d2", "d3", "d4", "d5", "d7", "d8"]
