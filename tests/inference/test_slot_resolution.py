import pickle
from dataclasses import replace

import pytest
from pydantic import ValidationError

from axolotl_ppcl.data import Prediction
from axolotl_ppcl.data.slot_lexicon import SlotLexicon
from axolotl_ppcl.data.words import split_words
from axolotl_ppcl.inference.slot_resolution import SlotResolver, StoredSlotValues
from tests.support.tiny import parse_example

EXAMPLES = [
    parse_example("from [city.from : Rome] to [city.to : New York] for [count : 2]", "fly"),
    parse_example("a nice trip to [city.to : Paris] with [name : Sydney]", "fly"),
    parse_example("track [code : AB-123] for [count : 3]", "track"),
    parse_example("hello", "greet"),
]
LEXICON = SlotLexicon(
    {"city": ("Oslo", "York", "New York", "New York City", "Nice", "Sydney", "St. Ives", "東京"), "dish": ("soup",)},
    {"code": (r"[A-Z]{2}-\d{3}|[A-Z]{2}-\d{5}", r"\d+", r"#\d{4}", r"(?x) z \d z  # verbose", r"\(\d\) \d-\d")},
    {"city": {"NYC": "New York"}, "": {"City of Light": "Paris", "a couple": "two"}},
)


def normalize(text):
    return split_words(text.lower())


RESOLVER = SlotResolver.from_training(LEXICON, EXAMPLES, normalize)


def create_prediction(annotated, intent="fly", **fields):
    example = parse_example(annotated)
    return Prediction(example.words, example.spans, intent, **fields)


@pytest.mark.parametrize(
    ("intent", "annotated", "expected"),
    [
        ("fly", "from oslo to nyc", "from [city.from : oslo] to [city.to : nyc]"),
        ("fly", "see New York City", "see [city.to : New York City]"),
        ("fly", "st. ives or 東京", "[city.to : st. ives] or [city.to : 東京]"),
        ("fly", "the city of light", "the [city.to : city of light]"),
        ("fly", "to new [city.from : york] city", "to [city.from : new york city]"),
        ("fly", "[name : new] york", "[name : new] [city.to : york]"),
        ("fly", "[city.to : old new] york", "[city.to : old new] [city.to : york]"),
        ("track", "xy-98765, order #1234 z1z", "[code : xy-98765], order [code : #1234] [code : z1z]"),
        ("track", "call (1) 2-3", "call [code : (1) 2-3]"),
        ("fly", "[name : oslo] oslofjord soup", None),
        ("fly", "nice sydney", None),
        ("track", "oslo 7 xy-1234 wxy-123", None),
        ("greet", "oslo", None),
        (None, "oslo", None),
    ],
)
def test_add_listed_slots(intent, annotated, expected):
    prediction = RESOLVER.add_listed_slots(create_prediction(annotated, intent))
    assert prediction == create_prediction(expected or annotated, intent)


def test_confidences_stay_aligned():
    prediction = create_prediction("oslo [count : 2] new [city.to : york]", slot_confidences=(0.4, 0.6))
    assert RESOLVER.add_listed_slots(prediction).slot_confidences == (1.0, 0.4, 0.6)
    assert RESOLVER.add_listed_slots(create_prediction("oslo", confidence=0.9)).slot_confidences == (1.0,)


def test_resolve_value():
    assert RESOLVER.resolve_value("city.to#2", "nYc") == "New York"
    assert RESOLVER.resolve_value("count", "A  Couple") == "two"
    assert RESOLVER.resolve_value("name", "NYC") == "NYC"


def test_resolver_without_applicable_lists_is_falsy():
    assert RESOLVER
    for lexicon in (SlotLexicon(), SlotLexicon({"dish": ("soup",)}), SlotLexicon({"city": ("Nice",)})):
        assert not SlotResolver.from_training(lexicon, EXAMPLES, normalize)


def test_round_trips():
    prediction = create_prediction("from oslo")
    expected = RESOLVER.add_listed_slots(prediction)
    stored = StoredSlotValues.model_validate_json(RESOLVER.to_stored().model_dump_json())
    for resolver in (SlotResolver.from_stored(stored), pickle.loads(pickle.dumps(RESOLVER))):
        assert resolver == RESOLVER and resolver.add_listed_slots(prediction) == expected
    with pytest.raises(ValidationError, match="is invalid"):
        StoredSlotValues(patterns={"code": ["("]})


def test_slow_regex_times_out(caplog):
    lexicon, slow_text = SlotLexicon(patterns={"code": ("(a|aa)+$",)}), "a" * 60 + "b"
    prediction = create_prediction(slow_text, "track")
    assert SlotResolver.from_training(lexicon, EXAMPLES[2:3], normalize).add_listed_slots(prediction) == prediction
    assert not SlotResolver.from_training(lexicon, [*EXAMPLES, parse_example(slow_text)], normalize)
    assert "so it is not used" in caplog.text


def test_long_list_and_long_utterance():
    resolver = replace(RESOLVER, values={"city": tuple(f"port {number}" for number in range(100_000))})
    assert len(resolver.add_listed_slots(create_prediction("port 99999 " * 400)).spans) == 400
