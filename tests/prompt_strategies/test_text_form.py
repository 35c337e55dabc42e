# ruff: noqa: RUF001
"""Input text is normalized to the conventions of the training data, with offsets into the original text."""

from dataclasses import replace
from unicodedata import normalize

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from axolotl_ppcl import Example, Predictor
from axolotl_ppcl.data.words import split_words
from axolotl_ppcl.prompt_strategies.codec import Codec, align_response_positions
from axolotl_ppcl.prompt_strategies.text_form import TextForm
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny
from tests.support.training import ECHO, run_training

LOWERCASE = ["play some jazz", "wake me at 5 am", "what's on"] * 40
SENTENCES = ["Will it rain in Rome?", "Play jazz, please.", "What's on?"] * 40


def create_text_form(texts):
    return TextForm.from_examples([tiny.parse_example(text) for text in texts])


def create_codec(texts=LOWERCASE):
    codec = tiny.create_codec()
    return Codec(replace(codec.format, text_form=create_text_form(texts)), codec.tokenizer)


@pytest.mark.parametrize(
    ("training_texts", "text", "expected"),
    [
        (LOWERCASE, "Play some Jazz?", "play some jazz"),
        (LOWERCASE, "¿PLAY, PLEASE, “JAZZ”?!... 🙂", "play please jazz"),
        (LOWERCASE, "ｐｌａｙ\u3000ａｔ １５：３０。", "play at 15:30"),
        (LOWERCASE, "\ufeffWhat’s ja\u200bz\u00adz\u200d\x00", "what's jazz"),
        (LOWERCASE, normalize("NFD", "Café ﬁve"), "café five"),
        (LOWERCASE, "Straße STRASSE İzmir", "strasse strasse izmir"),
        (LOWERCASE, "pay $5 + 10% for ½ m² at 6 a.m.", "pay $ 5 + 10 % for ½ m ² at 6 a.m."),
        (LOWERCASE, "می\u200cخواهم؟", "می\u200cخواهم"),
        (LOWERCASE, "ไป\u200bไทย", "ไป ไทย"),
        (LOWERCASE, "?!", "? !"),
        (LOWERCASE, "👍", "👍"),
        ([*LOWERCASE, "Play Jazz?", "STOP, now?"], "Play, Jazz?", "play jazz"),
        ([*LOWERCASE, "i am 😢"], "I am 😢", "i am 😢"),
        ([*LOWERCASE, "type [mark : ;]"], "type;", "type ;"),
        ([*LOWERCASE, *["at seven a. m."] * 9], "At six p. m.", "at six p . m ."),
        ([*LOWERCASE, *["at seven a. m."] * 9], "Play jazz.", "play jazz"),
        (SENTENCES, "Is the US, as IBM says, in Rome?", "Is the US , as IBM says , in Rome ?"),
        (SENTENCES, "will it rain in Rome???", "Will it rain in Rome ?"),
        (SENTENCES, "WILL IT RAIN!", "Will it rain"),
        (SENTENCES, "LAX", "LAX"),
        (SENTENCES, "iPhone help.", "iPhone help ."),
        (["fly to Rome", "call Ada"], "Fly to Paris", "fly to Paris"),
        (["fly to Rome", "Call Ada"], "Fly to Paris", "Fly to Paris"),
        (["FLY TO ROME"], "Fly to Gießen", "FLY TO GIESSEN"),
        (["ışıkları aç", "izmir"], "IŞIKLARI İZMİR", "ışıkları izmir"),
        (["what’s on", "it’s late"], "What's on", "what’s on"),
        (["７時ですか？"], "15時?", "１ ５ 時 ？"),
    ],
)
def test_normalize_follows_training_data(training_texts, text, expected):
    assert " ".join(create_text_form(training_texts).normalize(text, split_words).words) == expected


FRAGMENTS = [*"aAßİＡ５ﬁ点ｶﾞ é\t\x00\x1f\u200b\u200d\u0301\u0600,.?¿'’“🙂", "it", "a.m."]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)
TEXT_FORMS = st.sampled_from([create_text_form(texts) for texts in (LOWERCASE, SENTENCES, ["FLY"], ["７時？"])])


@settings(max_examples=500)
@given(TEXT_FORMS, TEXTS)
def test_offsets_are_ordered_and_cover_text(text_form, text):
    words, offsets = text_form.normalize(text, split_words)
    assert len(words) == len(offsets) and all(word.split() == [word] for word in words)
    assert list(offsets) == sorted(offsets) and all(0 <= start < end <= len(text) for start, end in offsets)
    covered_indices = {index for start, end in offsets for index in range(start, end)}
    assert covered_indices >= {index for index, character in enumerate(text.replace("ﾞ", " ")) if character.isalnum()}


def test_training_and_prediction_normalize_identically():
    codec = create_codec()

    @settings(max_examples=200)
    @given(TEXTS, TEXTS)
    def assert_consistent(prefix, suffix):
        words = [*prefix.split(), "ＲＯＭＥ", *suffix.split()]
        tags = ["B-place" if index == len(prefix.split()) else "O" for index in range(len(words))]
        example = Example("1", tuple(words), Example.from_tags("1", "x" * len(words), tags, "").spans, "weather_query")
        encoded = codec.encode_example(replace(example, domain="weather"))
        normalized_words = codec.format.normalize_text(example.text).words
        assert encoded.prompt_ids == codec.encode_prompt(normalized_words)
        [span] = codec.parse_response(normalized_words, codec.tokenizer.decode(encoded.response_ids[:-1])).spans
        assert normalized_words[span.start : span.end] == ("rome",)

    assert_consistent()


def test_twin_with_equal_normalized_text_aligns_at_every_position():
    codec = create_codec()
    clean = codec.encode_example(tiny.parse_example("rain in [place : rome]", "weather_query", "weather"))
    twin = codec.encode_example(tiny.parse_example("Rain , in [place : ROME] ?", "weather_query", "weather"))
    assert (twin.prompt_ids, twin.response_ids) == (clean.prompt_ids, clean.response_ids)
    assert align_response_positions(clean, twin, [0, None, 1, 2, None]) == [
        (i, i) for i in range(len(clean.response_ids))
    ]


def test_continued_training_keeps_text_form(recipe, trained_model_directory, tmp_path):
    data_path = tmp_path / "cased.jsonl"
    examples = [replace(example, words=(*example.text.title().split(), "?")) for example in tiny.EXAMPLES]
    write_json_lines(data_path, (example.to_json() for example in examples))
    recipe |= {"datasets": [{"path": str(data_path), "type": ECHO}], "ppcl": {"perturbations": []}, "max_steps": 1}
    assert run_training(recipe | {"base_model": str(trained_model_directory)})[0]["ce_clean"] < 0.1
    assert Predictor(recipe["output_dir"]).prompt("No More?") == "> no more\n"
    run_training(recipe | {"output_dir": str(tmp_path / "cased")})
    assert Predictor(tmp_path / "cased").prompt("No More?") == "> No More ?\n"
