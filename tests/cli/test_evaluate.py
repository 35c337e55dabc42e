import json
import re
from dataclasses import replace

import pytest

from axolotl_ppcl import Example, evaluate
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny
from tests.support.cli import run_cli
from tests.support.training import ORONYMS, create_recipe, run_training


@pytest.fixture(scope="module")
def undertrained_model_directory(base_model_directory, data_path, tmp_path_factory):
    directory = tmp_path_factory.mktemp("undertrained") / "model"
    run_training(create_recipe(base_model_directory, data_path, directory))
    return directory


def test_pairs_without_slots_count_only_for_intent(trained_model_directory, data_path, tmp_path):
    pairs = [("3", "will it rain in rome"), ("3", "will it rain in"), ("6", "no more"), ("6", ""), ("99", "other")]
    write_json_lines(pairs_path := tmp_path / "log.jsonl", [{"id": id, "text": text} for id, text in pairs])
    result = run_cli("eval", trained_model_directory, "--data", data_path, "--pairs", pairs_path, "--out", tmp_path)
    assert "log: 4 twins" in result.stdout
    assert "scored on the 3 that keep theirs." in result.stdout
    assert "1 of the file's rows" in result.stdout
    perturbed = json.loads((tmp_path / "report.json").read_text())["perturbed"]
    scores = perturbed["log"]["model"]
    assert (scores["twins"], scores["twins_with_slots"], perturbed["log, changed"]["model"]["twins"]) == (4, 3, 2)
    assert (scores["intent_pdr"], scores["slot_pdr"]) == (0.25, 0)


def test_eval_rejects_pairs_without_matching_id(trained_model_directory, data_path, tmp_path):
    write_json_lines(pairs_path := tmp_path / "log.jsonl", [{"id": "99", "text": "other"}])
    options = ["--data", data_path, "--pairs", pairs_path, "--out", tmp_path]
    assert (
        "no row has the id or the text of a clean row"
        in run_cli("eval", trained_model_directory, *options, status=1).stderr
    )


def test_eval_matches_score(trained_model_directory, undertrained_model_directory, data_path, tmp_path):
    twins_path = tmp_path / "twins.jsonl"
    run_cli("perturb", data_path, "--kind", "oronym", "--min-bertscore", 0, "--out", twins_path)
    options = ["--data", data_path, "--perturb", "oronym", "--min-bertscore", 0, "--pairs", twins_path]
    options += ["--baseline", undertrained_model_directory, "--out", tmp_path]
    table = run_cli("eval", trained_model_directory, *options).stdout
    assert re.search(r"clean +score +model +100\.0 \[63\.1, 100\.0\]", table)
    assert re.search("oronym +recovery +model", table)

    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["format_version"], report["seed"], len(report["data"]["sha256"])) == (1, 0, 64)
    assert report["perturbed"]["oronym"] == report["perturbed"]["twins"]
    score_options = ["--gold", data_path, "--pred", tmp_path / "clean.pred", "--json"]
    score_options += ["--perturbed-gold", twins_path, "--perturbed-pred", tmp_path / "twins.pred"]
    for model in ("model", "baseline"):
        for set_name, predictions in report["predictions"][model].items():
            write_json_lines(tmp_path / f"{set_name}.pred", reversed(predictions))
        scores = json.loads(run_cli("score", *score_options).stdout)
        expected = report["clean"][model] | report["perturbed"]["twins"][model]
        for metric in ("intent_accuracy", "slot_f1", "exact_match", "intent_pdr", "slot_pdr"):
            assert scores[metric] == expected[metric]


def test_unparsable_output_is_incorrect_and_reported(undertrained_model_directory, data_path):
    report = evaluate(undertrained_model_directory, data_path, free=True)
    assert [report.clean["model"][key] for key in ("unparsed", "intent_accuracy", "slot_f1")] == [8, 0, 0]
    assert "8 outputs did not parse" in report.format_table()
    assert all("output" in prediction for prediction in report.to_json()["predictions"]["model"]["clean"])


def test_html_report_highlights_changed_words_and_escapes_markup(trained_model_directory, tmp_path):
    source = tiny.EXAMPLES[2]
    words, spans = (*source.words[:4], "<script>alert(1)</script>"), (source.spans[0]._replace(start=0),)
    twin = replace(source, id="t", source_id=source.id, words=words, spans=spans)
    write_json_lines(pairs_path := tmp_path / "<b>.jsonl", [twin.to_json()])
    markup_example = Example.from_tags("9", ["<img>", "{{7*7}}"], ["O", "B-<u>"], "<i>unseen</i>", domain="alarm")
    examples = [*tiny.EXAMPLES, markup_example]
    report = evaluate(trained_model_directory, examples, perturbations=ORONYMS, pairs=[pairs_path])
    report.save(tmp_path)
    html = (tmp_path / "report.html").read_text()

    assert report.clean["model"]["intent_accuracy"] == 8 / 9
    assert "in <mark>rome</mark>" in html and "in <mark>&lt;script&gt;alert(1)&lt;/script&gt;</mark>" in html
    assert "&lt;i&gt;unseen&lt;/i&gt;" in html and "{{7*7}}" in html
    assert not re.search(r"<(script|img|i|u|link)\b|<b><b>|https?://", html)
