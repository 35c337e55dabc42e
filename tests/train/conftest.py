import gc

import pytest

from axolotl_ppcl import Predictor
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny
from tests.support.training import ECHO, run_training

_SCHEMAS_BY_PLUGIN_ARGS = {}


class _SimulatedKill(BaseException):
    pass


@pytest.fixture(autouse=True)
def _reduce_run_overhead(monkeypatch):
    """For a tiny model, Axolotl's garbage collections and its rebuilding of the config schema dominate a run."""
    from axolotl.integrations.base import PluginManager
    from axolotl.integrations.config import merge_input_args

    def get_cached_schemas():
        plugin_args = tuple(PluginManager.get_instance().get_input_args())
        if plugin_args not in _SCHEMAS_BY_PLUGIN_ARGS:
            _SCHEMAS_BY_PLUGIN_ARGS[plugin_args] = merge_input_args()
        return _SCHEMAS_BY_PLUGIN_ARGS[plugin_args]

    monkeypatch.setattr("axolotl.utils.config.merge_input_args", get_cached_schemas)
    gc.collect()
    gc.freeze()


@pytest.fixture
def emulate_bf16(monkeypatch):
    monkeypatch.setattr("axolotl_ppcl.train.device_config.has_bf16", lambda device: True)


@pytest.fixture
def write_dataset(tmp_path):
    """A function that writes examples to `name`.jsonl, and returns a value for `datasets` or `test_datasets`."""

    def write_examples(name, examples, **entry_options):
        path = tmp_path / f"{name}.jsonl"
        write_json_lines(path, (example.to_json() for example in examples))
        return [{"path": str(path), "type": ECHO, **entry_options}]

    return write_examples


@pytest.fixture
def validation_recipe(recipe, write_dataset):
    return recipe | {"test_datasets": write_dataset("dev", tiny.DEV_EXAMPLES, split="dev")}


@pytest.fixture
def assert_predicts_labels():
    """A function that asserts that a model predicts the labels of `examples`. Other options go to `Predictor`."""

    def assert_predictions(model_directory, examples=tiny.EXAMPLES, **options):
        predictions = Predictor(model_directory, **options).answer([example.words for example in examples])
        assert [(prediction.intent, prediction.domain, prediction.spans) for prediction in predictions] == [
            (example.intent, example.domain, example.spans) for example in examples
        ]

    return assert_predictions


@pytest.fixture
def train_until_killed():
    """A function that trains a recipe, and aborts it without any final save after `step_count` steps."""
    from transformers import TrainerCallback

    def train_and_kill(recipe, step_count):
        def kill_at_step(callback, args, state, control, **_):
            if state.global_step == step_count:
                raise _SimulatedKill

        with pytest.MonkeyPatch.context() as patch, pytest.raises(_SimulatedKill):
            patch.setattr(TrainerCallback, "on_step_begin", kill_at_step)
            run_training(recipe)

    return train_and_kill
