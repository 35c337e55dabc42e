from dataclasses import replace

import pytest

from tests.support import tiny
from tests.support.training import ECHO, load_datasets, run_training


def test_num_epochs_sets_step_count(recipe):
    del recipe["max_steps"]
    log = run_training(recipe | {"num_epochs": 2, "micro_batch_size": 3, "gradient_accumulation_steps": 2})
    assert (log[-1]["step"], log[-1]["epoch"]) == (4, 2)


def test_labels_differing_only_in_case_are_rejected(recipe, tmp_path):
    (tmp_path / "rows.csv").write_text("text,intent\nhello,greet\nhi,Greet\n")
    with pytest.raises(SystemExit, match="'Greet' differs only in letter case from 'greet'"):
        load_datasets(recipe | {"datasets": [{"path": str(tmp_path / "rows.csv"), "type": ECHO}]})


def test_validation_drops_training_utterances(recipe, write_dataset):
    duplicates = [replace(example, words=tuple(map(str.upper, example.words))) for example in tiny.EXAMPLES[:3]]
    recipe["test_datasets"] = write_dataset("dev", [*duplicates, tiny.DEV_EXAMPLES[3]], split="dev")
    assert len(load_datasets(recipe).eval_dataset) == 1
    recipe["test_datasets"] = write_dataset("dev", duplicates, split="dev")
    with pytest.raises(SystemExit, match="all 3 validation rows are training rows"):
        load_datasets(recipe)


def test_validation_drops_utterances_of_previous_stage(recipe, trained_model_directory):
    with pytest.raises(SystemExit, match="all 2 validation rows are training rows"):
        load_datasets(recipe | {"base_model": str(trained_model_directory), "val_set_size": 2})
