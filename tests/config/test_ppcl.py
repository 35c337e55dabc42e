import re

import pytest

from axolotl_ppcl import PPCLError
from axolotl_ppcl.config.ppcl import GroupDROConfig, PPCLArgs, PPCLConfig


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"lamda_js": 1}, "ppcl.lamda_js: there is no such key"),
        ({"lambda_js": -1}, "ppcl.lambda_js: "),
        ({"lambda_js": float("nan")}, "ppcl.lambda_js: "),
        ({"perturbations": ["orony"]}, "ppcl.perturbations.0: there is no kind 'orony'"),
        ({"perturbations": [{"oronym": {"max": 1}}]}, "ppcl.perturbations.0.max: "),
        ({"perturbations": ["pairs"]}, "`path` goes with `pairs`"),
        ({"perturbations": [], "lambda_js": 1}, "`lambda_js` needs twins"),
        ({"lambda_clean": 0, "lambda_perturbed": 0, "lambda_js": 0}, "every loss term has weight 0"),
    ],
)
def test_invalid_block_is_rejected(block, message):
    with pytest.raises(PPCLError, match=re.escape(message)):
        PPCLConfig.parse_block(block, "ppcl")


@pytest.mark.parametrize(
    ("value", "expected"), [(True, GroupDROConfig()), (False, None), ("site", GroupDROConfig(by="site"))]
)
def test_group_dro_short_forms(value, expected):
    assert PPCLConfig(group_dro=value).group_dro == expected


def test_plugin_args_schema_describes_block():
    assert "lambda_js" in PPCLArgs.model_json_schema()["$defs"]["PPCLConfig"]["properties"]
