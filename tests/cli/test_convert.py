import pytest

from axolotl_ppcl import read_examples
from tests.support import tiny
from tests.support.cli import run_cli


@pytest.fixture
def input_path(tmp_path):
    (tmp_path / "in.csv").write_text("text,intent\nhi,greet\n")
    return tmp_path / "in.csv"


def test_convert_round_trips_examples(data_path, tmp_path):
    assert run_cli("convert", data_path, "--out", tmp_path / "new/out.jsonl").stdout == ""
    assert read_examples(tmp_path / "new/out.jsonl") == tiny.EXAMPLES


def test_convert_rejects_invalid_paths(input_path, tmp_path):
    def get_error(source, output_path):
        return run_cli("convert", source, "--out", output_path, status=1).stderr

    assert "this is the input" in get_error(input_path, input_path)
    assert "part of it" in get_error(tmp_path, tmp_path / "out.jsonl")
    assert "absent: No such file" in get_error("absent", tmp_path / "out.jsonl")
    assert "cannot write" in get_error(input_path, input_path / "out.jsonl")


@pytest.mark.parametrize("name", ["out.csv", "out.yml", "out.parquet", "out.txt", "out.jsonl.gz", "out"])
def test_convert_rejects_suffix_of_other_format(tmp_path, input_path, name):
    (tmp_path / name).write_text("previous")
    assert "End its name with .jsonl" in run_cli("convert", input_path, "--out", tmp_path / name, status=1).stderr
    assert (tmp_path / name).read_text() == "previous"


@pytest.mark.parametrize("name", ["out.jsonl", "OUT.NDJSON", "out.json"])
def test_output_with_accepted_suffix_is_readable(tmp_path, input_path, name):
    run_cli("convert", input_path, "--out", tmp_path / name)
    assert read_examples(tmp_path / name) == read_examples(input_path)


def test_skip_bad_rows_writes_valid_rows(tmp_path, input_path):
    input_path.write_text("msg,intent\nhi,greet\n[un](x)do,undo\nat [six](time),\nyes,affirm\n")
    arguments = ["convert", input_path, "--column", "text=msg", "--out", output_path := tmp_path / "out.jsonl"]
    assert f"{input_path}:3" in run_cli(*arguments, status=1).stderr
    assert not output_path.exists()
    assert run_cli(*arguments, "--skip-bad-rows").stderr.count("Skipped") == 2
    assert [example.text for example in read_examples(output_path)] == ["hi", "yes"]


def test_skip_bad_rows_keeps_output_if_no_row_is_valid(tmp_path, input_path):
    input_path.write_text("text,intent\nhi,\n")
    (output_path := tmp_path / "out.jsonl").write_text("previous")
    result = run_cli("convert", input_path, "--out", output_path, "--skip-bad-rows", status=1)
    assert "every row is invalid" in result.stderr
    assert output_path.read_text() == "previous"
