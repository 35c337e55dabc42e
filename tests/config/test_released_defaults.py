import pytest
from pydantic import Field, create_model

from axolotl_ppcl.config.ppcl import GroupDROConfig, PPCLConfig
from axolotl_ppcl.config.released_defaults import RELEASED_DEFAULTS, canonicalize_config
from axolotl_ppcl.utils.config_model import ConfigModel


@pytest.mark.parametrize("config_class", RELEASED_DEFAULTS)
def test_every_optional_key_has_released_default(config_class):
    keys = {field.alias or name for name, field in config_class.model_fields.items() if not field.is_required()}
    assert keys == RELEASED_DEFAULTS[config_class].keys()


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ({"perturbations": [{"kind": "oronym", "max_words": 3}, "synonym"], "lambda_js": 1}, {}),
        ({"perturbations": [], "group_dro": True}, {"perturbations": [], "group_dro": {}}),
        (
            {"perturbations": [{"typo": {"weight": 2, "attempts": 4}}], "group_dro": "site"},
            {"perturbations": [{"kind": "typo", "weight": 2.0}], "group_dro": {"by": "site"}},
        ),
    ],
)
def test_canonical_form_omits_released_defaults(block, expected):
    assert canonicalize_config(PPCLConfig.parse_block(block)) == expected


def test_only_changed_default_changes_canonical_form(monkeypatch):
    """A later release renames the field `by`, adds `warmup_steps`, and changes the default of `step_size`."""
    later_class = create_model(
        "LaterConfig",
        __base__=ConfigModel,
        column=(str, Field(default="intent", alias="by")),
        warmup_steps=(int, 0),
        step_size=(float, 0.5),
    )
    monkeypatch.setitem(RELEASED_DEFAULTS, later_class, RELEASED_DEFAULTS[GroupDROConfig])
    assert canonicalize_config(later_class(by="site", step_size=0.01)) == canonicalize_config(GroupDROConfig(by="site"))
    assert canonicalize_config(later_class()) == {"step_size": 0.5}
    assert canonicalize_config(later_class(step_size=0.01, warmup_steps=3)) == {"warmup_steps": 3}
