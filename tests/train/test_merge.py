import pytest
import torch
from axolotl.cli.merge_lora import do_cli as merge_lora
from transformers import AutoModelForCausalLM

from axolotl_ppcl import Predictor
from axolotl_ppcl.data.training_hashes import TrainingHashes
from tests.support import tiny
from tests.support.training import LORA, run_training


@pytest.mark.parametrize("is_tied", [True, False])
def test_adapter_learns_label_tokens_continues_and_merges(recipe, tmp_path, assert_predicts_labels, is_tied):
    base_directory = tiny.save_model(tmp_path / "base", "llama", tie_word_embeddings=is_tied, initializer_range=0.1)
    recipe |= LORA | {"base_model": str(base_directory)}
    first_directory, second_directory = tmp_path / "out", tmp_path / "second"
    first_log = run_training(recipe | {"ppcl": {"perturbations": []}, "max_steps": 60})
    assert_predicts_labels(first_directory)

    second_stage = {"lora_model_dir": str(first_directory), "output_dir": str(second_directory), "learning_rate": 1e-6}
    second_log = run_training(recipe | second_stage)
    assert second_log[0]["ce_clean"] == pytest.approx(first_log[-2]["ce_clean"], rel=0.1)
    assert second_log[0]["js"] > 0

    merge_lora(f"{second_directory}.yml")
    merged_directory = second_directory / "merged"
    merged_head, first_head, second_head = (
        Predictor(directory).backend.model.get_output_embeddings().weight
        for directory in (merged_directory, first_directory, second_directory)
    )
    assert torch.equal(merged_head, second_head) and not torch.equal(merged_head, first_head)
    assert_predicts_labels(second_directory)
    assert_predicts_labels(merged_directory)
    assert_predicts_labels(merged_directory, free=True)
    assert not AutoModelForCausalLM.from_pretrained(merged_directory).generation_config.do_sample


def test_training_hashes_accumulate_over_stages_and_merge(recipe, tmp_path, write_dataset):
    run_training(recipe | LORA | {"val_set_size": 2})
    first_hashes = TrainingHashes.load(tmp_path / "out")
    held_out = [example for example in tiny.EXAMPLES if first_hashes.was_held_out(example)]
    assert len(held_out) == 2
    assert [example for example in tiny.EXAMPLES if not first_hashes.was_trained_on(example)] == held_out

    recipe |= {"datasets": write_dataset("second_stage", tiny.DEV_EXAMPLES), "ppcl": {"perturbations": ["typo"]}}
    run_training(recipe | LORA | {"lora_model_dir": recipe["output_dir"], "output_dir": str(tmp_path / "second")})
    merge_lora(str(tmp_path / "second.yml"))
    merged_hashes = TrainingHashes.load(tmp_path / "second/merged")
    all_examples = tiny.EXAMPLES + tiny.DEV_EXAMPLES
    assert [example for example in all_examples if not merged_hashes.was_trained_on(example)] == held_out
    assert merged_hashes.perturbations == {"oronym", "typo"}


def test_merge_rejects_lossy_method_and_overwrite(recipe, tmp_path):
    run_training(recipe | LORA | {"save_strategy": "steps", "save_steps": 1})
    recipe_path = f"{recipe['output_dir']}.yml"
    with pytest.raises(SystemExit, match="merge_method: memory_efficient loses new tokens"):
        merge_lora(recipe_path, merge_method="memory_efficient")
    merge_lora(recipe_path)
    merge_lora(recipe_path)
    with pytest.raises(SystemExit, match="merged: this finished model"):
        merge_lora(recipe_path, lora_model_dir=str(tmp_path / "out/checkpoint-1"))
