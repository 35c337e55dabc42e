import pytest

from axolotl_ppcl.workflows.noise import choose_untrained_perturbations
from tests.support.perturb import create_example


@pytest.mark.parametrize(
    ("trained_kinds", "text", "locale", "expected"),
    [
        (["noisy_channel"], "wake me up", None, ["filler"]),
        (["word_noise"], "wake me up", None, ["abbreviation"]),
        (["filler+typo"], "wake me up", None, ["abbreviation"]),
        (["word_noise"], "wecke mich früh", None, ["punctuation"]),
        (["punctuation"], "wake me up", "de-DE", ["glyph"]),
        (["punctuation", "glyph"], "wecke mich früh", None, []),
    ],
)
def test_untrained_kind_suits_language(trained_kinds, text, locale, expected):
    configs = choose_untrained_perturbations(trained_kinds, [create_example(text, locale)])
    assert [config.kind for config in configs] == expected
