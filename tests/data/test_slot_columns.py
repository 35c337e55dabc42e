"""Detecting slots in columns that match no field."""

import pytest

from axolotl_ppcl import PPCLError, read_examples

TEXT = "fly to New York"
SPAN = {"start": 7, "end": 15}


@pytest.mark.parametrize(
    "fields",
    [
        {"gold": [SPAN | {"type": "city"}]},
        {"gold": "o o b-city i-city"},
        {"gold": "O O city city"},
        {"gold": [[7, 15, "city"]], "entities": []},
        {"parse": "[IN:FLY fly to [SL:CITY New York ] ]"},
        {"xml": "fly to <city>New York</city>"},
        {"slot_list": "city=New York"},
        {"parameters": {"city": "New York"}},
        {"entity": "city", "start": 7, "end": 15},
    ],
)
def test_slots_in_unmatched_column_are_rejected_unless_ignored(write_table, fields):
    path = write_table([{"text": TEXT, "intent": "fly"} | fields])
    with pytest.raises(PPCLError, match=r"a\.jsonl:1: the column .*--column tags="):
        read_examples(path)
    assert read_examples(path, columns={"tags": ""})[0].spans == ()


def test_metadata_columns_are_not_slots(write_table):
    metadata = {
        "time_slot": "10:30",
        "entity_url": "https://example.com",
        "response": "<speak>O.K.</speak>",
        "meta": {"location": "Paris", "type": "web", "start": 3},
        "segments": [{"start": 0.5, "end": 1.5, "label": "speech"}],
        "label": "e-mail",
        "labels": ["urgent"],
        "mentions": ["@jo"],
        "bio": "O pai do João",
    }
    [example] = read_examples(write_table([{"text": TEXT, "intent": "fly"} | metadata]))
    assert (example.intent, example.spans) == ("fly", ())
