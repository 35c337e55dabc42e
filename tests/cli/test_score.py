import json

import pytest

from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny
from tests.support.cli import run_cli


@pytest.fixture
def predictions_path(tmp_path):
    return tmp_path / "pred.jsonl"


def compute_scores(gold_path, predictions_path, *options):
    return json.loads(run_cli("score", "--gold", gold_path, "--pred", predictions_path, "--json", *options).stdout)


def test_score_reads_predict_output(trained_model_directory, predictions_path, tmp_path):
    examples, gold_path = tiny.EXAMPLES[::-1], tmp_path / "gold.jsonl"
    write_json_lines(gold_path, (example.to_json() for example in examples))
    result = run_cli("predict", trained_model_directory, *(example.text for example in examples))
    predictions_path.write_text(result.stdout)
    assert compute_scores(gold_path, predictions_path)["exact_match"] == 1
    assert "100.0" in run_cli("score", "--gold", gold_path, "--pred", predictions_path).stdout


@pytest.mark.parametrize("tags", [["Other", "flavour", "Other"], ["O", "U-flavour", "O"]])
def test_score_reads_any_tag_scheme(predictions_path, tags):
    write_json_lines(predictions_path, [{"words": ["bring", "mint", "tea"], "tags": tags, "intent": "order_tea"}])
    assert compute_scores(predictions_path, predictions_path)["slot_f1"] == 1


def test_score_reads_rasa_parse_output(predictions_path, tmp_path):
    gold_path = tmp_path / "gold.csv"
    gold_path.write_text("text,intent\nbring [mint](flavour) tea,order\nno [rum](flavour),order\n")
    entity = {"entity": "flavour", "start": 6, "end": 10, "value": "mint"}
    rows = [
        {"text": "bring mint tea", "intent": {"name": "order", "confidence": 0.9}, "entities": [entity]},
        {"text": "no rum", "intent": {"name": None, "confidence": 0}, "entities": []},
    ]
    write_json_lines(predictions_path, rows)
    scores = compute_scores(gold_path, predictions_path)
    assert (scores["intent_accuracy"], scores["slot_f1"]) == (0.5, 2 / 3)
    write_json_lines(predictions_path, rows[::-1])
    assert compute_scores(gold_path, predictions_path) == scores
    write_json_lines(predictions_path, [rows[1], rows[1]])
    assert "not the words of" in run_cli("score", "--gold", gold_path, "--pred", predictions_path, status=1).stderr


@pytest.mark.parametrize(
    ("edit_rows", "message"),
    [
        (lambda rows: rows[1:], "7 predictions for 8 rows"),
        (lambda rows: [rows[1], *rows[1:]], "pred.jsonl:1: these are not the words of"),
        (lambda rows: [*rows[:-1], rows[-1] | {"tags": ["O"]}], "pred.jsonl:8: 4 words but 1 tags"),
        (lambda rows: [{"id": "x", "intent": "a", "tags": []}, *rows[1:]], "pred.jsonl:1: the id 'x'"),
    ],
)
def test_score_rejects_mismatched_predictions(data_path, predictions_path, edit_rows, message):
    write_json_lines(predictions_path, edit_rows([example.to_json() for example in tiny.EXAMPLES]))
    assert message in run_cli("score", "--gold", data_path, "--pred", predictions_path, status=1).stderr


def build_rasa_response(text, *ranking):
    ranking = [{"name": name, "confidence": confidence} for name, confidence in ranking]
    return {"text": text, "intent": ranking[0], "intent_ranking": ranking, "entities": []}


def test_score_reads_rasa_fallback_from_json_array(tmp_path):
    gold_path, path = tmp_path / "gold.csv", tmp_path / "rasa.json"
    gold_path.write_text("text,intent\ntea,order\nrum,order\nsing,oos\ndance,oos\nfly,oos\n")
    responses = [
        build_rasa_response("tea", ("order", 0.9)),
        build_rasa_response("rum", ("nlu_fallback", 0.7), ("order", 0.4)),
        build_rasa_response("sing", ("nlu_fallback", 0.7), ("order", 0.3)),
        build_rasa_response("dance", ("order", 0.8)),
        build_rasa_response("fly", ("oos", 0.99)),
    ]
    path.write_text(json.dumps(responses, indent=2))
    scores = compute_scores(gold_path, path, "--out-of-scope", "oos")
    assert (scores["rows"], scores["intent_accuracy"]) == (2, 1)
    rates = [scores["out_of_scope"][key] for key in ("auroc", "recall", "false_abstention_rate")]
    assert rates == pytest.approx([5 / 6, 2 / 3, 1 / 2])
    assert "AUROC" in run_cli("score", "--gold", gold_path, "--pred", path, "--out-of-scope", "oos").stdout
    assert "No row has" in run_cli("score", "--gold", gold_path, "--pred", path, "--out-of-scope", "x", status=1).stderr


@pytest.mark.parametrize(
    ("in_scope_fields", "out_of_scope_fields", "expected"),
    [
        ({"in_scope_score": 0.9, "confidence": 0}, {"in_scope_score": 0, "confidence": 1, "abstain": True}, [1, 1]),
        ({"confidence": 0.9}, {"confidence": 0.1}, [1, None]),
        ({"abstain": False}, {"abstain": True}, [None, 1]),
        ({"abstain": False}, {"abstain": False}, [None, None]),
        ({}, {}, [None, None]),
    ],
)
def test_out_of_scope_scores_use_available_fields(
    in_scope_fields, out_of_scope_fields, expected, predictions_path, tmp_path
):
    (gold_path := tmp_path / "gold.csv").write_text("text,intent\ntea,order\nsing,oos\n")
    write_json_lines(predictions_path, [{"intent": "order"} | row for row in (in_scope_fields, out_of_scope_fields)])
    scores = compute_scores(gold_path, predictions_path, "--out-of-scope", "oos")["out_of_scope"]
    assert [scores["auroc"], scores["recall"]] == expected


def test_score_uses_predictions_of_rasa_test_results(predictions_path, tmp_path):
    (gold_path := tmp_path / "gold.csv").write_text("text,intent\ntea,order\nrum,order\n")
    results = [
        {"text": text, "intent": "order", "intent_prediction": {"name": name, "confidence": 0.9}}
        for text, name in (("rum", "order"), ("tea", "cancel"))
    ]
    predictions_path.write_text(json.dumps(results))
    assert compute_scores(gold_path, predictions_path)["intent_accuracy"] == 0.5
    gold_path.write_text("text,intent\n[tea](drink),order\nrum,order\n")
    assert "/model/parse" in run_cli("score", "--gold", gold_path, "--pred", predictions_path, status=1).stderr


def test_score_merges_rasa_extractors_and_reads_retrieval_intents(predictions_path, tmp_path):
    row = {"words": ["to", "new", "york", "today"], "tags": ["O", "B-city.to#1", "I-city.to#1", "O"], "intent": "faq/a"}
    write_json_lines(gold_path := tmp_path / "gold.jsonl", [row])
    entities = [
        {"entity": "city", "start": 3, "end": 11, "extractor": "RegexEntityExtractor"},
        {"entity": "city", "start": 7, "end": 11, "extractor": "CRFEntityExtractor"},
        {"entity": "city", "role": "to", "group": "1", "start": 3, "end": 11, "extractor": "DIETClassifier"},
        {"entity": "time", "start": 12, "end": 17, "text": "today", "extractor": "DucklingEntityExtractor"},
    ]
    selectors = {"all_retrieval_intents": ["faq"], "faq": {"response": {"intent_response_key": "faq/a"}}}
    response = build_rasa_response("to new york today", ("faq", 1))
    write_json_lines(predictions_path, [response | {"entities": entities, "response_selector": selectors}])
    assert compute_scores(gold_path, predictions_path)["exact_match"] == 1


def test_score_joins_table_of_pairs(predictions_path, tmp_path):
    (gold_path := tmp_path / "gold.csv").write_text("text,intent\nhello there,greet\ngood night,bye\n")
    (log := tmp_path / "log.csv").write_text("clean,text\nother,udder\nGood night,\"['good knight', 'could night']\"\n")
    write_json_lines(predictions_path, [{"intent": "greet"}, {"intent": "bye"}])
    write_json_lines(twin_path := tmp_path / "twin.jsonl", [{"intent": name} for name in ("greet", "bye", "greet")])
    scores = compute_scores(gold_path, predictions_path, "--perturbed-gold", log, "--perturbed-pred", twin_path)
    assert (scores["twins"], scores["intent_pdr"]) == (2, 0.5)
