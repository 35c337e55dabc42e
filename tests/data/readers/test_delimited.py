"""CSV and TSV files."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from axolotl_ppcl import read_examples
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.sources import scan_examples
from tests.support.files import get_slots, write_file


@pytest.mark.parametrize("text", ['"a, [b](c)",x\nd,y', "a, [b](c)\tx\nd\ty", "text;intent\na, [b](c);x\nd;y"])
def test_columns_by_number(tmp_path, text):
    examples = read_examples(write_file(tmp_path, "a.csv", text), columns={"text": "1", "intent": "2"})
    assert [(example.text, example.intent, get_slots(example)) for example in examples] == [
        ("a , b", "x", [("c", "b")]),
        ("d", "y", []),
    ]


def test_numeric_header_is_not_a_row(tmp_path):
    [example] = read_examples(write_file(tmp_path, "a.csv", "0,1,2\n7,hi,x"), columns={"text": "1", "intent": "2"})
    assert (example.text, example.intent) == ("hi", "x")


@given(st.lists(st.lists(st.text('ab ,;"\n', max_size=6), min_size=2, max_size=2), min_size=1), st.sampled_from(",;\t"))
def test_each_row_yields_example_or_error(tmp_path_factory, rows, delimiter):
    rows = [["first", "row"], *([f"x{text}", intent] for text, intent in rows)]
    path = tmp_path_factory.mktemp("table") / "a.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([["text", "intent"], *rows])
    results = list(scan_examples(path, None, None, ReaderOptions()))
    assert [getattr(result, "intent", "") for result in results] == [intent.strip() for _, intent in rows]


@pytest.mark.parametrize(
    ("name", "content", "pattern"),
    [
        ("a.csv", "text,intent,notes\nhi, my friend,greet\nno,no,", ":2: an unquoted ','"),
        ("a.csv", "intent,text,notes\ngreet,hi, my friend\nno,no,", ":2: an unquoted ','"),
        ("a.csv", "text,intent,notes\nhi,friend,greet,\nno,no,", ":2: 4 cells under 3 headers"),
        ("a.csv", "text,intent,\nhi,friend,greet\nno,no", ":2: 3 cells under 2 headers"),
        ("a.csv", "text,intent,\nto Oslo,fly,O B-city", ":2: the column 'column 3' seems to contain slots"),
        ("a.csv", "hi,greet", ":1: no header .* --column text=1"),
        ("a.csv", "msg,goal\nhi,greet", ":1: no header names a text and an intent column"),
        ("a.csv", "utterance,sentence,intent\na,b,c", ":1: 'utterance' and 'sentence' could both be the text"),
        ("a.csv", "text,intent,Intent\na,b,c", ":1: 'intent' and 'Intent' could both"),
        ("a.csv", "text,id\na,b", ":2: there is no intent among text, id"),
        ("a.csv", "text,intent\n\nhi, you,greet", ":3: 3 cells under 2 headers"),
        ("a.csv", 'text,intent\n"a\nb",i\n"hi,greet\nbye,bye', ":4: a quote is unpaired"),
        ("a.csv", "text,intent,gold\nat six,i,O B-time", ":2: the column 'gold' seems to contain slots"),
        ("a.csv", "text,tags,intent\nat six,O B_time,i", ":2: tag 2 is 'B_time'"),
        ("a.csv", "text,tags,intent\nat six,none time,i", ":2: no word in this data is tagged O"),
        ("a.csv", "text,intent\nat [six](time,i", ":2: the brackets in"),
        ("a.csv", "text,intent\nat [6](hour)pm,i", ":2: the hour slot '6' does not cover whole words"),
        ("a.csv", "t\0e\0x\0t\0,\0i\0", ":1: this is not UTF-8"),
        ("a.csv", 'text,intent\n"' + "a" * 200_000, ":2: .*far over the limit"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_error_has_line_and_cause(assert_rejected, name, content, pattern):
    assert_rejected(name, content, pattern)
