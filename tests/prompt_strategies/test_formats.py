"""Rendering and parsing in each prompt format."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from axolotl_ppcl import Example
from axolotl_ppcl.data.spans import decode_bare_labels, encode_bare_labels
from axolotl_ppcl.prompt_strategies import Choice
from tests.support import tiny

EXAMPLE = tiny.parse_example("wake me up at [time : five am] [date : this week]", "alarm_set", "alarm")
SENTINEL_TEXT = "<0>wake <1>me <2>up <3>at <4>five <5>am <6>this <7>week"

# Names and words that collide with the formats' constant text, and with each other.
LABELS = [
    "Other",
    "Other_",
    "O",
    "time",
    "time_zone",
    "a b",
    "a%20b",
    "to.city",
    "x#y",
    "in",
    "with",
    "3",
    "é›",
]
WORDS = [
    "wake",
    "a",
    "<3>",
    "Intent:",
    "Other",
    "with",
    "</s>",
    "<s>",
    "‹tag:O›",
    "‹slot:time›",
    "[]",
    ",",
    "é",
    "点",
    "🙂",
]
LABEL_EXAMPLES = [Example.from_tags("1", ["a"], [f"B-{name}"], name, domain=name) for name in LABELS]


@st.composite
def draw_example(draw, has_domain):
    words = draw(st.lists(st.sampled_from(WORDS), min_size=1, max_size=12))
    slot_tags = [f"{prefix}-{name}" for prefix in "BI" for name in draw(st.permutations(LABELS))[:2]]
    tag = st.sampled_from(["O", "O", *slot_tags])
    domain = draw(st.sampled_from(LABELS)) if has_domain else None
    return Example.from_tags("1", words, [draw(tag) for _ in words], draw(st.sampled_from(LABELS)), domain=domain)


def render_example(codec, example):
    return codec.render_prompt(example.words) + "".join(text for _, text in codec.format.render_response(example))


@pytest.mark.parametrize(
    ("style", "utterance", "slots"),
    [
        ("tag", EXAMPLE.text, "Other Other Other Other time time date date"),
        ("sentinel", SENTINEL_TEXT, "<0>Other <1>Other <2>Other <3>Other <4>time <5>time <6>date <7>date"),
        ("extractive", SENTINEL_TEXT, "<4>time <5>time <6>date <7>date"),
    ],
)
def test_paper_formats_match_published_text(style, utterance, slots):
    arguments = "[time : five am, date : this week]"
    assert render_example(tiny.create_codec(f"simple_{style}", False), EXAMPLE) == (
        f"Utterance: {utterance} Domain: alarm Intent: alarm_set Slots: {slots} Arguments: {arguments}"
    )
    assert render_example(tiny.create_codec(f"structured_{style}", False), EXAMPLE) == (
        f"Utterance: {utterance} Intent in Domain: alarm_set in alarm Slots with Arguments: {slots} with {arguments}"
    )


@pytest.mark.parametrize("strategy", tiny.STRATEGIES)
def test_readme_shows_rendered_format(strategy):
    readme = (Path(__file__).parents[2] / "prompt_strategies/README.md").read_text()
    example = tiny.parse_example("wake me at [time : five am]", "alarm_set", "alarm")
    assert render_example(tiny.create_codec(strategy, strategy == "echo"), example) in readme


@pytest.mark.parametrize("strategy", tiny.STRATEGIES)
@pytest.mark.parametrize("label_tokens", [False, True])
@pytest.mark.parametrize(("tokenizer_kind", "has_domain"), [("bytes", True), ("spaces", False)])
def test_render_parse_round_trip(strategy, label_tokens, tokenizer_kind, has_domain):
    examples = LABEL_EXAMPLES if has_domain else [replace(example, domain=None) for example in LABEL_EXAMPLES]
    codec = tiny.create_codec(strategy, label_tokens, examples, tokenizer_kind)

    @given(draw_example(has_domain))
    def assert_round_trip(example):
        encoded, example = codec.encode_example(example), example.retokenize_words()
        *response_ids, last_id = encoded.response_ids
        assert last_id == codec.tokenizer.eos_token_id
        assert last_id not in encoded.prompt_ids + response_ids
        text = codec.tokenizer.decode(encoded.prompt_ids + response_ids, skip_special_tokens=True)
        expected_text = render_example(codec, replace(example, words=codec.escape_special_tokens(example.words)))
        assert text.replace(" ", "") == expected_text.replace(" ", "")

        prediction = codec.parse_response(example.words, codec.tokenizer.decode(response_ids, skip_special_tokens=True))
        merged_spans = decode_bare_labels(encode_bare_labels(example.spans, len(example.words)))
        assert (prediction.intent, prediction.domain) == (example.intent, example.domain)
        assert prediction.spans == (example.spans if strategy == "echo" else merged_spans)

    assert_round_trip()


@pytest.mark.parametrize("tokenizer_kind", ["bytes", "spaces"])
def test_piece_tokenization_adds_no_spaces(tokenizer_kind):
    codec = tiny.create_codec("structured_sentinel", False, tokenizer_kind=tokenizer_kind)
    encoded = codec.encode_example(EXAMPLE)
    text = codec.tokenizer.decode(encoded.prompt_ids + encoded.response_ids, skip_special_tokens=True)
    assert text == render_example(codec, EXAMPLE)


@pytest.mark.parametrize("strategy", ["echo", *tiny.PAPER_STRATEGIES])
def test_labels_and_sentinels_are_single_tokens(strategy):
    codec = tiny.create_codec(strategy, True)
    example = tiny.parse_example("wake me at [time_zone : five am]", "alarm_set", "alarm")
    label_ids = [
        token_ids
        for piece, token_ids in codec.encode_example(example).pieces
        if isinstance(piece, Choice) and piece.field != "next_slot"
    ]
    assert set(map(len, label_ids)) == {1}
    assert not re.search(r"<\d>", render_example(codec, example))


@pytest.mark.parametrize(
    "output",
    [
        "",
        " alarm_set alarm stop",
        " alarm_set alarm go O",
        " alarm_set alarm stop I-colour",
        " alarm_set alarm stop O more",
        " alarm_snooze alarm stop O",
    ],
)
def test_malformed_output_has_no_intent(output):
    codec = tiny.create_codec("echo", False)
    assert codec.parse_response(["stop"], " alarm_set alarm stop O").intent == "alarm_set"
    assert codec.parse_response(["stop"], output).intent is None


def test_inside_tag_without_begin_tag_starts_span():
    prediction = tiny.create_codec("echo", False).parse_response(["at", "two"], " alarm_set alarm at O two I-time")
    assert prediction.spans == (("time", 1, 2),)
