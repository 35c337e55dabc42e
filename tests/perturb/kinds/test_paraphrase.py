"""Validation of a paraphrase's text. tests/perturb/test_paraphraser.py covers generation."""

# ruff: noqa: RUF001

from dataclasses import replace

import pytest

from axolotl_ppcl.perturb import PerturbationConfig
from axolotl_ppcl.perturb.kinds.paraphrase import ParaphrasePerturbation
from tests.support import tiny


def build_candidate(source, text, corpus=()):
    return ParaphrasePerturbation(PerturbationConfig(kind="paraphrase"), corpus).build_candidate(source, text)


@pytest.mark.parametrize(
    ("text", "expected_reason"),
    [
        ("Will it rain in Rome?", "it is the same as its source"),
        ("will it rain there", "it loses a slot value"),
        ("will it rain in roma", "it loses a slot value"),
        ("will it rain in rome today", "it adds a slot value"),
        ("will it rain in rome at 5", "it adds a slot value"),
        ("rome, will it rain in rome", "it adds a slot value"),
        ("Sure:\nis rain due in rome", "the model gave no single finished sentence"),
    ],
)
def test_invalid_paraphrase_is_rejected(text, expected_reason):
    assert build_candidate(tiny.EXAMPLES[2], text, tiny.EXAMPLES) == expected_reason


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("Will it rain in [Rome](place)?", "is rain due in rome", "Is rain due in Rome ?"),
        ("will it rain in [rome](place)", '"Is rain due, in Rome?"', "is rain due in rome"),
        ("WILL IT RAIN", "Is rain due.", "IS RAIN DUE"),
    ],
)
def test_paraphrase_keeps_case_and_terminal_mark(source, text, expected):
    assert build_candidate(tiny.parse_example(source), text).example.text == expected


@pytest.mark.parametrize(
    ("locale", "source", "text", "expected"),
    [("tr", "lambayı aç", "Işığı İndir.", "ışığı indir"), ("hi", "बंद करो।", "बंद कीजिए!", "बंद कीजिए ।")],
)
def test_paraphrase_keeps_style_in_other_scripts(locale, source, text, expected):
    example = replace(tiny.parse_example(source), locale=locale)
    assert build_candidate(example, text).example.text == expected
