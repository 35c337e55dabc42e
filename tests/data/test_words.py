"""Splitting text into words, and aligning spans between segmentations."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from axolotl_ppcl import Example, Predictor
from axolotl_ppcl.data import Span
from axolotl_ppcl.data.words import expand_spans, find_word_offsets, join_words, split_words
from axolotl_ppcl.prompt_strategies.codec import align_response_positions
from tests.support import tiny

FRAGMENTS = [*"abdls5 é点\t\u00a0\x1f\u200b\u200d\u0301,.:'’-$@🙂", "it", "a.m."]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Pay $50, please!", "Pay $ 50 , please !"),
        ("what's Maria's, don't", "what's Maria 's , don't"),
        ("at 6:30\u00a0a.m. or 3.5.", "at 6:30 a.m. or 3.5 ."),
        ("ok👨‍👩‍👧🇫🇷jo@x.org", "ok 👨‍👩‍👧 🇫🇷 jo@x.org"),
        ("l'hôtel Paris-Nord", "l' hôtel Paris - Nord"),
        ("7時にolly起こして。", "7 時 に olly 起 こ し て 。"),
        ("नमस्ते, दुनिया", "नमस्ते , दुनिया"),
    ],
)
def test_split_words(text, words):
    assert split_words(text) == tuple(words.split())


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_split_words_is_lossless_and_idempotent(text):
    words = split_words(text)
    assert "".join(words) == "".join(text.split())
    assert tuple(text[start:end] for start, end in find_word_offsets(text, words)) == words
    assert split_words(" ".join(words)) == words


def test_join_words_inverts_split_words():
    text = "Pay Maria's e-mail bill ($50), please!"
    assert join_words(split_words(text)) == text


def test_from_tags_splits_spaces_and_cjk():
    example = Example.from_tags("1", ["去", "北京", "new york"], ["O", "B-city", "B-city"], "go")
    assert example.words == split_words("去北京 new york")
    assert example.tags == ["O", "B-city", "I-city", "B-city", "I-city"]


def test_expand_spans_avoids_overlap():
    spans = [Span("a", 0, 1), Span("b", 1, 3), Span("c", 3, 4)]
    assert expand_spans(["today's", "rain!"], ["today", "'s", "rain", "!"], spans) == (Span("a", 0, 1), Span("b", 1, 2))


def test_pretokenized_and_raw_text_encode_identically():
    coarse = Example.from_tags("1", ["in", "rome,", "now"], ["O", "B-place", "O"], "weather_query", domain="weather")
    codec = tiny.create_codec()
    encoded, raw = codec.encode_example(coarse), codec.encode_example(coarse.retokenize_words())
    assert (encoded.prompt_ids, encoded.response_ids) == (
        codec.encode_prompt(split_words(coarse.text)),
        raw.response_ids,
    )
    assert align_response_positions(encoded, encoded, range(3)) == [
        (index, index) for index in range(len(encoded.response_ids))
    ]


def test_predictions_keep_input_words(trained_model_directory):
    predictor = Predictor(trained_model_directory)
    coarse, fine = predictor.answer([("will", "it", "rain", "in", "rome?"), split_words("will it rain in rome?")])
    assert len(coarse.words) == 5 and coarse.spans == expand_spans(coarse.words, fine.words, fine.spans) != ()
    assert "the limit is 5,000" in predictor.predict("a " * 1_000_000)[0]["error"]
