"""Distinguishing slot markup from literal brackets."""

import pytest

from axolotl_ppcl import Example, PPCLError, make_twins, read_examples
from axolotl_ppcl.data.words import split_words
from tests.support.files import get_slots

TEXT = "fly to New York"
SLOTS = [("city", "New York")]


def test_literal_brackets_are_words(write_table):
    texts = [
        "order [no: 731] is late",
        "[crosstalk 01:40] hello",
        "open [https://example.org/a]",
        "read [this page](https://example.org/a) or [that](/b.html)",
        "[Fwd: receipt] and [Agent 2: hi]",
        "a[1] is <b>bold</b> {} for jo@example.org",
    ]
    examples = read_examples(write_table([{"text": text, "intent": "i"} for text in texts]))
    assert [(example.words, example.spans) for example in examples] == [(split_words(text), ()) for text in texts]


def test_compact_slots_need_spaced_form_or_annotated_column(write_table):
    rows = [{"text": f"buy [Count: {count}]", "intent": "i"} for count in range(3)]
    path = write_table(rows)
    with pytest.raises(PPCLError, match="may be a slot or words"):
        read_examples(path)
    assert get_slots(read_examples(path, columns={"annotated": "text"})[0]) == [("Count", "0")]
    assert read_examples(path, columns={"annotated": ""})[0].text == "buy [ Count : 0 ]"
    path = write_table([*rows, {"text": "buy [Count : 9]", "intent": "i"}])
    assert get_slots(read_examples(path)[0]) == [("Count", "0")]


@pytest.mark.parametrize("header", ["text", "annotated"])
def test_markup_in_pair_is_parsed(write_table, header):
    example = Example.from_tags("1", TEXT.split(), ["O", "O", "B-city", "I-city"], "fly")
    path = write_table([{"id": "1", header: "fly two [New York](city)"}])
    [twin] = make_twins([example], {"kind": "pairs", "path": str(path)})
    assert (twin.example.text, get_slots(twin.example)) == ("fly two New York", SLOTS)
