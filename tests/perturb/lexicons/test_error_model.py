from collections import Counter
from itertools import chain
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from axolotl_ppcl.perturb.lexicons.error_model import ErrorModel, align_outcomes
from axolotl_ppcl.perturb.lexicons.pronunciation import load_pronunciations

WORDS = st.sampled_from(["a", "at", "add", "play", "list", "playlist", "<unk>", "点"])


def count_outcomes(word, pairs, is_english=True):
    model, rng = ErrorModel((tuple(clean.split()), tuple(noisy.split())) for clean, noisy in pairs), Random(0)
    return Counter(" ".join(model.sample_outcome(word, is_english, rng)) for _ in range(1000))


@given(st.lists(WORDS, min_size=1, max_size=8), st.lists(WORDS, max_size=8))
def test_outcomes_partition_noisy_words(clean, noisy):
    outcomes = align_outcomes(tuple(clean), tuple(noisy))
    assert len(outcomes) == len(clean) and list(chain(*outcomes)) == noisy


@pytest.mark.parametrize(
    ("clean", "noisy", "expected_outcomes"),
    [
        ("add my playlist", "at my play list", ["at", "my", "play list"]),
        ("forecast weather", "full cost whether", ["full cost", "whether"]),
        ("play the song", "uh play song now", ["uh play", "", "song now"]),
    ],
)
def test_alignment_follows_spelling(clean, noisy, expected_outcomes):
    outcomes = align_outcomes(tuple(clean.split()), tuple(noisy.split()))
    assert list(map(" ".join, outcomes)) == expected_outcomes


def test_frequent_word_has_its_observed_error_rate():
    counts = count_outcomes("add", [("add", "at")] * 100 + [("add", "add")] * 300)
    assert counts["at"] == pytest.approx(250, abs=40) and counts["add"] == pytest.approx(750, abs=40)


def test_sound_errors_transfer_as_dictionary_words():
    counts = count_outcomes("weather", [("rate", "right"), ("book", "look")])
    assert "whether" in counts and counts.keys() <= load_pronunciations().keys() - {"weather"}


@pytest.mark.parametrize(
    ("word", "pair", "expected_outcome"),
    [("deceive", ("ceiling", "cieling"), "decieve"), ("größe", ("straße", "strasse"), "grösse")],
)
def test_misspellings_transfer_by_substring(word, pair, expected_outcome):
    assert list(count_outcomes(word, [pair], is_english=word.isascii())) == [expected_outcome]


def test_deletions_insertions_and_unknown_words_transfer():
    counts = count_outcomes("lamp", [("the", ""), ("song", "song please"), ("zorblat", "<unk>")])
    assert counts.keys() == {"", "lamp please", "<unk>"}


@pytest.mark.parametrize("word", ["not", "off", "42", "?"])
def test_unobserved_protected_word_is_kept(word):
    assert list(count_outcomes(word, [("the", ""), ("rate", "right")])) == [word]


def test_logged_obscene_word_is_not_sampled():
    assert "rape" not in count_outcomes("rate", [("rate", "rape")] * 10 + [("rate", "right")])
