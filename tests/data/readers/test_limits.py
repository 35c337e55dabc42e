"""Limits on nesting, integers, aliases and lengths, in every format."""

import json

import pytest

from axolotl_ppcl import PPCLError, read_examples
from tests.support.files import write_file

ROW = {"text": "hi", "intent": "greet"}
NLU = "nlu:\n- intent: i\n  examples: |\n    - "
DEEP = "[" * 50_000 + "]" * 50_000
LONG_INTEGER = "1" * 5000


@pytest.mark.parametrize(
    ("name", "content", "pattern"),
    [
        ("a.json", DEEP, ":1: .*nested over 100 deep"),
        ("a.jsonl", DEEP, ":1: .*nested over 100 deep"),
        ("a.yml", "nlu: " + DEEP, ":1: .*nested over 100 deep"),
        ("a.csv", "text,intent,entities\na,b," + DEEP, ":2: .*nested over 100 deep"),
        ("a.jsonl", ROW | {"entities": "[(" + "-" * 40_000 + "1,)]"}, ":1: .*not valid JSON"),
        ("a.jsonl", ROW | {"intent": DEEP}, ":1: .*nested over 100 deep"),
        ("a.yml", NLU + '[a]{"entity": ' + "[" * 2000 + "}", ":4: .*nested over 100 deep"),
        ("a.json", f'[{{"id": {LONG_INTEGER}}}]', ":1: .*an integer has over"),
        ("a.jsonl", f'{{"id": {LONG_INTEGER}}}', ":1: .*an integer has over"),
        ("a.yml", NLU + f'[a]{{"entity": "a", "group": {LONG_INTEGER}}}', ":4: .*an integer has over"),
        ("a.jsonl", ROW | {"entities": f"[(0x{LONG_INTEGER}, 1, 'a')]"}, ":1: .*not valid JSON"),
        ("a.jsonl", ROW | {"intent": "a" * 10**6}, ":1: the intent has 1,000,000 characters"),
        ("a.jsonl", ROW | {"tags": ["B-" + "a" * 2000]}, ":1: the slot name has 2,000 characters"),
        ("a.jsonl", ROW | {"slots": {"a": ["hi"] * 10**5}}, ":1: .*overlaps another"),
        ("a.jsonl", ROW | {"entities": [[0, 2, "\ud83d"]]}, ":1: .*surrogate"),
        ("a.jsonl", ROW | {"text": '[a]{"entity": "\\ud83d"}'}, ":1: .*surrogate"),
        ("a.yml", NLU + "a \\ud83d", ":4: .*surrogate"),
        ("a.yml", f"a: &a {'a' * 4000}\nnlu:\n- intent: i\n  examples: [{'*a,' * 9000}]", ":3: aliases repeat"),
        ("a.yml", f"a: &a '#{'a' * 4000}'\nnlu:\n" + "- {intent: i, examples: *a}\n" * 900, r":\d+: aliases repeat"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_input_over_limit_is_rejected(assert_rejected, name, content, pattern):
    assert_rejected(name, content, pattern)


@pytest.mark.parametrize("metadata", [DEEP, LONG_INTEGER, "{"], ids=["deep", "integer", "truncated"])
def test_invalid_parquet_metadata_is_rejected(tmp_path, metadata):
    import pyarrow.parquet

    table = pyarrow.Table.from_pylist([ROW], metadata={"huggingface": metadata})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    with pytest.raises(PPCLError, match=r"a\.parquet: its `huggingface` metadata is not JSON"):
        read_examples(tmp_path / "a.parquet")


@pytest.mark.parametrize("repeated_text", ["a ", "[", "[a](", "[a:", " : ", "a.", "['a' "])
def test_overlong_utterance_is_rejected(tmp_path, repeated_text):
    path = write_file(tmp_path, "a.jsonl", json.dumps({"text": repeated_text * 500_000, "intent": "i"}))
    with pytest.raises(PPCLError, match=r"a\.jsonl:1: .*the limit is 5,000"):
        read_examples(path)
