from dataclasses import replace

import pytest

from axolotl_ppcl.data import Labels
from axolotl_ppcl.eval.gate import find_violations
from axolotl_ppcl.eval.sample_size import MIN_GATE_ROWS
from axolotl_ppcl.eval.suite import EvaluationSuite
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.eval.builders import build_examples, build_report, build_twin
from tests.support import tiny
from tests.support.cli import run_cli

EXAMPLES = build_examples(30)


def run_gate(report, max_pdr=0.05, min_accuracy=0.9):
    return "\n".join(find_violations(report, max_pdr, min_accuracy))


def skip_example(words, rng):
    return None


@pytest.mark.parametrize("slot_row_count", [0, 4, 30])
def test_gate_passes_with_30_rows_and_20_twins(slot_row_count):
    examples = build_examples(30, slot_row_count)
    assert run_gate(build_report(examples, list(map(build_twin, examples[:20])), error_ids={"29", "0:twin"})) == ""


def test_pdr_above_limit_fails():
    report = build_report(EXAMPLES, error_ids={"0:twin", "1:twin"})
    assert run_gate(report) == "noise: the intent PDR of 0.0667 is above 0.05."


@pytest.mark.parametrize(
    ("twins", "message"),
    [
        ([], "there are 0. Add rows or twins"),
        ([build_twin(EXAMPLES[0])], "there are 1. Add rows or twins"),
        ([build_twin(EXAMPLES[0], id=str(-index)) for index in range(1, 99)], "there are 1. Add rows or twins"),
        ([build_twin(example, words=example.words) for example in EXAMPLES], "every twin has the same text"),
        ([build_twin(example, spans=(), slots_known=False) for example in EXAMPLES], "slot PDR cannot be measured"),
        ([build_twin(example, slots_known=example.id == "0") for example in EXAMPLES], "slot PDR cannot be measured"),
    ],
)
def test_insufficient_twins_fail(twins, message):
    assert message in run_gate(build_report(EXAMPLES, twins))


def test_twins_must_cover_examples_with_slots():
    examples = build_examples(60, 30)
    assert "slot PDR cannot be measured" in run_gate(build_report(examples, list(map(build_twin, examples[29:]))))


def test_retokenized_pairs_count_as_unchanged(tmp_path):
    examples = [replace(example, words=(*example.words[:-1], "teas?")) for example in EXAMPLES]
    write_json_lines(path := tmp_path / "log.jsonl", ({"id": example.id, "text": example.text} for example in examples))
    suite = EvaluationSuite(examples, [path], (), 0)
    assert list(suite.sets) == ["clean", "log"] and "same text" in suite.notes["log"]
    assert "every twin has the same text" in run_gate(build_report(examples, suite.sets["log"]))


def test_duplicate_utterances_count_once():
    duplicates = [replace(EXAMPLES[0], id=str(index)) for index in range(30)]
    assert "distinct utterances, and there are 1" in run_gate(build_report(duplicates, []), max_pdr=None)


def test_disjoint_slot_labels_fail():
    report = build_report(EXAMPLES, labels={"model": Labels(("order",), ("taste",))})
    message = "knows none of this data's slots (flavour). Use its slot names (taste)"
    assert message in run_gate(report) and message in report.format_table()
    assert run_gate(report, max_pdr=None) == ""


def test_gate_scores_only_unseen_examples():
    error_ids = {"96", "97", "98", "99", *(f"{index}:twin" for index in range(95, 100))}
    report = build_report(build_examples(100), error_ids=error_ids, seen_indices=range(80))
    assert report.clean["model"]["intent_accuracy"] == 0.96
    assert run_gate(report).splitlines() == [
        "clean: the intent accuracy of 0.8000 on unseen rows is below 0.9.",
        "noise: the intent PDR of 0.0625 is above 0.05.",
    ]


@pytest.mark.parametrize("unseen_count", [0, MIN_GATE_ROWS - 1, MIN_GATE_ROWS])
def test_gate_requires_minimum_unseen_count(unseen_count):
    report = build_report(build_examples(40), seen_indices=range(unseen_count, 40))
    assert ("rows that the model has seen" in run_gate(report)) == (unseen_count < MIN_GATE_ROWS)
    assert run_gate(report, None, None) == ""


@pytest.mark.parametrize("command", ["eval", "audit"])
def test_failed_gate_exits_with_status_3_after_saving(command, trained_model_directory, tmp_path):
    examples = [replace(example, words=(*example.words, "now"), intent="audio_stop") for example in tiny.EXAMPLES]
    write_json_lines(path := tmp_path / "mislabelled.jsonl", (example.to_json() for example in examples))
    arguments = ["--data", path, "--out", tmp_path / "out", "--min-accuracy", 1]
    assert "is below 1" in run_cli(command, trained_model_directory, *arguments, status=3).stderr
    assert (tmp_path / "out/report.html").exists()


@pytest.mark.parametrize("command", ["eval", "audit"])
def test_invalid_max_pdr_is_usage_error(command, data_path, tmp_path):
    arguments = [command, tmp_path / "model", "--data", data_path, "--out", tmp_path, "--perturb", "typo", "--max-pdr"]
    assert "Write 1% or 0.01" in run_cli(*arguments, 1, status=2).stderr
    for value in (5, "1.0", "nan", "high"):
        assert "--max-pdr" in run_cli(*arguments, value, status=2).stderr


def test_max_pdr_without_twins_fails(model_directory, corpus_path, tmp_path):
    arguments = ["eval", model_directory, "--data", corpus_path, "--out", tmp_path / "out", "--max-pdr", "100%"]
    assert "needs twins" in run_cli(*arguments, status=2).stderr
    assert "no PDR to check" in run_cli(*arguments, "--perturb", f"{__name__}:skip_example", status=3).stderr
