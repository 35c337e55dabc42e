import json
import shutil
import signal
from pathlib import Path

import pytest
import torch
from transformers import TrainerCallback

from axolotl_ppcl import PPCLError, Predictor
from axolotl_ppcl.train.fingerprint import TrainingFingerprint
from axolotl_ppcl.utils.locks import lock_output_directory
from tests.support.training import LORA, load_flat_weights, run_training


def test_interrupted_rerun_keeps_finished_model(recipe, tmp_path, monkeypatch):
    def raise_interrupt(callback, args, state, control, **_):
        if state.global_step == 1:
            signal.raise_signal(signal.SIGINT)

    run_training(recipe)
    expected_weights = load_flat_weights(tmp_path / "out")
    monkeypatch.setattr(TrainerCallback, "on_step_begin", raise_interrupt)
    with pytest.raises((KeyboardInterrupt, SystemExit)):
        run_training(recipe)
    assert torch.equal(load_flat_weights(tmp_path / "out"), expected_weights)
    assert TrainingFingerprint.load(tmp_path / "out").finished


def test_full_model_loads_after_killed_lora_run(recipe, train_until_killed):
    train_until_killed(recipe | LORA, 1)
    run_training(recipe)
    assert Predictor(recipe["output_dir"]).predict("stop")[0]["intent"]


def test_output_directory_is_locked_only_during_training(recipe, tmp_path, monkeypatch):
    lock = lock_output_directory(tmp_path / "out")
    with pytest.raises(SystemExit, match="out: another training or `ppcl` command is writing to it"):
        run_training(recipe)
    lock.release()
    locked_steps = []

    def check_locked(callback, args, state, control, **_):
        with pytest.raises(PPCLError, match="another training"):
            lock_output_directory(tmp_path / "out")
        locked_steps.append(state.global_step)

    monkeypatch.setattr(TrainerCallback, "on_step_begin", check_locked)
    run_training(recipe)
    assert set(locked_steps) == {0, 1}
    lock_output_directory(tmp_path / "out").release()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("file_name", ["checkpoint-1/tokenizer_config.json", "trainer_state.json"])
def test_full_disk_is_reported_and_leaves_model_unfinished(recipe, tmp_path, file_name):
    (tmp_path / "out" / file_name).parent.mkdir(parents=True)
    (tmp_path / "out" / file_name).symlink_to("/dev/full")
    with pytest.raises(SystemExit, match="out: the disk is full"):
        run_training(recipe | {"save_strategy": "steps", "save_steps": 1})
    assert not TrainingFingerprint.load(tmp_path / "out").finished


def test_final_model_has_no_pickle(trained_model_directory):
    suffixes = {path.suffix for path in trained_model_directory.glob("[!.]*")}
    assert suffixes <= {".json", ".safetensors", ".md", ".log", ".jinja"}


def test_model_card_has_no_data_path(trained_model_directory, data_path):
    card = (trained_model_directory / "README.md").read_text()
    assert "axolotl_ppcl.prompt_strategies.echo" in card and data_path.name not in card


def test_model_code_requires_trust_remote_code(trained_model_directory, tmp_path, monkeypatch):
    model_directory = shutil.copytree(trained_model_directory, tmp_path / "model")
    (model_directory / "custom.py").write_text("raise SystemExit('custom.py was executed')")
    config_path = model_directory / "config.json"
    overrides = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}
    config_path.write_text(json.dumps(json.loads(config_path.read_text()) | overrides))
    monkeypatch.setattr("builtins.input", lambda prompt: "y")
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    with pytest.raises(PPCLError, match="custom code"):
        Predictor(model_directory)
    with pytest.raises(SystemExit, match="was executed"):
        Predictor(model_directory, trust_remote_code=True)
