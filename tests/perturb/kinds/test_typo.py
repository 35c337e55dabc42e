# ruff: noqa: RUF001

import unicodedata

import pytest

from tests.support.perturb import collect_twin_texts, create_example


@pytest.mark.parametrize("word", ["पुदीने", "வணக்கம்", "می\u200cخواهم", "e\u0301cole"])
def test_typo_supports_combining_marks(word):
    texts = collect_twin_texts("typo", create_example(word))
    assert len(texts) >= 4 and all(unicodedata.category(text[0]).startswith("L") for text in texts)
