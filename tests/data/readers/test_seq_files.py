"""Directories of seq.in, seq.out and label."""

import pytest

from axolotl_ppcl import PPCLError, read_examples
from axolotl_ppcl.data import Span
from tests.support.files import write_seq_files


def test_directories_with_and_without_splits(tmp_path):
    write_seq_files(tmp_path / "set/train")
    write_seq_files(tmp_path / "set/valid", "hi\n", "O\n", "greet\n")
    examples = read_examples(tmp_path / "set/train")
    assert [(example.text, example.spans, example.intent) for example in examples] == [
        ("play some jazz", (Span("genre", 2, 3),), "PlayMusic"),
        ("stop", (), "a#b"),
    ]
    assert [example.text for example in read_examples(tmp_path / "set", "dev")] == ["hi"]
    assert [example.id for example in read_examples(tmp_path / "set")] == ["train-1", "train-2", "valid-1"]
    with pytest.raises(PPCLError, match=r"no 'test' split\. Name one of: train, valid"):
        read_examples(tmp_path / "set", "test")
    with pytest.raises(PPCLError, match="has no splits"):
        read_examples(tmp_path / "set/train", "test")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"labels": "PlayMusic\n"}, "label:2: this line is blank or missing"),
        ({"tags": "O O B-genre\nO O\n"}, r"seq\.in:2: 1 words but 2 tags"),
    ],
)
def test_mismatched_files_are_rejected(tmp_path, files, message):
    with pytest.raises(PPCLError, match=message):
        read_examples(write_seq_files(tmp_path / "set", **files))
