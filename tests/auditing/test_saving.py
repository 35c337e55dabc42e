import json
import shutil
from dataclasses import replace

import pytest

from axolotl_ppcl import PPCLError, Predictor, audit
from axolotl_ppcl.inference.calibration import UNCALIBRATED, Calibration
from axolotl_ppcl.inference.manifest import load_manifest
from tests.eval.corpus import DEV, TEST, write_splits
from tests.support.cli import run_cli


def copy_with_calibration(model_directory, output_directory, calibration):
    manifest_path = shutil.copytree(model_directory, output_directory) / "ppcl.json"
    manifest_path.write_text(json.dumps(json.loads(manifest_path.read_text()) | {"calibration": calibration}))
    return output_directory


def test_audit_saves_calibration_of_held_out_examples(model_directory, corpus_path, tmp_path):
    result = run_cli("audit", model_directory, "--data", corpus_path, "--search-rows", 0, "--out", tmp_path / "out")
    findings = json.loads((tmp_path / "out/report.json").read_text())["audit"]
    assert (findings["fit"]["rows"], findings["training_data"]["rows"]) == (40, 240)
    assert load_manifest(model_directory).calibration == Calibration(**findings["calibration"]) != UNCALIBRATED
    assert "calibration is saved" in result.stdout
    assert not Predictor(model_directory).predict(TEST[0].text)[0]["abstain"]


def test_saving_can_be_disabled(model_directory):
    manifest_text = (model_directory / "ppcl.json").read_text()
    findings = audit(model_directory, DEV, dev=DEV, perturbations=[], save_calibration=False).findings
    assert findings.calibration_fit and "optimistic" in findings.notes[0]
    assert (model_directory / "ppcl.json").read_text() == manifest_text


def test_failed_audit_saves_no_calibration(model_directory, corpus_path, tmp_path):
    command = ["audit", model_directory, "--search-rows", 0, "--dev", corpus_path, "--out", tmp_path / "out", "--data"]
    mislabelled_path = write_splits(
        tmp_path / "wrong.jsonl", test=[replace(example, intent="alarm") for example in TEST]
    )
    result = run_cli(*command, mislabelled_path, "--min-accuracy", 0.9, status=3)
    assert "not saved, as the model fails" in result.stdout
    # The check before the audit cannot detect this: the parent of the link's target is a file.
    (tmp_path / "out/report.html").unlink()
    (tmp_path / "out/report.html").symlink_to(corpus_path / "report.html")
    assert "cannot write" in run_cli(*command, corpus_path, status=1).stderr
    assert load_manifest(model_directory).calibration == UNCALIBRATED


def test_stored_threshold_changes_only_abstain(trained_model_directory, tmp_path):
    texts = ["no more", "zebra crossing quiz"]
    in_domain, out_of_domain = Predictor(trained_model_directory).predict(texts)
    calibration = {"threshold": (in_domain["confidence"] + out_of_domain["confidence"]) / 2}
    predictor = Predictor(copy_with_calibration(trained_model_directory, tmp_path / "copy", calibration))
    assert predictor.predict(texts) == [in_domain, out_of_domain | {"abstain": True}]


@pytest.mark.parametrize("calibration", [{"intent_temperature": 0}, {"threshold": "high"}, {"unknown_key": 1}, None])
def test_invalid_stored_calibration_is_rejected(trained_model_directory, tmp_path, calibration):
    with pytest.raises(PPCLError, match="damaged"):
        Predictor(copy_with_calibration(trained_model_directory, tmp_path / "copy", calibration))
