"""A report overwrites no input, and removes the row files of a previous audit."""

import json
import os
import shutil

import pytest

from axolotl_ppcl import PPCLError, evaluate, read_examples
from axolotl_ppcl.eval.output_directory import REPORT_FILES, ROW_FILES
from tests.support import tiny
from tests.support.cli import run_cli


def list_names(directory):
    return {path.name for path in directory.iterdir()}


@pytest.fixture(scope="module")
def report(trained_model_directory, data_path):
    return evaluate(trained_model_directory, data_path)


@pytest.fixture(scope="module")
def audit_directory(trained_model_directory, data_path, tmp_path_factory):
    directory = tmp_path_factory.mktemp("audit")
    run_cli("audit", trained_model_directory, "--data", data_path, "--perturb", "typo", "--out", directory)
    return directory


@pytest.fixture
def output_directory(audit_directory, tmp_path):
    return shutil.copytree(audit_directory, tmp_path / "out")


@pytest.mark.parametrize("command", ["eval", "audit"])
@pytest.mark.parametrize("flag", ["--data", "--pairs", "--train", "--perturb"])
def test_input_as_output_is_rejected_before_model_loads(command, flag, data_path, tmp_path):
    source = shutil.copy(data_path, tmp_path / "report.json")
    options = {"--data": data_path, flag: f"{{pairs: {source}}}" if flag == "--perturb" else source}
    result = run_cli(command, "absent", *sum(options.items(), ()), "--out", tmp_path / "x/..", status=1)
    assert "this is the input" in result.stderr and source.read_text() == data_path.read_text()


@pytest.mark.parametrize("command", ["eval", "audit"])
def test_rejection_creates_no_directory(command, trained_model_directory, data_path, tmp_path):
    def get_error(model, data, output_directory):
        return run_cli(command, model, "--data", data, "--out", output_directory, status=1).stderr

    shutil.copy(data_path, tmp_path / "test.jsonl")
    assert "part of it" in get_error(trained_model_directory, tmp_path, tmp_path / "report")
    assert "absent" in get_error(trained_model_directory, "absent.csv", tmp_path / "report")
    assert "cannot write" in get_error("absent", "absent", data_path / "report")
    assert list_names(tmp_path) == {"test.jsonl"}


@pytest.mark.parametrize("load_source", [str, read_examples])
def test_save_does_not_overwrite_data(trained_model_directory, tmp_path, load_source):
    (source := tmp_path / "report.json").write_text(
        text := json.dumps([example.to_json() for example in tiny.EXAMPLES])
    )
    with pytest.raises(PPCLError, match="this is the input"):
        evaluate(trained_model_directory, load_source(source)).save(tmp_path)
    assert source.read_text() == text


@pytest.mark.parametrize("has_digests", [True, False])
def test_stale_row_files_are_removed_unless_modified(report, output_directory, has_digests):
    if not has_digests:
        content = json.loads((path := output_directory / "report.json").read_text())
        del content["row_files"]
        path.write_text(json.dumps(content))
    (output_directory / "suspects.jsonl").write_text('{"reviewed": true}\n')
    for name in ("report.json", *ROW_FILES):
        os.utime(output_directory / name, (0, 600 if name == "suspects.jsonl" else 0))
    report.save(output_directory)
    assert list_names(output_directory) == {*REPORT_FILES, "suspects.jsonl"}


def test_row_file_is_kept_while_it_is_an_input(trained_model_directory, data_path, report, output_directory):
    options = ["--data", data_path, "--pairs", output_directory / "failures.jsonl", "--out", output_directory]
    run_cli("eval", trained_model_directory, *options)
    assert list_names(output_directory) == {*REPORT_FILES, "failures.jsonl"}
    report.save(output_directory)
    assert list_names(output_directory) == set(REPORT_FILES)


def test_user_files_are_kept(report, tmp_path):
    (tmp_path / "failures.jsonl").write_text("user content")
    for _ in range(2):
        report.save(tmp_path)
    assert (tmp_path / "failures.jsonl").read_text() == "user content"
