"""No audited example leaks into calibration or into the twins for training."""

import shutil
from dataclasses import replace

from axolotl_ppcl import audit
from axolotl_ppcl.auditing.splits import AuditSplits
from axolotl_ppcl.data.training_hashes import hash_utterances
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.eval.corpus import TEST, UNTRAINED_KIND
from tests.support import tiny
from tests.support.cli import run_cli


def test_test_file_is_not_used_as_train_split(data_path, tmp_path):
    test_path = tmp_path / "test.jsonl"
    write_json_lines(test_path, (example.to_json() | {"age": 31.0} for example in tiny.EXAMPLES[:2]))
    splits = AuditSplits.from_sources(test_path, groups=["age"])
    assert (splits.train, splits.dev, splits.audited[0].get_group("age")) == ([], [], "31")
    assert AuditSplits.from_sources(test_path, train=data_path).separate_train == tiny.EXAMPLES[2:]


def test_training_examples_give_no_calibration_or_twins(trained_model_directory, data_path, tmp_path):
    manifest_text = (trained_model_directory / "ppcl.json").read_text()
    for options in ([], ["--dev", shutil.copy(data_path, tmp_path / "copy.jsonl")]):
        result = run_cli("audit", trained_model_directory, "--data", data_path, *options, "--out", tmp_path / "out")
        assert "no calibration was fitted" in result.stdout and "Without separate training rows" in result.stdout
        assert (tmp_path / "out/training_twins.jsonl").read_text() == ""
    assert (trained_model_directory / "ppcl.json").read_text() == manifest_text


def test_training_twins_exclude_audited_utterances(model_directory, seen_examples):
    copies = [replace(example, id=f"copy-{example.id}", words=(*example.words, "?")) for example in TEST]
    report = audit(model_directory, TEST, train=[*seen_examples, *copies], perturbations=[UNTRAINED_KIND])
    assert report.failures and report.training_twins
    assert hash_utterances(report.training_twins).isdisjoint(hash_utterances([*report.failures, *TEST]))
    assert {twin.source_id for twin in report.training_twins} <= {example.id for example in seen_examples}


def test_training_twins_exclude_pairs_of_audited_ids(model_directory, seen_examples, tmp_path):
    audited, train = (
        [replace(example, id=str(index)) for index, example in enumerate(examples) if example.intent == "alarm"]
        for examples in (TEST, seen_examples)
    )
    pairs = [
        {"id": example.id, "text": f"{' '.join(example.words[:2])} rain in {example.words[-1]}"} for example in audited
    ]
    write_json_lines(path := tmp_path / "pairs.jsonl", pairs)
    report = audit(model_directory, audited, train=train, perturbations=[{"pairs": str(path)}])
    assert report.failures and not report.training_twins
