"""The contract with the private methods of the trainers of transformers and Axolotl."""

import ast
import inspect
from pathlib import Path

import pytest
from axolotl.core.trainers.base import AxolotlTrainer

from axolotl_ppcl.train import private_api
from axolotl_ppcl.train.private_api import PrivateAPIMixin
from axolotl_ppcl.train.trainer import PPCLTrainer

# Each method's parameters, after `self`.
OVERRIDDEN_METHODS = {
    "_get_train_sampler": ["train_dataset"],
    "_get_num_items_in_batch": ["batch_samples", "device"],
    "_push_from_checkpoint": ["checkpoint_folder"],
    "_save_rng_state": ["output_dir"],
    "save_model": ["output_dir", "_internal_call"],
}
CALLED_METHODS = {
    "_accumulate_token_counts": ["inputs"],
    "_maybe_inject_mm_token_type_ids": ["inputs"],
    "_prepare_inputs": ["inputs"],
}


def get_parameter_names(method):
    return list(inspect.signature(method).parameters)[1:]


def find_upstream_private_names(path):
    """Return the private attributes of `AxolotlTrainer` that the module at `path` defines or accesses."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    names = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    names |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    return {
        name for name in names if name.startswith("_") and not name.endswith("__") and hasattr(AxolotlTrainer, name)
    }


@pytest.mark.parametrize(("name", "expected_parameters"), (OVERRIDDEN_METHODS | CALLED_METHODS).items())
def test_upstream_signature_is_unchanged(name, expected_parameters):
    assert get_parameter_names(getattr(AxolotlTrainer, name)) == expected_parameters


@pytest.mark.parametrize(("name", "expected_parameters"), OVERRIDDEN_METHODS.items())
def test_upstream_calls_override(name, expected_parameters):
    assert getattr(PPCLTrainer, name) is vars(PrivateAPIMixin)[name]
    assert get_parameter_names(getattr(PPCLTrainer, name)) == expected_parameters
    upstream_paths = {inspect.getfile(base) for base in AxolotlTrainer.__mro__[:-1]}
    assert any(f"self.{name}" in Path(path).read_text(encoding="utf-8") for path in upstream_paths)


def test_only_mixin_uses_private_methods():
    names_by_module = {
        path.name: names
        for path in Path(private_api.__file__).parent.glob("*.py")
        if (names := find_upstream_private_names(path))
    }
    assert names_by_module == {"private_api.py": {*OVERRIDDEN_METHODS, *CALLED_METHODS} - {"save_model"}}
