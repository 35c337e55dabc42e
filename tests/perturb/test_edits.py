"""The kinds that are built on `EditPerturbation`: what they have in common, and typical outputs of each."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from axolotl_ppcl import Example, make_twins
from tests.support import tiny
from tests.support.perturb import collect_twin_texts


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("speech", "ice cream", {"i scream", "ice <unk>", "cream", "the ice cream"}),
        ("speech", "i scream", {"ice cream"}),
        ("typo", "play", {"pkay", "lpay", "pay"}),
        ("glyph", "é", {"e"}),
        ("glyph", "O", {"0", "\u041e"}),
        ("casing", "call Bo", {"call bo", "CALL BO", "Call Bo", "Call bo"}),
        ("punctuation", "don't pay [$5.50](sum), ok?", {"dont pay $ 5.50 ok", "don't pay $ 5.50 , ok !"}),
        ("inflection", "book the flights", {"booked the flights", "book the flight"}),
        ("abbreviation", "You are here", {"U r here"}),
        ("filler", "in [new york](city)", {"in um new york", "in new york please", "my hands are full in new york"}),
    ],
)
def test_kind_generates_expected_edits(kind, text, expected):
    assert collect_twin_texts(kind, tiny.parse_example(text), seed_count=600) >= expected


def test_edit_does_not_cross_slot_boundary():
    assert not any("scream" in text for text in collect_twin_texts("speech", tiny.parse_example("[ice](a) cream")))


@pytest.mark.parametrize("kind", ["filler", "punctuation"])
def test_edit_does_not_insert_inside_slot(kind):
    assert all("new york" in text for text in collect_twin_texts(kind, tiny.parse_example("in [new york](a) now")))


@pytest.mark.parametrize(("kind", "replaceable_word"), [("oronym", "eight"), ("synonym", "child")])
def test_substitution_preserves_case_and_label_words(unfiltered_options, kind, replaceable_word):
    vocabulary = ["Book", "songs", "WAKE", "eight", "for", "coat", "time", "child", "zorblat", "点"]

    @given(st.lists(st.sampled_from(vocabulary), min_size=1, max_size=9), st.integers(0, 99))
    def check_twin(words, seed):
        source = Example.from_tags("7", words, ["B-coat_type", *["O"] * (len(words) - 1)], "GetTime")
        [twin] = make_twins([source], {kind: unfiltered_options}, seed=seed)
        if twin is None:
            assert replaceable_word not in words
            return
        example = twin.example
        changes = [(old, new) for old, new in zip(words, example.words, strict=True) if old != new]
        assert 1 <= len(changes) <= 3
        assert all(old not in ("coat", "time") and old.lower() != new.lower() for old, new in changes)
        assert all(old[0].isupper() == new[0].isupper() for old, new in changes)
        assert example == replace(source, id=f"7:{kind}", words=example.words, source_id="7", perturbation=kind)

    check_twin()
