"""`ppcl suggest`."""

import csv
import json

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from axolotl_ppcl import PPCLError, Predictor, read_examples
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.unlabelled import read_utterance_log
from axolotl_ppcl.workflows.suggestion.selection import compute_uncertainty, select_diverse_texts
from tests.support import tiny
from tests.support.cli import run_cli
from tests.support.files import get_slots, write_file

LOG_FILES = {
    "log.txt": "\ufeffHi, there\r\n\r\nstop\r\nhi  there!\r\nhi there!\r\n",
    "log.csv": 'time;Utterance\n1;Hi, there\n2;\n3;stop\n4;"hi\nthere!"\n5;hi there!\n',
    "one_column.csv": "text\nHi, there\nstop\nhi there!\nhi there!\n",
    "log.jsonl": '{"text": "Hi, there"}\n{"words": ["stop"]}\n{"text": "hi there!"}\n{"query": "hi there!"}\n',
    "nlu.yml": "nlu:\n- intent: a\n  examples: |\n    - Hi, there\n    - stop\n    - hi [there](b)!\n    - hi there!\n",
}


@pytest.mark.parametrize("name", LOG_FILES)
def test_log_duplicates_are_merged_and_counted(name, tmp_path):
    utterances = read_utterance_log(str(write_file(tmp_path, name, LOG_FILES[name])), ReaderOptions())
    assert [(item.text, item.occurrence_count) for item in utterances] == [("hi there!", 3), ("stop", 1)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("log.txt", "\n \n", "no utterances"),
        ("log.csv", "time,body\n1,stop\n", r"log\.csv:2: there is no text among time, body.*--column text=NAME"),
        ("log.csv", 'time,text\n1,"stop\n2,go\n', r"log\.csv:3: invalid quoting"),
        ("log.xlsx", "", "Save each sheet as CSV"),
    ],
)
def test_invalid_log_raises(name, content, message, tmp_path):
    with pytest.raises(PPCLError, match=message):
        read_utterance_log(str(write_file(tmp_path, name, content)), ReaderOptions())


def test_uncertainty_is_one_minus_margin():
    rankings = [[0.5, 0.3, 0.2], [1.0], [0.8], [0.3]]
    assert list(map(compute_uncertainty, rankings)) == pytest.approx([0.8, 0, 0.4, 1])


def test_selection_takes_one_text_from_each_uncertain_group():
    texts = [*(f"where is my order {number}" for number in range(5)), "refund please", "refund pls", "hello"]
    selected = select_diverse_texts(texts, np.array([0.9] * 5 + [0.7, 0.6, 0.01]), 2)
    assert selected[0] < 5 and selected[1] == 5


def test_lazy_selection_matches_exhaustive_greedy_selection():
    rng, words = np.random.default_rng(0), [word for example in tiny.EXAMPLES for word in example.words]
    texts, weights = [" ".join(rng.choice(words, 5)) for _ in range(60)], rng.random(60)
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True).fit_transform(texts)
    similarities, coverage, expected = (vectors @ vectors.T).toarray(), np.zeros(60), []
    for _ in range(10):
        expected.append((np.maximum(similarities, coverage) @ weights).argmax())
        coverage = np.maximum(coverage, similarities[expected[-1]])
    assert select_diverse_texts(texts, weights, 10) == expected


@pytest.mark.parametrize("model_fixture", ["tagger_directory", "trained_model_directory"])
def test_uncertain_utterance_is_selected_and_training_rows_are_skipped(model_fixture, request, tmp_path):
    model_directory, output_path = request.getfixturevalue(model_fixture), tmp_path / "next.jsonl"
    texts = ["will it rain in rome today", "7", "drop more coat"]
    log_path = write_file(tmp_path, "log.txt", "\n".join([*texts, "No more!", "a" * 5001, "stop " * 600]))
    result = run_cli("suggest", model_directory, log_path, "--out", output_path, "--count", 1)
    assert "Skipped 1 invalid rows. The first is" in result.stderr and "log.txt:5" in result.stderr
    assert "1 utterances that are in the model's training" in result.stderr and "cannot process" in result.stderr

    def compute_margin(record):
        return record["intent_ranking"][0]["confidence"] - record["intent_ranking"][1]["confidence"]

    expected = min(Predictor(model_directory).predict(texts), key=compute_margin)
    row = json.loads(output_path.read_text())
    assert (row["text"], row["intent"], row["predicted_intent"]) == (expected["text"], None, expected["intent"])


@pytest.mark.parametrize(("suffix", "delimiter"), [(".csv", ","), (".tsv", "\t")])
def test_sheet_is_training_data_once_labelled(suffix, delimiter, tagger_directory, tmp_path):
    log_path = write_file(tmp_path, "log.txt", 'will it rain in Rome, "é"?\n=1+1\n=1+1\n')
    run_cli("suggest", tagger_directory, log_path, "--out", output_path := tmp_path / f"next{suffix}")
    content = output_path.read_text(encoding="utf-8-sig")
    rows = list(csv.DictReader(content.splitlines(), delimiter=delimiter))
    assert {row["text"]: row["count"] for row in rows} == {'will it rain in Rome, "é"?': "1", " =1+1": "2"}
    with pytest.raises(PPCLError, match="the intent is empty"):
        read_examples(output_path)

    output_path.write_text(content.replace(delimiter * 2, f"{delimiter}labelled{delimiter}"), encoding="utf-8-sig")
    formula, weather = sorted(read_examples(output_path), key=lambda example: example.text)
    assert ("".join(formula.words), formula.intent, weather.domain) == ("=1+1", "labelled", "weather")
    assert ("place", "Rome") in get_slots(weather)


def test_unusable_output_or_log_is_rejected(tagger_directory, data_path, tmp_path):
    for output_path, message in [
        (data_path, "this is the input"),
        (tmp_path / "next.xlsx", ".csv, .tsv or .jsonl"),
        (tmp_path / "next.csv", "labelled already"),
    ]:
        assert message in run_cli("suggest", tagger_directory, data_path, "--out", output_path, status=1).stderr
