"""Which files of a directory are read, and as which split."""

import pytest
from click.testing import CliRunner

from axolotl_ppcl import PPCLError, read_examples
from axolotl_ppcl.cli import main
from tests.support.files import read_joined_texts, write_file


@pytest.mark.parametrize(
    "expected",
    [
        {"blood_test.csv": None, "train_times.csv": None},
        {"blood_test.csv": None, "weather.csv": None},
        {"bot_train.csv": "train", "bot_test.csv": "test", "bot_valid.csv": "dev"},
        {"train.csv": "train", "train_extra.csv": "train", "test_hard.csv": "test"},
        {"train/blood_test.csv": "train", "test/train_times.csv": "test"},
        {"rows.csv": "train", "test.csv": "test"},
        {"data/nlu.yml": "train", "tests/test_nlu.yml": "test"},
        {"data/blood_test.yml": "train", "data/train_times.yml": "train", "tests/cases.yml": "test"},
        {"bot_test.csv": "test"},
    ],
    ids=" ".join,
)
def test_splits_are_inferred_from_paths(tmp_path, write_example_file, expected):
    for index, name in enumerate(expected):
        write_example_file(name, f"intent{index}")
    assert {"".join(example.words): example.split for example in read_examples(tmp_path)} == expected


@pytest.mark.parametrize("names", [("train_small.csv", "final_test.csv"), ("data/nlu.yml", "tests/test_nlu.yml")])
def test_train_and_test_read_disjoint_files(tmp_path, write_example_file, names):
    for name in names:
        write_example_file(name)
    for split, name in zip(("train", "test"), names, strict=True):
        assert read_joined_texts(tmp_path, default_split=split) == read_joined_texts(tmp_path, split=split) == [name]


def test_default_ids_include_inferred_split(tmp_path, write_example_file):
    for name in ("en.training.csv", "test/part-0.csv"):
        write_example_file(name)
    assert [example.id for example in read_examples(tmp_path)] == ["train-1", "test-1"]


@pytest.mark.parametrize("name", ["more.xlsx", "sub/more.csv.gz"])
def test_unreadable_table_is_rejected(tmp_path, write_example_file, name):
    write_example_file("a.csv")
    write_file(tmp_path, name, "binary")
    with pytest.raises(PPCLError, match=f"{name}: .* not supported"):
        read_examples(tmp_path)


def test_skipped_files_are_logged(tmp_path, write_example_file):
    write_example_file("a.csv")
    for name in ("a.xlsx", "a.csv.gz", "~$b.xlsx", "more.txt", "LICENSE.txt", "run.py"):
        write_file(tmp_path, name, "x")
    result = CliRunner().invoke(main, ["check", str(tmp_path)])
    assert result.exit_code == 0 and "skipped a.csv.gz, a.xlsx, more.txt." in result.stderr


def test_reports_and_models_are_ignored(tmp_path, write_example_file):
    outputs = {
        "report": ["report.html", "report.json", "failures.jsonl", "test.jsonl"],
        "model": ["ppcl.json", "config.json", "checkpoint-1/tokenizer.json"],
        "stage": ["recipe.yml", "train.log", "training.json"],
    }
    for directory, names in outputs.items():
        write_example_file(f"{directory}/a.csv")
        for name in names:
            write_file(tmp_path, f"{directory}/{name}", "{}")
    assert read_joined_texts(tmp_path) == ["model/a.csv", "report/a.csv", "stage/a.csv"]
