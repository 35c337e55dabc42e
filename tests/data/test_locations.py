"""Resolving URLs, Hub ids and `public:` names."""

import shutil

import pytest

from axolotl_ppcl import PPCLError, read_examples
from axolotl_ppcl.data import locations
from tests.support.files import write_rows, write_seq_files

ROW = {"text": "wake me", "intent": "alarm_set", "split": "dev"}


def test_public_data_sets_download_once(file_server, tmp_path, monkeypatch):
    served_directory, address = file_server
    (tmp_path / "massive/1.1/data").mkdir(parents=True)
    write_rows(tmp_path / "massive/1.1/data/en-US.jsonl", ROW)
    for name in ("snips", "atis"):
        write_seq_files(tmp_path / f"repo/JointBERT-{locations._JOINTBERT_COMMIT}/data/{name}/test", name, "O", "x")
    for name, constant in {"massive": "_MASSIVE_URL", "repo": "_JOINTBERT_URL"}.items():
        shutil.make_archive(served_directory / name, "gztar", tmp_path / name)
        monkeypatch.setattr(locations, constant, f"{address}/{name}.tar.gz")

    assert read_examples("public:massive/en-US", "dev")[0].text == ROW["text"]
    assert read_examples("public:snips", "test")[0].text == "snips"
    shutil.rmtree(served_directory)
    assert read_examples("public:atis", "test")[0].text == "atis"
    with pytest.raises(PPCLError, match=r"has no member 1\.1/data/xx\.jsonl"):
        read_examples("public:massive/xx")


def test_failed_download_is_not_cached(file_server, tmp_path):
    served_directory, address = file_server
    for content in (None, b"not an archive"):
        if content:
            (served_directory / "set.tar.gz").write_bytes(content)
        with pytest.raises(PPCLError, match=r"the download failed.*local path"):
            read_examples(f"{address}/set.tar.gz#rows.jsonl")
    (tmp_path / "set").mkdir()
    write_rows(tmp_path / "set/rows.jsonl", ROW)
    shutil.make_archive(served_directory / "set", "gztar", tmp_path / "set")
    assert len(read_examples(f"{address}/set.tar.gz#rows.jsonl")) == 1


def test_path_like_names_are_not_hub_ids(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "local").mkdir()
    for local_path in ("local/absent", "data/absent", "absent/rows.csv"):
        with pytest.raises(PPCLError, match="No such file"):
            read_examples(local_path)
    with pytest.raises(PPCLError, match="nor a Hub data set"):
        read_examples("someone/absent")
