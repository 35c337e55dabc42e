import re
from dataclasses import replace

import pytest

from axolotl_ppcl.data import Labels
from axolotl_ppcl.eval.gate import find_violations
from tests.eval.builders import build_examples, build_report
from tests.eval.corpus import TEST, write_splits
from tests.support.cli import run_cli

EXAMPLES = build_examples(22)


def build_comparison_report(error_ids, baseline_error_ids, **fields):
    report, baseline = build_report(EXAMPLES, [], error_ids, **fields), build_report(EXAMPLES, [], baseline_error_ids)
    return replace(report, predictions={"baseline": baseline.predictions["model"], **report.predictions})


def run_gate(report, max_regression):
    return "\n".join(find_violations(report, max_regression=max_regression))


def test_comparison_reports_broken_rows_and_label_changes(tmp_path):
    labels = {"model": Labels(("order", "<u>"), ("flavour",)), "baseline": Labels(("order",), ("flavour", "size"))}
    report = build_comparison_report({"0", "1"}, {"1", "2", "3", "4"}, labels=labels)
    predictions = report.predictions["model"]["clean"]
    predictions[5] = replace(predictions[5], spans=())
    comparison = report.to_json()["comparison"]
    assert [row["id"] for row in comparison["broken"]] == ["0", "5"]
    assert (comparison["fixed_rows"], comparison["regression_rate"]) == (3, 2 / 18)
    assert comparison["difference"]["intent_accuracy"] == pytest.approx(2 / 22)
    assert comparison["by_intent"] == {"order": {"rows": 22, "model": 20 / 22, "baseline": 18 / 22}}
    assert list(comparison["labels"].values()) == [["<u>"], [], [], ["size"]]
    assert re.search(r"clean +difference +model +9\.1 \[-", report.format_table())
    assert "Intents added: 1, slots removed: 1." in report.format_table()
    report.save(tmp_path)
    html = (tmp_path / "report.html").read_text()
    assert "2 correct with the baseline" in html and "&lt;u&gt;" in html and "<u>" not in html


def test_difference_interval_is_paired():
    error_ids = set(map(str, range(11)))
    low, high = build_comparison_report(error_ids, error_ids).comparison.difference["intervals"]["intent_accuracy"]
    assert -low == pytest.approx(high) and 0 < high < 0.16
    assert "comparison" not in build_report(EXAMPLES).to_json()


def test_gate_limits_broken_rows_regardless_of_fixed_rows():
    report = build_comparison_report({"0"}, {"1", "2"})
    assert run_gate(report, 0.05) == ""
    assert "1 of the baseline's 20 correct rows broke" in run_gate(report, 0.049)
    assert run_gate(build_comparison_report({"0"}, (), seen_indices=[0]), 0) == ""


@pytest.mark.parametrize("baseline_error_count", [9, 22])
def test_gate_requires_correct_baseline_rows(baseline_error_count):
    report = build_comparison_report((), set(map(str, range(baseline_error_count))))
    assert "regressions cannot be measured" in run_gate(report, 0.5)


def test_max_regression_option(model_directory, corpus_path, tmp_path):
    command = ["eval", model_directory, "--data", corpus_path, "--out", tmp_path / "out", "--max-regression"]
    assert "Add --baseline" in run_cli(*command, "0", status=2).stderr
    assert "Write 1%" in run_cli(*command, "1", "--baseline", model_directory, status=2).stderr
    assert "0 of the baseline's" in run_cli(*command, "0%", "--baseline", model_directory).stdout
    command[3] = write_splits(tmp_path / "small.jsonl", test=TEST[:5])
    assert "cannot be measured" in run_cli(*command, "5%", "--baseline", model_directory, status=3).stderr
