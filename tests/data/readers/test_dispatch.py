"""Behaviour that is common to all formats."""

import json

import pytest

from axolotl_ppcl import Example, PPCLError, read_examples
from tests.support import tiny
from tests.support.files import get_slots, write_file, write_rows, write_seq_files

WORDS, TAGS = ["Café", "at", "six", "pm", ",", "please"], ["O", "O", "B-time", "I-time", "O", "O"]
EXPECTED = [Example.from_tags("1", WORDS, TAGS, "book"), Example.from_tags("2", ["no"], ["O"], "no")]
CHUNKS = [
    {"text": "Café at "},
    {"text": "six pm", "entity": "snips/datetime", "slot_name": "time"},
    {"text": ", please"},
]
SNIPS = {"book": [{"data": CHUNKS}], "no": [{"data": [{"text": "no"}]}]}
OFFSETS = [
    {"text": "Café at six pm, please", "intent": "book", "entities": [{"start": 8, "end": 14, "entity": "time"}]},
    {"text": "no", "intent": "no", "entities": []},
]
FILES = {
    "bio.csv": 'text,tags,intent\n"Café at six pm, please",O O B-time I-time O O,book\nno,O,no\n',
    "bilou.tsv": "Utterance\tSlot-Labels\tLabel\nCafé at six pm , please\tO O B-time L-time O O\tbook\nno\tO\tno\n",
    "bare.csv": "UTT;slots;intent\nCafé at six pm , please;Other Other time time Other Other;book\nno;Other;no\n",
    "lists.csv": f"tokens,ner_tags,label\n\"{WORDS}\",\"{str(TAGS).replace(',', '')}\",book\n['no'],['O'],no\n",
    "rasa_style.csv": 'text,intent\n"Café at [six pm](time), please",book\nno,no\n',
    "massive_style.csv": "utt,annot_utt,intent\n"
    '"Café at six pm, please","Café at [time : six pm], please",book\nno,no,no',
    "untidy.csv": "sep=;\nMy export, 2024\n;;\n Text ; Intent ;\nCafé at [six pm](time), please ; book;\n;;\n"
    "Text;Intent\n\nno;no\n",
    "nlu.yml": "nlu:\n- intent: book\n  examples: |\n    - Café at [six pm](time:18), please\n\n"
    "- synonym: a\n  examples: |\n    - b\n- intent: no\n  examples:\n  - text: no\n    metadata: {a: b}\n",
    "snips.json": json.dumps({"intents": {name: {"utterances": rows} for name, rows in SNIPS.items()}}),
    "benchmark.json": json.dumps(SNIPS, indent=1),
    "rasa.json": json.dumps({"rasa_nlu_data": {"common_examples": OFFSETS}}),
    "list.json": json.dumps(OFFSETS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "data": OFFSETS}),
    "lines.json": "\n".join(json.dumps(example.to_json()) for example in EXPECTED),
    "xsid.conll": "# text = Café at six pm, please\n# intent = book\n# slots: 8:14:time\n"
    + "".join(f"{n}\t{word}\tbook\t{tag}\n" for n, (word, tag) in enumerate(zip(WORDS, TAGS, strict=True), 1))
    + "\n# intent = no\n1\tno\tno\tO\n",
    "plain.conll": "-DOCSTART- O\n\n# intent: book\n"
    + "".join(f"{word} {tag}\n" for word, tag in zip(WORDS, TAGS, strict=True))
    + "\n\nno O\n# intent: no\n",
}


@pytest.mark.parametrize("name", FILES)
def test_formats_and_encodings_give_same_examples(tmp_path, name):
    assert read_examples(write_file(tmp_path, name, FILES[name])) == EXPECTED
    windows_text = "\ufeff\r\n" + FILES[name].replace("\n", "\r\n") + "\r\n\r\n"
    assert read_examples(write_file(tmp_path, name.upper(), windows_text)) == EXPECTED
    path = write_file(tmp_path, name, FILES[name], "utf-16")
    with pytest.raises(PPCLError, match=r"not UTF-8 text.*--encoding"):
        read_examples(path)
    assert read_examples(path, encoding="utf-16") == EXPECTED


def test_bom_and_crlf_are_ignored(tmp_path, data_path):
    def convert_to_windows(text):
        return "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n"

    (tmp_path / "w.jsonl").write_bytes(convert_to_windows(data_path.read_text()).encode())
    assert read_examples(tmp_path / "w.jsonl") == tiny.EXAMPLES
    plain_texts = ["a b\n", "O B-x\n", "i\n"]
    assert read_examples(write_seq_files(tmp_path / "w", *map(convert_to_windows, plain_texts))) == read_examples(
        write_seq_files(tmp_path / "p", *plain_texts)
    )


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", "text,intent,\nhi,greet,\nbye,leave,ask Jo", [("hi", "greet"), ("bye", "leave")]),
        ("a.csv", "text, intent, notes\nhi, greet, new\nbye, leave, old", [("hi", "greet"), ("bye", "leave")]),
        ("a.csv", "text,intent,notes\nhi, greet,new\nyo,greet,old", [("hi", "greet"), ("yo", "greet")]),
        ("a.csv", 'text,intent,notes\n"hi, you",greet,new\nyo,greet', [("hi , you", "greet"), ("yo", "greet")]),
        ("a.csv", "text,intent\nhi,greet,\nyo,greet\nbye,leave", [("hi", "greet"), ("yo", "greet"), ("bye", "leave")]),
        ("a.conll", "to O\nOslo B-city\nfly#book\n\nhi O\ngreet", [("to Oslo", "fly#book"), ("hi", "greet")]),
        ("a.conll", "# intent = i\na\tO\n \tO\n\xa0 O\nb\tO\n\tO", [("a b", "i")]),
        ("a.conll", "# intent = i\n7\ta\tO\n8\t \tO\n9\tb\tO", [("a b", "i")]),
        ("a.conll", f"# intent = i\n{'1' * 4400} NUM O", [("1" * 4400, "i")]),
        ("a.yml", "nlu:\n- intent: i\n  examples: |\n    - caf\\u00e9 \\ud83d\\ude42", [("café 🙂", "i")]),
        (
            "a.json",
            json.dumps({"text": "hi", "intent": "greet", "history": [{"text": "yo", "intent": "other"}]}),
            [("hi", "greet")],
        ),
    ],
    ids=lambda value: str(value)[:40],
)
def test_ambiguous_layouts_keep_text_and_intent(tmp_path, name, text, expected):
    assert [(example.text, example.intent) for example in read_examples(write_file(tmp_path, name, text))] == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", "text,tags,intent\na b c,O Other Other,i", [("Other", "b c")]),
        ("a.csv", 'text,tags,intent\na b c,"U-x/y.z,S-x/y.z,B-#",i', [("x/y.z", "a"), ("x/y.z", "b"), ("#", "c")]),
        ("a.csv", "text,tags,intent\n五点叫我,B-time I-time O O,i", [("time", "五 点")]),
        (
            "a.csv",
            "text,intent\n[maria](first name)'s [6:30] 🙂[$5](amount)!,i",
            [("first name", "maria"), ("amount", "$ 5")],
        ),
        ("a.tsv", 'text\tintent\n"[Help](song)" by them\ti', [("song", "Help")]),
        ("a.conll", "# intent = i\n#1 B-rank\n# O\n7 O", [("rank", "#1")]),
        ("a.conll", "# intent = i\n1 B-n\n2 I-n", [("n", "1 2")]),
        ("a.json", json.dumps({"i": [{"data": [{"text": t, "entity": t} for t in "ab"]}]}), [("a", "a"), ("b", "b")]),
    ],
)
def test_edge_case_slots_are_read(tmp_path, name, text, expected):
    assert get_slots(read_examples(write_file(tmp_path, name, text))[0]) == expected


def test_unreadable_files_are_rejected(tmp_path):
    (tmp_path / "latin.jsonl").write_bytes(b"\n\xe9")
    (tmp_path / "bare").mkdir()
    cases = {
        "latin.jsonl": ":2: this is not UTF-8",
        "absent": "No such file",
        "bare": "no seq.in",
        "empty.jsonl": "no examples",
        "rows.txt": "its suffix does not identify a format",
    }
    write_rows(tmp_path / "empty.jsonl")
    write_rows(tmp_path / "rows.txt", OFFSETS[0])
    for name, message in cases.items():
        with pytest.raises(PPCLError, match=message):
            read_examples(tmp_path / name)
