import json
import subprocess
import sys

import pytest

from axolotl_ppcl import PPCLError
from axolotl_ppcl.utils.atomic import write_json_lines, write_text
from axolotl_ppcl.utils.locks import lock_log_file
from axolotl_ppcl.workflows.study import Study
from tests.support.training import write_recipe


def create_stage(recipe):
    return Study(write_recipe(recipe)).ppcl


def test_checkpoints_with_other_settings_are_rejected_and_kept(recipe):
    stage = create_stage(recipe)
    stage.compute_fingerprint().save(stage.directory)
    state_path = stage.directory / "checkpoint-1/trainer_state.json"
    write_text(state_path, json.dumps({"global_step": 1, "max_steps": 2}))
    with pytest.raises(PPCLError, match=r"checkpoints were made with other settings or data \(learning_rate\)"):
        Study(write_recipe(recipe | {"learning_rate": 0.1})).run()
    assert state_path.exists()


def test_checkpoints_without_fingerprint_are_rejected(recipe):
    stage = create_stage(recipe)
    (stage.directory / "checkpoint-1").mkdir(parents=True)
    with pytest.raises(PPCLError, match="PPCL did not write these checkpoints"):
        stage.run()


def test_successful_exit_without_model_is_an_error(recipe, monkeypatch):
    monkeypatch.setattr("axolotl_ppcl.workflows.stage.launch_training", lambda *_: True)
    with pytest.raises(PPCLError, match="training did not finish"):
        create_stage(recipe).run()


def test_fingerprint_depends_on_content_of_pairs_file(recipe, tmp_path):
    def compute_fingerprint(text):
        write_json_lines(pairs_path := tmp_path / "log.jsonl", [{"id": 6, "text": text}])
        return create_stage(recipe | {"ppcl": {"perturbations": [{"pairs": str(pairs_path)}]}}).compute_fingerprint()

    assert compute_fingerprint("know more") == compute_fingerprint("know more") != compute_fingerprint("no moor")


def test_log_lock_waits_for_orphaned_training_process(tmp_path):
    log_path, script = tmp_path / "train.log", "import time; time.sleep(0.3); print('done')"
    with lock_log_file(log_path) as log_file:
        orphan = subprocess.Popen([sys.executable, "-c", script], stdout=log_file)
    with orphan, lock_log_file(log_path):
        assert log_path.read_text() == "done\n"
