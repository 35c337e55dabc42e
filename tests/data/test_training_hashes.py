"""The hashes of a model's training rows."""

import pytest

from axolotl_ppcl import Example, PPCLError
from axolotl_ppcl.data.training_hashes import HASHES_FILE_NAME, TrainingHashes
from tests.support.files import write_file


def create_example(text):
    return Example(text, tuple(text.split()), (), "order")


def test_merged_hashes_round_trip(tmp_path):
    first, second, third = map(create_example, ["one tea", "two teas", "the bill"])
    previous_stage = TrainingHashes.from_examples([first], [second], ["typo"])
    TrainingHashes.from_examples([second], [third], ["oronym"]).merge(previous_stage).save(tmp_path)
    assert TrainingHashes.load(tmp_path) == TrainingHashes.from_examples([first, second], [third], ["typo", "oronym"])


def test_file_without_perturbations_loads(tmp_path):
    write_file(tmp_path, HASHES_FILE_NAME, '{"format_version": 1, "trained": ["a"], "held_out": []}')
    hashes = TrainingHashes.load(tmp_path)
    assert hashes == TrainingHashes(frozenset("a"), frozenset())
    hashes.save(tmp_path)
    expected = '{"format_version": 1, "trained": ["a"], "held_out": [], "perturbations": []}\n'
    assert (tmp_path / HASHES_FILE_NAME).read_text() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "damaged"),
        ('{"format_version": 1}', "damaged.*trained"),
        ('{"format_version": 2}', "version 2 is unknown"),
    ],
)
def test_invalid_file_is_rejected(tmp_path, text, message):
    write_file(tmp_path, HASHES_FILE_NAME, text)
    with pytest.raises(PPCLError, match=message):
        TrainingHashes.load(tmp_path)
