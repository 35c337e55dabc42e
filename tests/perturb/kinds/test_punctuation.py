# ruff: noqa: RUF001

import pytest

from tests.support.perturb import collect_twin_texts, create_example


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("دبي ، اليوم ؟", {"دبي اليوم", "دبي ، اليوم .", "دبي ، اليوم !"}),
        ("هل الجو حار", {"هل ، الجو حار ؟"}),
        ("الجو حار؟", {"الجو حار", "الجو حار!"}),
        ("बत्ती बंद करो ।", {"बत्ती बंद करो", "बत्ती बंद करो ?", "बत्ती , बंद करो ।"}),
        ("下 雨 吗 ？", {"下 雨 吗", "下 雨 吗 。", "下 ， 雨 吗 ！"}),
        ("明 日 雨 か", {"明 日 、 雨 か ？"}),
    ],
)
def test_punctuation_uses_script_marks(text, expected):
    texts = collect_twin_texts("punctuation", create_example(text))
    assert texts >= expected
    assert not any(mark in twin_text[:-1] for twin_text in texts for mark in "؟？")
