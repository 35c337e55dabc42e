"""JSON documents."""

import json

import pytest

from axolotl_ppcl import read_examples
from tests.support.files import write_file

ROW = {"text": "hi", "intent": "greet"}
CHUNKS = [{"text": "to "}, {"text": "Oslo", "alias": "city"}]


def test_clinc_pairs_get_splits_from_keys(tmp_path):
    document = {"train": [["a", "x"]], "val": [["b", "x"]], "test": [["c", "x"]], "oos_test": [["d", "oos"]]}
    examples = read_examples(write_file(tmp_path, "a.json", json.dumps(document)))
    assert [(example.text, example.split) for example in examples] == [
        ("a", "train"),
        ("b", "dev"),
        ("c", "test"),
        ("d", "test"),
    ]


def test_top_level_keys_are_splits(tmp_path):
    path = write_file(tmp_path, "a.json", json.dumps({"train": [ROW], "test": [ROW | {"intent": "other"}]}))
    assert [example.intent for example in read_examples(path, "test")] == ["other"]


@pytest.mark.parametrize(
    ("name", "content", "pattern"),
    [
        ("a.json", '{"train": [{"a": 1}], "train": [{"a": 2}]}', ":1: this object has the key 'train' twice"),
        ("a.json", {"train": [ROW], "test": ["hi"]}, ".*expected an object"),
        ("a.json", {"fly": [{"data": CHUNKS}]}, ".*has 'alias' but no"),
        (
            "a.json",
            '[\n{"text": "{", "intent": "i"},\n{"text": "b",\n"x": {}}]',
            r":3 \(example 2\): there is no intent",
        ),
        ("a.json", '[\n{"text": "a"}\n{}]', ":3: this is not JSON"),
        ("a.json", [ROW | {"entities": [{"start": 8, "end": 14, "entity": "time"}]}], ".*outside the text"),
        ("a.json", '{"intents": {"i": {"utterances": [{"text": "a"}]}}}', ".*not a Snips utterance"),
        ("a.json", '[{"text": "a", "intent": "i"}]\n[]', ":2: this is not JSON"),
        ("a.json", json.dumps(ROW) + "\nhi", ":2: this is not JSON"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_error_has_line_and_cause(assert_rejected, name, content, pattern):
    assert_rejected(name, content, pattern)
