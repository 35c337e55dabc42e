"""`ppcl run`."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from axolotl_ppcl import PPCLError
from axolotl_ppcl.data.training_hashes import TrainingHashes
from axolotl_ppcl.utils.atomic import write_text
from axolotl_ppcl.workflows.study import Study
from tests.support.files import write_split_data
from tests.support.training import create_recipe, read_log_history, write_recipe


class ResumedRun(NamedTuple):
    recipe: dict
    directory: Path
    process: subprocess.CompletedProcess


@pytest.fixture(scope="module")
def resumed_run(base_model_directory, data_path, tmp_path_factory, patch_launcher):
    """A `ppcl run` that was killed during the PPCL stage and run again. Only that stage uses the real launcher."""
    directory = tmp_path_factory.mktemp("study") / "out"
    recipe = create_recipe(base_model_directory, data_path, directory) | {"val_set_size": 2, "max_steps": 60}
    recipe["ppcl_run"] = {"stage1": {"max_steps": 5}}
    del recipe["save_strategy"]
    study = Study(write_recipe(recipe))
    with patch_launcher():
        study.stage1.run()
        study.baseline.run()

    command = [sys.executable, "-m", "axolotl_ppcl", "run", study.recipe_path]
    with subprocess.Popen(command, start_new_session=True) as killed_process:
        while not any(directory.glob("ppcl/checkpoint-*/trainer_state.json")):
            assert killed_process.poll() is None
            time.sleep(0.01)
        time.sleep(0.05)
        os.killpg(killed_process.pid, signal.SIGKILL)
    # Training must resume neither from an incomplete checkpoint nor from one of the final step.
    (directory / "ppcl/checkpoint-59").mkdir()
    write_text(directory / "ppcl/checkpoint-60/trainer_state.json", json.dumps({"global_step": 60, "max_steps": 60}))
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    return ResumedRun(recipe, directory, process)


def test_run_resumes_from_last_complete_checkpoint(resumed_run):
    _, directory, process = resumed_run
    assert f"Skipping {directory / 'stage1'}" in process.stderr
    assert re.search(r"resuming from \S+checkpoint-(12|24|36|48)\b", (directory / "ppcl/train.log").read_text())


def test_both_models_start_from_stage1(resumed_run):
    stage1, ppcl, baseline = (read_log_history(resumed_run.directory / name) for name in ("stage1", "ppcl", "baseline"))
    assert [history[-1]["step"] for history in (stage1, ppcl, baseline)] == [5, 60, 60]
    assert "js" in ppcl[0] and "js" not in baseline[0]
    assert ppcl[0]["ce_clean"] == pytest.approx(baseline[0]["ce_clean"], abs=1e-4)
    assert ppcl[0]["ce_clean"] < stage1[0]["ce_clean"] - 0.5


def test_standard_output_contains_only_table(resumed_run):
    _, directory, process = resumed_run
    assert process.stdout.startswith("Data") and "recovery" in process.stdout
    assert json.loads((directory / "report/report.json").read_text())["clean"]["model"]["rows"] == 2
    assert (directory / "report/report.html").exists()


def test_finished_stages_are_reused_only_with_same_inputs(resumed_run, data_path, tmp_path):
    recipe, directory, process = resumed_run
    weights_path = directory / "ppcl/model.safetensors"
    weights_mtime = weights_path.stat().st_mtime_ns
    assert Study(write_recipe(recipe)).run().format_table() == process.stdout.rstrip("\n")

    (edited_path := tmp_path / "edited.jsonl").write_text(data_path.read_text().replace("monday", "sunday"))
    with pytest.raises(PPCLError, match="stage1: this finished model was made with other settings or data"):
        Study(write_recipe(recipe), data=str(edited_path)).run()
    with pytest.raises(PPCLError, match="ppcl: this finished model"):
        Study(write_recipe(recipe | {"ppcl": recipe["ppcl"] | {"lambda_js": 2}})).run()
    assert weights_path.stat().st_mtime_ns == weights_mtime


def test_baseline_trains_for_as_many_steps_as_ppcl_model(recipe, launched_stages):
    del recipe["max_steps"]
    recipe["ppcl"]["twins_per_row"] = 2
    overrides = {"num_epochs": 1, "micro_batch_size": 3, "val_set_size": 2, "ppcl_run": {"stage1": {}}}
    study = Study(write_recipe(recipe | overrides))
    study.run()
    assert launched_stages == ["stage1", "ppcl", "baseline"]
    assert [stage.read_step_count() for stage in (study.stage1, study.ppcl, study.baseline)] == [2, 4, 4]


def test_missing_test_pairs_are_rejected_before_training(recipe):
    with pytest.raises(PPCLError, match=r"absent\.jsonl: No such file"):
        Study(write_recipe(recipe | {"ppcl_run": {"perturbations": [{"pairs": "absent.jsonl"}]}}))


def test_report_has_untrained_kind_and_omits_corrected_rows(recipe, launched_stages, tmp_path):
    (log := tmp_path / "log.csv").write_text("clean,text\nstop everything,top everything\nrain in rome,rain in roam\n")
    recipe = write_split_data(recipe, tmp_path, "train", "test")
    study = Study(write_recipe(recipe | {"ppcl": {"perturbations": [{"noisy_channel": str(log)}]}}))
    report = study.run()
    assert report.trained_on == {
        "noisy_channel": {"model": "yes", "baseline": "no"},
        "filler": {"model": "no", "baseline": "no"},
    }
    assert len(report.examples["filler"]) == len(study.test) - 1
    assert len(TrainingHashes.load(study.ppcl.directory).corrected) == 2
