"""Reading examples: splits, columns and invalid rows."""

import pytest

from axolotl_ppcl import PPCLError, read_examples
from axolotl_ppcl.data import Span
from tests.support import tiny
from tests.support.files import write_file, write_rows

ROW = {"words": ["wake", "me", "at", "five"], "tags": ["O", "O", "O", "B-time"], "intent": "alarm_set"}
MASSIVE_ROW = {
    "id": "7",
    "partition": "dev",
    "scenario": "alarm",
    "intent": "alarm_set",
    "utt": "wake me at five am this week",
    "annot_utt": "wake me at [time : five am] [date : this week]",
}


def test_json_lines_round_trip(data_path):
    assert read_examples(data_path) == tiny.EXAMPLES


def test_massive_annotations(tmp_path):
    chinese_row = MASSIVE_ROW | {
        "id": "8",
        "utt": "五点叫olly起床",
        "annot_utt": "[time : 五点] 叫 [person : olly] 起床",
    }
    path = write_rows(tmp_path / "m.jsonl", MASSIVE_ROW | {"partition": "train"}, MASSIVE_ROW, chinese_row)
    english, chinese = read_examples(path, "validation")
    assert (english.id, english.intent, english.domain) == ("7", "alarm_set", "alarm")
    assert english.tags == ["O", "O", "O", "B-time", "I-time", "B-date", "I-date"]
    assert chinese.words == ("五", "点", "叫", "olly", "起", "床")
    assert chinese.spans == (Span("time", 0, 2), Span("person", 3, 4))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('{"words": ', "this is not JSON"),
        ("[1]", "expected an object"),
        (ROW | {"tags": ["O"]}, "4 words but 1 tags"),
        (ROW | {"tags": ["O", "O", "O", "time"]}, "tag 4 is 'time'"),
        (ROW | {"tags": [0, 0, 0, 1]}, '"tags" is'),
        (ROW | {"words": 5}, '"words" is'),
        (ROW | {"tags": None}, "this row has no tags, but others do"),
        (ROW | {"words": ["a" * 2000] * 4}, "the limit is 5,000"),
        (ROW | {"words": [], "tags": []}, "is empty"),
        (ROW | {"words": ["a", " ", "c", "d"]}, "is empty"),
        (ROW | {"words": ["a", "\ud83d", "c", "d"]}, "surrogate"),
        (ROW | {"intent": " "}, "the intent is empty"),
        (ROW | {"intent": 1.5}, '"intent" is'),
        (ROW | {"id": 1}, "the id '1' is also at"),
        (MASSIVE_ROW | {"annot_utt": "wake me at [time : five am this week"}, "do not mark a slot"),
        (MASSIVE_ROW | {"annot_utt": "wake me at [time : six]"}, "does not match"),
        (MASSIVE_ROW | {"annot_utt": "wake me at [time : fi]ve am this week"}, "does not cover whole words"),
    ],
)
def test_invalid_row_error_has_file_line_and_cause(tmp_path, row, cause):
    with pytest.raises(PPCLError, match=rf"bad\.jsonl:3: .*{cause}"):
        read_examples(write_rows(tmp_path / "bad.jsonl", ROW, "", row))


def test_row_without_split_is_rejected(tmp_path):
    with pytest.raises(PPCLError, match=":2: other rows name their split"):
        read_examples(write_rows(tmp_path / "mixed.jsonl", ROW | {"split": "train"}, ROW), "train")


def test_default_split_rejects_unsplit_rows_beside_test_rows(tmp_path):
    path = write_file(tmp_path, "a.csv", "text,intent,split\na,i,\nb,i,test\n")
    assert [example.text for example in read_examples(path)] == ["a", "b"]
    with pytest.raises(PPCLError, match=r"a\.csv:2: other rows name their split"):
        read_examples(path, default_split="train")


def test_split_aliases_are_selected(tmp_path):
    names = ["dev", "Dev", "valid.", "\uff44ev", "train"]
    path = write_rows(tmp_path / "spellings.jsonl", *(ROW | {"split": name} for name in names))
    assert [example.split for example in read_examples(path, "validation")] == names[:-1]


@pytest.mark.parametrize(
    "name, text", [("a.csv", "id,text,label\n12.0,2.0,3.0"), ("a.jsonl", '{"id": 12.0, "text": "2.0", "label": 3.0}')]
)
def test_pandas_floats_are_read_as_integers(tmp_path, name, text):
    [example] = read_examples(write_file(tmp_path, name, text))
    assert (example.id, example.text, example.intent) == ("12", "2.0", "3")


def test_intent_only_data_with_custom_columns(tmp_path):
    path = write_file(tmp_path, "a.csv", "text,Message,goal,tags\n7,Hi there!,001,urgent new\n")
    [example] = read_examples(path, columns={"text": "message", "intent": "goal", "tags": ""})
    assert (example.words, example.spans, example.intent) == (("Hi", "there", "!"), (), "001")
