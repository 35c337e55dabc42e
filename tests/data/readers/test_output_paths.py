"""Detecting an output path that is part of an input."""

from axolotl_ppcl.data.readers import is_part_of
from tests.support.files import read_joined_texts, write_file


def test_is_part_of_matches_reader_through_symlinks(tmp_path, write_example_file):
    data = tmp_path / "data"
    write_example_file("a.csv", directory=data)
    (data / "b.csv").symlink_to(write_example_file("outside/b.csv"))
    (data / "linked").symlink_to(write_example_file("linked/c.csv").parent)
    (data / "loop").symlink_to(tmp_path)
    write_file(data, "venv/pyvenv.cfg", "")
    assert read_joined_texts(data) == ["a.csv", "outside/b.csv", "linked/c.csv"]
    names = ["data/a.csv", "data/x/y/d.csv", "outside/b.csv", "linked/c.csv", "linked/d.csv", "outside/d.csv", "d.csv"]
    names += ["data/.x/d.csv", "data/.d.csv", "data/venv/d.csv", "data/report.html"]
    actual = {name for name in names if is_part_of(tmp_path / name, data)}
    for name in names:
        write_example_file(name)
    assert actual == set(read_joined_texts(data)) == set(names[:5])


def test_is_part_of_directory_formats(tmp_path, write_example_file):
    write_example_file("rasa/data/nlu.yml")
    for name in ("seq/train/seq.in", "seq/train/label", "saved/dataset_dict.json", "saved/train/data.arrow"):
        write_file(tmp_path, name, "")
    expected = {
        "rasa/data/nlu.yml": True,
        "rasa/rows.jsonl": False,
        "seq/train/label": True,
        "seq/rows.jsonl": False,
        "saved/train/data.arrow": True,
        "saved/rows.jsonl": False,
    }
    assert {name: is_part_of(tmp_path / name, tmp_path / name.split("/")[0]) for name in expected} == expected
