import pytest

from axolotl_ppcl.eval.trained_noise import classify_noise


@pytest.mark.parametrize(
    ("kind", "trained_kinds", "expected"),
    [
        ("filler+typo", ["typo", "filler"], "yes"),
        ("filler+typo", ["filler"], "partly"),
        ("oronym", ["word_noise"], "partly"),
        ("pairs", ["noisy_channel"], "partly"),
        ("filler", ["word_noise"], "partly"),
        ("glyph", ["word_noise", "noisy_channel"], "no"),
        ("typo", [], "no"),
        ("typo", ["pairs"], None),
        ("typo", None, None),
    ],
)
def test_classify_noise(kind, trained_kinds, expected):
    assert classify_noise([kind], trained_kinds) == expected
