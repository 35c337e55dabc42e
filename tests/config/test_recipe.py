import re

import pytest

from axolotl_ppcl import PPCLError
from axolotl_ppcl.config.recipe import check_recipe
from tests.support.training import ECHO

RECIPE = {"datasets": [{"path": "rows.jsonl", "type": ECHO}], "ppcl": {}}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sample_packing": True}, "sample_packing: "),
        ({"reinit_weights": True, "adapter": "lora"}, "reinit_weights: "),
        ({"rl": "dpo"}, "rl: "),
        ({"train_on_inputs": True}, "train_on_inputs: "),
        ({"remove_unused_columns": True}, "remove_unused_columns: "),
        ({"use_dft": True}, "use_dft: "),
        ({"liger_fused_linear_cross_entropy": True}, "liger_fused_linear_cross_entropy: "),
        ({"context_parallel_size": 2}, "context_parallel_size: "),
        ({"tensor_parallel_size": 2}, "tensor_parallel_size: "),
        ({"lambda_js": 2}, "lambda_js: Axolotl would ignore"),
        ({"PPCL": {}}, "PPCL: Axolotl would ignore"),
        ({"datasets": [{"path": "x", "type": "alpaca"}]}, "datasets[0].type: 'alpaca' is not a PPCL strategy"),
        ({"datasets": [{"path": "x", "type": ECHO, "shards": 2}]}, "datasets[0].shards: "),
        ({"test_datasets": [{"path": "x", "type": ECHO.replace("echo", "simple_tag")}]}, "test_datasets[0].type: "),
        ({"datasets": [{"path": "x", "type": ECHO, "columns": {"msg": "text"}}]}, "datasets[0]: columns: "),
        ({"datasets": [{"path": 7, "type": ECHO}]}, "datasets[0].path: expected text, got 7"),
        ({"base_model": ["a"]}, "base_model: expected text"),
    ],
)
def test_invalid_recipe_is_rejected(overrides, message):
    with pytest.raises(PPCLError, match=re.escape(message)):
        check_recipe(RECIPE | overrides)


def test_recipe_without_block_has_no_perturbations():
    assert check_recipe({"datasets": RECIPE["datasets"]}).perturbations == []
