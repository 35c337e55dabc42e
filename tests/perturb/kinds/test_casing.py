# ruff: noqa: RUF001

import pytest
from hypothesis import given
from hypothesis import strategies as st

from axolotl_ppcl.perturb.kinds.casing import convert_to_lower, convert_to_upper
from tests.support.perturb import collect_twin_texts, create_example


@pytest.mark.parametrize(
    ("locale", "text", "expected"),
    [
        ("tr-TR", "Isparta ilinde", {"ısparta ilinde", "ISPARTA İLİNDE", "Isparta İlinde"}),
        ("az", "İZMİR ışık", {"izmir ışık", "İZMİR IŞIK", "İzmir Işık", "İzmir ışık"}),
        ("en", "It is İzmir", {"it is izmir", "IT IS İZMIR", "It Is İzmir", "It is izmir"}),
        ("el", "ΩΣ", {"ως", "Ως"}),
    ],
)
def test_casing_follows_locale(locale, text, expected):
    assert collect_twin_texts("casing", create_example(text, locale)) == expected


@given(st.text("aıiğşç"))
def test_turkish_case_conversion_round_trips(text):
    assert convert_to_lower(convert_to_upper(text, "tr"), "tr") == text
