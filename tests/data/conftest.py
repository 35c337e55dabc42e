"""Fixtures for the tests of readers and of row parsing."""

import csv
import json

import pytest

from axolotl_ppcl import PPCLError, read_examples
from tests.support.files import write_file, write_rows


@pytest.fixture
def assert_rejected(tmp_path):
    """A function that writes a file and expects a short error in which `pattern` follows the file's name."""

    def assert_file_rejected(name, content, pattern):
        path = write_file(tmp_path, name, content if isinstance(content, str) else json.dumps(content))
        with pytest.raises(PPCLError, match=name + pattern) as error:
            read_examples(path)
        assert len(str(error.value)) < 1000

    return assert_file_rejected


@pytest.fixture
def write_table(tmp_path):
    """A function that writes rows as a.jsonl or a.csv, and returns the path."""

    def write_table_file(rows, suffix=".jsonl"):
        path = tmp_path / f"a{suffix}"
        if suffix == ".jsonl":
            return write_rows(path, *rows)
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return path

    return write_table_file


@pytest.fixture
def write_example_file(tmp_path):
    """A function that writes a CSV or Rasa file with one example, whose text is the file's name."""

    def write_example(name, intent="i", directory=tmp_path):
        rasa_text = f"nlu:\n- intent: {intent}\n  examples: |\n    - {name}\n"
        return write_file(directory, name, rasa_text if name.endswith(".yml") else f"text,intent\n{name},{intent}\n")

    return write_example
