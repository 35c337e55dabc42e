"""Errors for recognised formats that have no reader."""

import pytest

from axolotl_ppcl import PPCLError, read_examples
from tests.support.files import write_file

ROW = {"text": "hi", "intent": "greet"}
CHUNKS = [{"text": "to "}, {"text": "Oslo", "alias": "city"}]


@pytest.mark.parametrize(
    ("name", "content", "pattern"),
    [
        ("a.xlsx", "PK", ": spreadsheet files are not supported"),
        ("a.csv.gz", "", ": compressed files"),
        ("a.txt", "text\tintent", ": .*--encoding utf-16"),
        ("a.json", {"name": "fly", "userSays": [{"data": CHUNKS}]}, ":1: this is a Dialogflow export"),
        ("a.json", [{"data": CHUNKS, "isTemplate": False}], ":1: this is a Dialogflow export"),
        ("a.json", {"luis_schema_version": "7", "utterances": [ROW]}, ":1: this is a LUIS export"),
        ("a.json", {"interactionModel": {}}, ":1: this is an Alexa"),
        ("a.json", {"intents": [{"intent": "i", "examples": [{"text": "a"}]}]}, ":1: this is a Watson"),
        ("a.json", [{"data": {"text": "a"}, "annotations": []}], ":1: this is Label Studio's full JSON"),
        ("a.jsonl", {"messages": [{"role": "user", "content": "hi"}]}, ":1: this row is a chat conversation"),
        ("a.jsonl", {"query": "hi", "answers": '[{"name": "a"}]', "tools": "[]"}, ":1: 'answers' contains tool calls"),
        ("a.jsonl", {"input": "hi", "output": '{"intent": "a"}'}, ":1: 'output' contains tool calls or other JSON"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_error_names_format(assert_rejected, name, content, pattern):
    assert_rejected(name, content, pattern)


def test_wit_export_error_names_readable_directory(tmp_path):
    write_file(tmp_path, "app.json", "{}")
    write_file(tmp_path, "utterances/utterances-1.json", '{"utterances": [{"text": "hi", "intent": "i"}]}')
    with pytest.raises(PPCLError, match=r"Wit\.ai export.* Pass .*utterances"):
        read_examples(tmp_path)
    assert [example.text for example in read_examples(tmp_path / "utterances")] == ["hi"]
