import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from axolotl_ppcl import PPCLError, Prediction, Predictor, audit, evaluate
from axolotl_ppcl.data import Labels
from axolotl_ppcl.eval.out_of_scope import OutOfScope, ScopeDecision, score_detection, split_by_scope
from axolotl_ppcl.inference.calibration import Calibration
from axolotl_ppcl.inference.manifest import load_manifest
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.eval.builders import build_examples, build_report
from tests.eval.corpus import DEV, TEST, TRAINED_KIND, write_splits
from tests.support import tiny
from tests.support.cli import run_cli

OUT_OF_SCOPE = [tiny.parse_example(f"no {'more ' * index}tea", "<oos>", id=f"o{index}") for index in range(12)]


def test_auroc_matches_sklearn_with_ties():
    scores = np.random.default_rng(0).random(90).round(1) + (labels := np.arange(90) < 60) / 4
    decisions = [ScopeDecision(score, None) for score in scores.round(1)]
    result = score_detection("oos", decisions[:60], decisions[60:], seed=0)
    low, high = result["intervals"]["auroc"]
    assert low < result["auroc"] == pytest.approx(roc_auc_score(labels, scores.round(1)))
    assert result["auroc"] < high and result["recall"] is None


def test_report_counts_abstentions_and_escapes_markup(tmp_path):
    examples = [replace(example, words=("<img>",)) for example in OUT_OF_SCOPE[:4]]
    outputs = [("order", 0.1), ("<oos>", 0.7), (None, None), ("<u>", 0.6)]
    predictions = [Prediction(("<img>",), intent=intent, in_scope_score=score) for intent, score in outputs]
    out_of_scope = OutOfScope(examples, {"model": predictions}, {"model": Calibration(in_scope_threshold=0.5)})
    report = build_report(build_examples(2), out_of_scope=out_of_scope)
    clean = report.predictions["model"]["clean"]
    clean[:] = [replace(clean[0], in_scope_score=0.9), replace(clean[1], in_scope_score=0.4)]
    scores = report.to_json()["out_of_scope"]["model"]
    assert [scores[key] for key in ("auroc", "recall", "false_abstention_rate", "threshold")] == [0.75, 0.75, 0.5, 0.5]
    report.save(tmp_path)
    html = (tmp_path / "report.html").read_text()
    assert "1 out-of-scope rows that" in html and "&lt;img&gt;" in html
    assert not any(markup in html for markup in ("<img>", "<oos>", "<u>"))


def test_split_rejects_missing_label_and_only_out_of_scope_rows():
    assert split_by_scope(TEST, None, "<oos>") == (TEST, [])
    with pytest.raises(PPCLError, match=r"No row has the out-of-scope intent 'oos'.*<oos>"):
        split_by_scope(OUT_OF_SCOPE, "oos")
    with pytest.raises(PPCLError, match="All 12 rows"):
        split_by_scope(OUT_OF_SCOPE, None, "<oos>")


@pytest.mark.parametrize(("row_count", "has_note"), [(1, False), (12, True)])
def test_frequent_unknown_intent_suggests_option(row_count, has_note):
    report = build_report(build_examples(20) + OUT_OF_SCOPE[:row_count], labels={"model": Labels(("order",))})
    assert ("--out-of-scope '<oos>'" in report.format_table()) == has_note
    assert "out_of_scope" not in report.to_json()


def test_eval_matches_predictor_abstentions(model_directory, tmp_path):
    data_path = write_splits(tmp_path / "data.jsonl", test=OUT_OF_SCOPE + TEST)
    write_json_lines(pairs_path := tmp_path / "log.jsonl", [{"id": id, "text": "rain"} for id in ("o1", TEST[0].id)])
    options = ["--data", data_path, "--out-of-scope", "<oos>", "--threshold", 0.9, "--baseline", model_directory]
    options += ["--perturb", TRAINED_KIND, "--pairs", pairs_path, "--out", tmp_path / "out"]
    assert "AUROC" in run_cli("eval", model_directory, *options).stdout
    content = json.loads((tmp_path / "out/report.json").read_text())
    records = Predictor(model_directory, threshold=0.9).predict(example.text for example in OUT_OF_SCOPE)
    scores = content["out_of_scope"]["model"]
    assert scores["recall"] == sum(record["abstain"] for record in records) / 12
    assert (scores["threshold"], content["out_of_scope"]["baseline"]["threshold"]) == (0.9, 0)
    assert (scores["in_scope_rows"], scores["out_of_scope_rows"], content["clean"]["model"]["rows"]) == (30, 12, 30)
    assert all(row["intent"] != "<oos>" for rows in content["examples"].values() for row in rows)
    assert "left out" not in content["notes"].get("log", "")


def test_saved_intent_is_default_and_free_decoding_gives_null(model_directory):
    load_manifest(model_directory)._replace(calibration=Calibration(out_of_scope_intent="<oos>")).save(model_directory)
    scores = evaluate(model_directory, [TEST[0], OUT_OF_SCOPE[0]], free=True).out_of_scope_scores["model"]
    assert [scores[key] for key in ("auroc", "recall", "false_abstention_rate", "threshold")] == [None] * 4
    assert "out_of_scope" not in evaluate(model_directory, TEST[:1]).to_json()


def test_audit_calibrates_on_in_scope_examples(model_directory, tmp_path):
    options = {"perturbations": [], "save_calibration": False}
    expected = audit(model_directory, TEST, dev=DEV, **options).to_json()["audit"]
    report = audit(model_directory, TEST + OUT_OF_SCOPE, dev=DEV + OUT_OF_SCOPE, out_of_scope="<oos>", **options)
    report.save(tmp_path / "out")
    assert report.findings.calibration_fit.row_count == expected["fit"]["rows"]
    assert report.findings.confidence["clean"].selective_accuracy.value == 1
    assert report.to_json()["out_of_scope"]["model"]["confidence_threshold"] == report.findings.calibration.threshold
