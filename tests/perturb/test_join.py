import pytest

from axolotl_ppcl import PPCLError
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.perturb.join import join_pairs
from tests.support.files import get_slots, write_rows
from tests.support.tiny import parse_example

EXAMPLES = [
    parse_example("rain in [place : rome]", "weather", id="1"),
    parse_example("cancel it", "alarm", id="2"),
    parse_example("cancel it", "order", id="3"),
    parse_example("stop now", "audio", id="4"),
    parse_example("stop now", "audio", id="5"),
    parse_example("ready", "confirm", id="6"),
    parse_example("ready?", "ask", id="7"),
]


def join_rows(directory, *rows):
    return join_pairs(str(write_rows(directory / "log.jsonl", *rows)), EXAMPLES, ReaderOptions(), extra_id_prefix="log")


@pytest.mark.parametrize(
    ("fields", "expected_id"),
    [
        ({"clean": " Rain  in ROME! "}, "1"),
        ({"clean": "rain in rome", "id": 4}, "1"),
        ({"clean": "rain in paris", "id": 1}, None),
        ({"clean": "cancel it"}, None),
        ({"clean": "cancel it", "intent": "order"}, "3"),
        ({"clean": "cancel it", "id": 2}, "2"),
        ({"clean": "stop now", "intent": "order"}, None),
        ({"clean": "ready?"}, "7"),
        ({"clean": "READY"}, None),
    ],
)
def test_clean_text_selects_unambiguous_source(tmp_path, fields, expected_id):
    joined = join_rows(tmp_path, fields | {"text": f"{fields['clean']} um"})
    assert [twin.example.source_id for twin in joined.twins] == ([expected_id] if expected_id else [])
    assert len(joined.twins) + joined.unmatched_count + joined.ambiguous_count == 1
    assert not joined.extra_sources


def test_duplicates_share_their_pairs(tmp_path):
    joined = join_rows(tmp_path, *({"clean": "stop now", "text": text} for text in ("top now", "stop no", "stop")))
    assert [twin.example.source_id for twin in joined.twins] == ["4", "5", "4"]


def test_unrelated_reference_column_leaves_id_join(tmp_path):
    [twin] = join_rows(tmp_path, {"id": 1, "text": "rain in roam", "reference": "#4711"}).twins
    assert twin.example.source_id == "1"


@pytest.mark.parametrize(
    ("labels", "expected_slots"),
    [
        ({"clean": "snow in [oslo](place)"}, [("place", "ozlo")]),
        ({"clean": "snow in oslo", "tags": "O O B-place"}, [("place", "ozlo")]),
        ({"clean": "snow in oslo", "annotated": "snow in [place : oslo]"}, [("place", "ozlo")]),
        ({"clean": "snow in oslo"}, None),
    ],
)
def test_row_labels_describe_clean_text(tmp_path, labels, expected_slots):
    row = labels | {"text": ["uh snow in ozlo", "no in ozlo"], "intent": "weather"}
    joined = join_rows(tmp_path, row, row)
    assert [(source.id, source.text) for source in joined.extra_sources] == [("log:1", "snow in oslo")]
    slots = [get_slots(twin.example) if twin.example.slots_known else None for twin in joined.twins]
    assert slots == [expected_slots] * 4


def test_invalid_row_labels_are_located(tmp_path):
    with pytest.raises(PPCLError, match=r"log\.jsonl:1: 2 words but 1 tags"):
        join_rows(tmp_path, {"clean": "snow today", "text": "no today", "intent": "weather", "tags": "O"})
