from collections import Counter

import pytest

from axolotl_ppcl import PPCLError
from axolotl_ppcl.train.corpus import read_corpus
from axolotl_ppcl.utils.atomic import write_json_lines
from axolotl_ppcl.workflows.splits import select_splits
from axolotl_ppcl.workflows.study import Study
from tests.support.training import load_config, write_recipe


def test_quoted_numbers_select_same_validation_split_as_axolotl(recipe):
    recipe |= {"val_set_size": "3", "seed": "7"}
    assert select_splits(recipe).test == read_corpus(load_config(recipe))[1]


def test_data_without_splits_gets_stratified_split(recipe, tmp_path):
    row_counts = {"large": 50, "medium": 20, "small": 5, "singleton": 1}
    rows = [
        {"text": f"{intent} for {index}", "intent": intent}
        for intent, row_count in row_counts.items()
        for index in range(row_count)
    ]
    write_json_lines(tmp_path / "rows.jsonl", rows)
    study = Study(write_recipe(recipe), data=str(tmp_path / "rows.jsonl"))
    assert Counter(example.intent for example in study.test) == {"large": 11, "medium": 4, "small": 1}
    assert study.train == read_corpus(load_config(study.ppcl.recipe | {"output_dir": recipe["output_dir"]}))[0]
    assert len({example.text for example in study.train + study.test}) == len(rows)


def test_training_data_is_rejected_as_test_data(recipe, data_path):
    for path in (str(data_path), f"{data_path.parent}/../{data_path.parent.name}/{data_path.name}"):
        with pytest.raises(PPCLError, match="the test rows are also training rows"):
            Study(write_recipe(recipe | {"ppcl_run": {"test": {"path": path}}}))
