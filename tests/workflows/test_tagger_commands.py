"""`ppcl run`, `sweep`, `eval` and `audit` with a tagger."""

import json
import shutil
from dataclasses import replace

import pytest

from axolotl_ppcl.inference.manifest import load_manifest
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny
from tests.support.cli import run_cli
from tests.support.files import write_split_data
from tests.support.training import TAGGER, read_log_history, write_recipe


@pytest.fixture
def split_recipe(tagger_recipe, tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    recipe = write_split_data(tagger_recipe, tmp_path, "train", "dev", "test")
    recipe["datasets"][0]["type"] = TAGGER
    return recipe


def test_run_trains_both_taggers_from_stage1(split_recipe, tmp_path, launched_stages):
    result = run_cli("run", write_recipe(split_recipe | {"ppcl_run": {"stage1": {"max_steps": 20}}}))
    assert launched_stages == ["stage1", "ppcl", "baseline"] and "recovery" in result.stdout
    stage1, ppcl, baseline = (read_log_history(tmp_path / "out" / name)[0] for name in launched_stages)
    assert "js" in ppcl and "js" not in baseline
    assert ppcl["ce_clean"] == pytest.approx(baseline["ce_clean"], abs=1e-3) and ppcl["ce_clean"] < stage1["ce_clean"]
    assert load_manifest(tmp_path / "out/ppcl").format.name == TAGGER


def test_sweep_ranks_taggers(split_recipe, tmp_path, launched_stages):
    trials = {"diverged": {"learning_rate": 10.0}, "stable": {"learning_rate": 1e-4}}
    run_cli("sweep", write_recipe(split_recipe | {"ppcl_run": {"trials": trials}}))
    best, worst = json.loads((tmp_path / "out/sweep/sweep.json").read_text())["trials"]
    assert best["name"] == "stable" and best["mean_exact_match"] > worst["mean_exact_match"]


def test_eval_compares_tagger_with_causal_baseline(tagger_directory, trained_model_directory, data_path, tmp_path):
    options = ["--data", data_path, "--perturb", "typo", "--out", tmp_path / "report"]
    run_cli("eval", tagger_directory, "--baseline", trained_model_directory, *options)
    scores = json.loads((tmp_path / "report/report.json").read_text())["clean"]
    assert scores["model"]["exact_match"] == scores["baseline"]["exact_match"] == 1


def test_audit_saves_tagger_calibration(tagger_directory, data_path, tmp_path):
    model_directory = shutil.copytree(tagger_directory, tmp_path / "model")
    dev_examples = [
        replace(example, id=f"{example.id}-{suffix}", words=(*example.words, suffix))
        for example in tiny.EXAMPLES
        for suffix in ("7", "8", "9", "10")
    ]
    write_json_lines(tmp_path / "dev.jsonl", (example.to_json() for example in dev_examples))
    write_json_lines(tmp_path / "test.jsonl", (example.to_json() for example in tiny.DEV_EXAMPLES))
    options = ["--data", tmp_path / "test.jsonl", "--dev", tmp_path / "dev.jsonl", "--train", data_path]
    run_cli("audit", model_directory, *options, "--perturb", "typo", "--queries", 5, "--out", tmp_path / "audit")
    manifest = load_manifest(model_directory)
    assert manifest.calibration.slot_temperature != 1 and manifest.format == load_manifest(tagger_directory).format
