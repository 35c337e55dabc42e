"""Slots and intents in the forms that annotation tools write."""

import json

import pytest

from axolotl_ppcl import PPCLError, read_examples
from tests.support.files import get_slots

TEXT = "fly to New York"
SLOTS = [("city", "New York")]
SPAN = {"start": 7, "end": 15}


@pytest.mark.parametrize("encoding", ["native", "json_cell", "pandas_cell"])
@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("entities", [SPAN | {"entity": "city", "value": "NYC"}]),
        ("entities", [{"start_offset": 7, "end_offset": 15, "label": "city"}]),
        ("entities", [[7, 15, "city"]]),
        ("label", [(7, 15, "city")]),
        ("label", [SPAN | {"text": "New York", "labels": ["city"]}]),
        ("spans", [SPAN | {"label": "city"}]),
        ("spans", {"start": [7], "end": [15], "label": ["city"]}),
        ("mentions", [{"entity": "city", "location": [7, 15]}]),
        ("slots", {"city": "new york", "date": None}),
        ("slots", {"city": {"text": "New York", "span": [7, 15]}}),
        ("arguments", {"city": ["New York"]}),
        ("bio", ["o", "o", "b-city", "i-city"]),
        ("labels", ["O", "O", "city", "city"]),
        ("tags", ["O", "O", "city-B", "city-I"]),
        ("tags", ["O", "O", "city_b", "city_e"]),
    ],
)
def test_slot_forms_give_same_span(write_table, header, value, encoding):
    cell = {"native": value, "json_cell": json.dumps(value), "pandas_cell": repr(value)}[encoding]
    rows = [{"text": TEXT, "intent": "fly", header: cell}]
    [example] = read_examples(write_table(rows, ".jsonl" if encoding == "native" else ".csv"))
    assert (example.text, example.intent, get_slots(example)) == (TEXT, "fly", SLOTS)


@pytest.mark.parametrize(
    "fields",
    [{"cats": ["fly"]}, {"intents": "['fly']"}, {"intent": {"name": "fly", "confidence": 0.9}}, {"label": ["fly"]}],
)
def test_intent_forms_give_same_name(write_table, fields):
    assert read_examples(write_table([{"text": TEXT} | fields]))[0].intent == "fly"


def test_annotation_beside_words_keeps_slots(write_table):
    row = {"tokens": TEXT.split(), "annotated": "fly to [city: New York]", "intent": "fly"}
    assert get_slots(read_examples(write_table([row]))[0]) == SLOTS


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"entities": [SPAN | {"label": "city", "text": "York"}]}, "offsets 7:15 select 'New York'"),
        ({"entities": [SPAN | {"labels": ["city", "state"]}]}, "several labels"),
        ({"entities": [SPAN | {"label": "a", "children": [SPAN]}]}, "nested slots"),
        ({"entities": [{"startPos": 7, "endPos": 14, "entity": "a"}]}, 'lacks "start" or "end"'),
        ({"arguments": {"count": 1}}, "not among the words"),
        ({"text": "to Rome or to Rome", "slots": {"city": "Rome"}}, "occurs 2 times"),
        ({"tags": "O O B I"}, "tag 3 is 'B'"),
        ({"intent": ["fly", "book"]}, "several intents"),
        ({"intent": json.dumps([SPAN])}, "there is no intent"),
        ({"intent": {"name": "fly", "arguments": {"city": "York"}}}, "there is no intent"),
        ({"intent": '```json\n{"intent": "fly"}\n```'}, "there is no intent"),
        ({"intent": "O O B-city I-city"}, "there is no intent"),
        ({"text": "fly to {City}"}, "placeholder"),
        ({"text": "fly to @city:York"}, "placeholder"),
        ({"text": "fly to <city>York</city>"}, "XML tags"),
        ({"text": "fly to [York] (city)"}, "a space or a full-width bracket"),
        ({"text": 'fly to [York] {"entity": "city"}'}, "a space or a full-width bracket"),
        ({"text": "fly to [York]\uff08city\uff09"}, "a space or a full-width bracket"),
        ({"text": "fly to [city: York]"}, "may be a slot or words"),
        ({"text": '[{"role": "user", "content": "fly"}]'}, "is JSON"),
        ({"annotated": "[IN:FLY fly to [SL:CITY New York ] ]"}, "TOP parse"),
    ],
)
def test_ambiguous_or_unsupported_rows_are_rejected(write_table, fields, message):
    with pytest.raises(PPCLError, match=rf"a\.jsonl:1: .*{message}"):
        read_examples(write_table([{"text": TEXT, "intent": "fly"} | fields]))
