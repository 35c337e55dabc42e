import re
from collections import OrderedDict

import pytest
import torch
from axolotl.cli.config import load_cfg
from axolotl.integrations.base import BasePlugin, PluginManager

from axolotl_ppcl import PPCLPlugin
from axolotl_ppcl.config.ppcl import PPCLConfig
from axolotl_ppcl.config.recipe import check_recipe
from axolotl_ppcl.config.released_defaults import canonicalize_config
from axolotl_ppcl.loss import LOSS_TERMS
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny
from tests.support.training import load_config, load_datasets, load_flat_weights, run_training, write_recipe


@pytest.fixture
def reset_plugins(monkeypatch):
    """Axolotl keeps the plugins of every recipe that a process has loaded."""
    monkeypatch.setattr(PluginManager.get_instance(), "plugins", OrderedDict())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sample_packing": True}, "sample_packing: "),
        ({"ppcl": {"lamda_js": 1}}, "ppcl.lamda_js: there is no such key"),
        ({"ppcl": {"perturbations": ["absent:change"]}}, "absent:change: cannot import"),
        ({"base_model": ["a"]}, "base_model: expected text"),
        ({"micro_batch_size": "many"}, "micro_batch_size: Input should be a valid integer"),
    ],
)
def test_invalid_recipe_exits_before_model_loads(recipe, overrides, message):
    with pytest.raises(SystemExit, match=re.escape(message)):
        load_datasets(recipe | overrides)


def test_duplicate_ppcl_block_is_rejected(recipe):
    path = write_recipe(recipe)
    path.write_text(path.read_text() + "ppcl:\n  lambda_js: 2\n")
    with pytest.raises(SystemExit, match=r"out\.yml:\d+: `ppcl` is already set on line \d+"):
        load_cfg(str(path))


def test_axolotl_inference_points_to_ppcl_predict(recipe):
    from axolotl.cli.inference import do_cli as run_inference

    with pytest.raises(SystemExit, match=f"ppcl predict {recipe['output_dir']}"):
        run_inference(str(write_recipe(recipe)))


@pytest.mark.parametrize("block", [None, {}, {"lambda_js": 2}])
def test_block_without_perturbations_key_uses_defaults(recipe, block):
    config = PPCLConfig.parse_block(load_config(recipe | {"ppcl": block}).ppcl.to_dict(), "ppcl")
    assert [perturbation.kind for perturbation in config.perturbations] == ["oronym", "synonym"]


@pytest.mark.parametrize(
    "block",
    [
        {"perturbations": []},
        {"perturbations": [], "group_dro": True, "label_tokens": None},
        {"perturbations": ["typo", {"oronym": {"min_bertscore": 0, "wordnet": None}}], "group_dro": False},
    ],
)
def test_block_survives_axolotl_validation(recipe, block):
    expected = check_recipe(recipe | {"ppcl": block})
    config = PPCLConfig.parse_block(load_config(recipe | {"ppcl": block}).ppcl.to_dict(), "ppcl")
    assert config.model_fields_set == expected.model_fields_set
    assert canonicalize_config(config) == canonicalize_config(expected)


def test_plugin_is_active_without_plugins_key(recipe):
    del recipe["plugins"]
    assert run_training(recipe)[0]["js"] > 0


def test_plugin_ignores_other_recipes(recipe):
    del recipe["ppcl"], recipe["plugins"]
    recipe |= {"datasets": [{"path": "x", "type": "alpaca"}], "train_on_inputs": True}
    assert load_config(recipe).ppcl is None
    assert load_datasets(recipe) is None


def test_plugin_does_not_change_other_training(recipe, tmp_path, monkeypatch):
    write_json_lines(tmp_path / "text.jsonl", [{"text": example.text} for example in tiny.EXAMPLES])
    del recipe["ppcl"], recipe["plugins"]
    recipe |= {"datasets": [{"path": str(tmp_path / "text.jsonl"), "type": "completion"}], "dataset_num_proc": 1}
    recipe["dataset_prepared_path"] = str(tmp_path / "prepared")
    run_training(recipe)
    assert any(isinstance(plugin, PPCLPlugin) for plugin in PluginManager.get_instance().plugins.values())
    for hook_name in [name for name in vars(PPCLPlugin) if name in vars(BasePlugin) and not name.startswith("_")]:
        monkeypatch.delattr(PPCLPlugin, hook_name)
    run_training(recipe | {"output_dir": str(tmp_path / "stock")})
    assert torch.equal(load_flat_weights(tmp_path / "out"), load_flat_weights(tmp_path / "stock"))
    assert {path.name for path in tmp_path.glob("out/*")} == {path.name for path in tmp_path.glob("stock/*")}


def test_plugin_with_trainer_is_rejected(recipe, monkeypatch):
    class TrainerPlugin(BasePlugin):
        def get_trainer_cls(self, cfg):
            return object

    monkeypatch.setitem(PluginManager.get_instance().plugins, "some.TrainerPlugin", TrainerPlugin())
    with pytest.raises(SystemExit, match=r"plugins: some\.TrainerPlugin"):
        load_datasets(recipe)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("plugin", "overrides", "message"),
    [
        ("liger.LigerPlugin", {"liger_fused_linear_cross_entropy": True}, "it replaces the loss"),
        ("cut_cross_entropy.CutCrossEntropyPlugin", {}, "it replaces the loss"),
        ("kd.KDPlugin", {"kd_trainer": True}, "because it replaces the trainer"),
        ("kd.KDPlugin", {}, "replaces the trainer or the collator"),
    ],
)
def test_incompatible_plugin_is_rejected(recipe, reset_plugins, plugin, overrides, message, order):
    plugins = [f"axolotl.integrations.{plugin}", *recipe["plugins"]][::order]
    with pytest.raises(SystemExit, match=message):
        load_datasets(recipe | overrides | {"plugins": plugins})


@pytest.mark.parametrize("order", [1, -1])
def test_liger_layer_kernels_give_same_loss(recipe, reset_plugins, order):
    expected_log = run_training(recipe | {"output_dir": recipe["output_dir"] + "-without-liger"})[1]
    plugins = ["axolotl.integrations.liger.LigerPlugin", *recipe["plugins"]][::order]
    kernels = {"liger_rms_norm": True, "liger_rope": True, "liger_glu_activation": True}
    log = run_training(recipe | kernels | {"plugins": plugins})[1]
    assert [log[term] for term in LOSS_TERMS] == [expected_log[term] for term in LOSS_TERMS]
