"""Parquet files and Hugging Face data sets."""

import pytest

from axolotl_ppcl import Example, PPCLError, read_examples
from tests.support.files import get_slots, write_file

WORDS, TAGS = ["at", "six", "pm"], ["O", "B-time", "I-time"]
EXPECTED = [Example.from_tags("1", WORDS, TAGS, "book"), Example.from_tags("2", ["no"], ["O"], "no")]
TEXT = "fly to New York"
SLOTS = [("city", "New York")]
SPAN = {"start": 7, "end": 15}


def test_class_indices_are_decoded(tmp_path, monkeypatch):
    from datasets import ClassLabel, Dataset, DatasetDict, Features, List, Value

    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    features = Features(
        tokens=List(Value("string")),
        ner_tags=List(ClassLabel(names=["I-time", "O", "B-time"])),
        label=ClassLabel(names=["no", "book"]),
    )
    table = Dataset.from_dict({"tokens": [WORDS, ["no"]], "ner_tags": [TAGS, ["O"]], "label": [1, 0]}, features)
    table.to_parquet(tmp_path / "rows.parquet")
    table.save_to_disk(tmp_path / "saved")
    assert read_examples(tmp_path / "rows.parquet") == read_examples(tmp_path / "saved") == EXPECTED

    DatasetDict(train=table.select([1]), validation=table.select([0])).save_to_disk(tmp_path / "splits")
    table.select([0]).to_parquet(tmp_path / "repo/en/validation-00000-of-00001.parquet")
    write_file(tmp_path, "repo/README.md", "---\nconfigs:\n- config_name: en\n  data_dir: en\n---\n")
    for source, options in [("splits", {}), ("repo", {}), ("repo", {"name": "en"})]:
        [example] = read_examples(tmp_path / source, "dev", **options)
        assert (example.intent, example.tags) == ("book", TAGS)

    Dataset.from_dict({"tokens": [["no"]], "ner_tags": [[1]], "label": [-1]}, features).to_parquet(
        tmp_path / "x.parquet"
    )
    with pytest.raises(PPCLError, match=r"x\.parquet: row 1: the intent is empty"):
        read_examples(tmp_path / "x.parquet")


def test_class_indices_in_span_columns_are_decoded(tmp_path):
    from datasets import ClassLabel, Dataset, Features, List, Value

    span = {"start": Value("int32"), "end": Value("int32"), "label": ClassLabel(names=["date", "city"])}
    layouts = {
        "objects": (List(span), [[SPAN | {"label": 1}], []]),
        "lists": (
            {key: List(feature) for key, feature in span.items()},
            [{"start": [7], "end": [15], "label": [1]}, {"start": [], "end": [], "label": []}],
        ),
    }
    for name, (feature, values) in layouts.items():
        features = Features(text=Value("string"), intent=Value("string"), spans=feature)
        table = Dataset.from_dict({"text": [TEXT, "no"], "intent": ["fly", "no"], "spans": values}, features)
        table.to_parquet(tmp_path / f"{name}.parquet")
        table.save_to_disk(tmp_path / name)
        for path in (tmp_path / name, tmp_path / f"{name}.parquet"):
            assert list(map(get_slots, read_examples(path))) == [SLOTS, []]


def test_invalid_parquet_is_rejected(assert_rejected):
    assert_rejected("a.parquet", "text", ": cannot read this as Parquet")


def test_local_repository_is_not_cached(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    for directory, text in [("a/repo", "old"), ("a/repo", "new"), ("b/repo", "other")]:
        write_file(tmp_path, f"{directory}/README.md", "---\nconfigs:\n- config_name: en\n  data_dir: en\n---\n")
        write_file(tmp_path, f"{directory}/en/train.csv", f"text,intent\n{text},greet\n")
        assert [example.text for example in read_examples(tmp_path / directory, name="en")] == [text]
