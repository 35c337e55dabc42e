import pytest

from axolotl_ppcl import PPCLError
from axolotl_ppcl.perturb import PerturbationConfig


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("typo", False),
        ("filler+speech", False),
        ("module:function", False),
        ({"pairs": "log.csv"}, False),
        ({"oronym": {"min_bertscore": 0}}, False),
        ("oronym", True),
        ("typo+synonym", True),
        ({"paraphrase": {"min_entailment": 0}}, True),
        ({"typo": {"min_bertscore": 0.5}}, True),
        ({"module:function": {"min_entailment": 0.5}}, True),
    ],
    ids=str,
)
def test_needs_model(spec, expected):
    assert PerturbationConfig.parse_block(spec).needs_model is expected


def test_prompt_requires_text_placeholder():
    with pytest.raises(PPCLError, match=r"placeholder \{text\}.*got 'Reword'"):
        PerturbationConfig.parse_block({"paraphrase": {"prompt": "Reword"}})
