"""Reading lookups, regexes and synonyms."""

import json
import pickle

import pytest

from axolotl_ppcl import read_examples
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.slot_lexicon import SlotLexicon, read_slot_lexicon, scan_slot_lexicon
from tests.support.files import write_file

RASA_YAML = r"""nlu:
- intent: fly
  examples: |
    - from [NYC](city:New York) to [LA]{"entity": "city", "role": "to", "value": "Los Angeles"} via [Rome](city)
- lookup: city
  examples: |
    - Oslo
    - Z\u00fcrich
    - Oslo
- regex: code
  examples: |
    - \d{5}
- synonym: New York
  examples:
  - text: big apple
"""
EXPECTED = SlotLexicon(
    {"city": ("Oslo", "Zürich")},
    {"code": (r"\d{5}",)},
    {"city": {"NYC": "New York", "LA": "Los Angeles"}, "": {"big apple": "New York"}},
)


def read_lexicon(source):
    return read_slot_lexicon(source, ReaderOptions())


def test_rasa_yaml(tmp_path):
    lexicon = read_lexicon(write_file(tmp_path, "nlu.yml", RASA_YAML))
    assert lexicon == pickle.loads(pickle.dumps(lexicon)) == EXPECTED
    assert lexicon.collect_phrases([]) == {"city": ["LA", "NYC", "Oslo", "Zürich", "big apple"]}


def test_rasa_json(tmp_path):
    slots = [(0, 3, "New York"), (4, 6, "Los Angeles"), (7, 11, "Rome")]
    entities = [{"start": start, "end": end, "entity": "city", "value": value} for start, end, value in slots]
    sections = {
        "regex_features": [{"name": "code", "pattern": r"\d{5}"}],
        "lookup_tables": [{"name": "city", "elements": ["Oslo", "Zürich"]}, {"name": "dish", "elements": "dish.txt"}],
        "entity_synonyms": [{"value": "New York", "synonyms": ["big apple"]}],
        "common_examples": [{"text": "NYC LA Rome", "intent": "fly", "entities": entities}],
    }
    path = write_file(tmp_path, "nlu.json", json.dumps({"rasa_nlu_data": sections}, indent=1))
    lexicon, [error] = scan_slot_lexicon(path, ReaderOptions())
    assert lexicon == EXPECTED and str(error).startswith(f'{path}:17: expected "name", and "elements" as a list')


@pytest.mark.parametrize("use_synonyms", [True, False])
def test_snips_entity_serves_its_slots(tmp_path, use_synonyms):
    chunks = [{"text": "Rome", "entity": "city", "slot_name": name} for name in ("origin", "goal")]
    entities = {
        "city": {"data": [{"value": "New York", "synonyms": ["NYC"]}], "use_synonyms": use_synonyms},
        "dish": {"data": [{"value": "soup"}]},
        "snips/datetime": {},
    }
    document = {"intents": {"fly": {"utterances": [{"data": chunks}]}}, "entities": entities}
    assert read_lexicon(write_file(tmp_path, "snips.json", json.dumps(document))) == SlotLexicon(
        {"origin": ("New York",), "goal": ("New York",), "dish": ("soup",)},
        synonyms={"origin": {"NYC": "New York"}, "goal": {"NYC": "New York"}} if use_synonyms else {},
    )


def test_directory_merges_training_files(tmp_path):
    write_file(tmp_path, "data/nlu.yml", RASA_YAML)
    write_file(tmp_path, "data/towns.yml", "nlu:\n- lookup: city\n  examples: |\n    - Bath\n")
    write_file(tmp_path, "tests/nlu.yml", "nlu:\n- intent: fly\n  examples: |\n    - [SF](city:San Francisco)\n")
    lexicon = read_lexicon(tmp_path)
    assert lexicon == SlotLexicon.merge(EXPECTED, SlotLexicon({"city": ("Oslo", "Bath")}))
    assert lexicon.values == {"city": ("Oslo", "Zürich", "Bath")}


@pytest.mark.parametrize("pattern", ["(", "a)(b", "*a"])
def test_invalid_regex_is_logged_and_skipped(tmp_path, caplog, pattern):
    path = write_file(tmp_path, "nlu.yml", RASA_YAML.replace(r"\d{5}", f"\\d{{5}}\n    - {pattern}"))
    assert read_examples(path) and read_lexicon(path) == EXPECTED
    assert f"{path}:13: the regex {pattern!r} is invalid" in caplog.text


def test_other_sources_have_empty_lexicon(tmp_path):
    paths = [write_file(tmp_path, "a.csv", "text,intent\n[a](b:c),d\n"), write_file(tmp_path, "b.json", "[]")]
    assert not any(map(read_lexicon, [*paths, tmp_path, "public:snips", "owner/name"]))
