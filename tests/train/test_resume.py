import shutil

import pytest
import torch

from tests.support.training import LORA, load_flat_weights, run_training

AUTO_RESUME = {"save_strategy": "steps", "save_steps": 3, "auto_resume_from_checkpoints": True}


@pytest.mark.parametrize("adapter", [{}, LORA | {"lora_dropout": 0.1}], ids=["full", "lora"])
def test_resume_skips_incomplete_checkpoint_and_gives_same_weights(recipe, tmp_path, train_until_killed, adapter):
    recipe |= adapter | AUTO_RESUME | {"max_steps": 10, "micro_batch_size": 2, "lr_scheduler": "linear"}
    recipe["ppcl"] = {"perturbations": ["typo"], "fresh_twins": True}
    run_training(recipe | {"output_dir": str(tmp_path / "uninterrupted"), "save_strategy": "no", "save_steps": None})
    train_until_killed(recipe, 7)
    (tmp_path / "out/checkpoint-9").mkdir()
    (tmp_path / "out/checkpoint-9/trainer_state.json").write_text('{"global_st')
    with pytest.raises(SystemExit, match=r"checkpoints were made with other settings or data \(learning_rate\)"):
        run_training(recipe | {"learning_rate": 1.0})
    with pytest.raises(SystemExit, match="checkpoint-9 is incomplete"):
        run_training(recipe | {"resume_from_checkpoint": str(tmp_path / "out/checkpoint-9")})

    state_path = tmp_path / "out/checkpoint-6/trainer_state.json"
    modification_time = state_path.stat().st_mtime_ns
    run_training(recipe)
    assert state_path.stat().st_mtime_ns == modification_time
    assert torch.equal(load_flat_weights(tmp_path / "out"), load_flat_weights(tmp_path / "uninterrupted"))


def test_finished_model_is_reproduced_or_extended_but_not_replaced(recipe, tmp_path, train_until_killed):
    recipe |= AUTO_RESUME | {"max_steps": 3}
    run_training(recipe)
    original_weights = load_flat_weights(tmp_path / "out")
    assert run_training(recipe | {"logging_steps": 3})[-1]["step"] == 3
    assert torch.equal(load_flat_weights(tmp_path / "out"), original_weights)

    train_until_killed(recipe, 1)
    foreign_directory = shutil.copytree(recipe["base_model"], tmp_path / "foreign")
    for overrides, message in [
        ({"seed": 2}, r"finished model was made with other settings or data \(seed\)"),
        ({"ppcl": {"perturbations": ["typo"]}, "auto_resume_from_checkpoints": False}, r"\(ppcl\)"),
        ({"max_steps": 5, "auto_resume_from_checkpoints": False}, r"\(max_steps\)"),
        ({"base_model": recipe["output_dir"]}, "it is also `base_model`"),
        ({"output_dir": str(foreign_directory)}, r"a model without a training\.json"),
    ]:
        with pytest.raises(SystemExit, match=message):
            run_training(recipe | overrides)
    assert torch.equal(load_flat_weights(tmp_path / "out"), original_weights)

    assert run_training(recipe | {"max_steps": 5})[-1]["step"] == 5
    assert not torch.equal(load_flat_weights(tmp_path / "out"), original_weights)
