import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from axolotl_ppcl import evaluate
from axolotl_ppcl.utils.atomic import write_json_lines
from eval import jointbert
from tests.support import tiny
from tests.support.training import ORONYMS


@pytest.mark.parametrize("options", [[], ["--crf"]], ids=["softmax", "crf"])
def test_jointbert_trains_resumes_and_scores_report_twins(
    options, trained_model_directory, encoder_directory, tmp_path, monkeypatch
):
    # Both splits have the same examples, because a tiny encoder can only memorize.
    data_path = tmp_path / "splits.jsonl"
    examples = [replace(example, split=split) for split in ("train", "test") for example in tiny.EXAMPLES]
    write_json_lines(data_path, (example.to_json() for example in examples))
    report = evaluate(trained_model_directory, data_path, perturbations=ORONYMS)
    report.save(tmp_path)
    monkeypatch.setattr("eval.record.RESULTS_DIRECTORY", tmp_path)
    monkeypatch.setattr(jointbert, "ENCODER_LEARNING_RATE", jointbert.HEAD_LEARNING_RATE)
    arguments = [data_path, tmp_path / "report.json", "--encoder", encoder_directory, *options]
    arguments += ["--epochs", 200, "--out", tmp_path / "bert"]
    for attempt in ("trained", "resumed"):
        CliRunner().invoke(jointbert.main, list(map(str, arguments)), catch_exceptions=False)
        scores = json.loads((tmp_path / "bert.json").read_text())["perturbed"]["oronym"]
        assert (scores["exact_match"], scores["twins"]) == (1, len(report.examples["oronym"])), attempt
