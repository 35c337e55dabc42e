"""Reading, migrating and writing ppcl.json, and importing the strategy that it names."""

import json
import math
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from axolotl_ppcl import PPCLError, Predictor
from axolotl_ppcl.inference.calibration import UNCALIBRATED, Calibration
from axolotl_ppcl.inference.manifest import ModelManifest, load_manifest
from axolotl_ppcl.prompt_strategies import import_format_class
from axolotl_ppcl.prompt_strategies.chat import ChatFrame
from axolotl_ppcl.prompt_strategies.text_form import TextForm
from axolotl_ppcl.prompt_strategies.trust import BUILT_IN_STRATEGIES, trust_strategy
from tests.support import tiny
from tests.support.training import ECHO, TAGGER

GOLDEN_DIRECTORY = Path(__file__).parents[1] / "golden"


@pytest.fixture
def manifest_path(tmp_path):
    return Path(shutil.copy(GOLDEN_DIRECTORY / "release_0_3_0/models/lora/ppcl.json", tmp_path))


@pytest.mark.parametrize("name", ["models/chat/ppcl.json", "models/lora/ppcl.json", "outputs/calibrated_ppcl.json"])
def test_version_3_keeps_every_value(name, tmp_path):
    path = Path(shutil.copy(GOLDEN_DIRECTORY / "release_0_3_0" / name, tmp_path / "ppcl.json"))
    expected = json.loads(path.read_text()) | {"format_version": 4}
    if "calibration" in expected:
        expected["calibration"] |= {"in_scope_threshold": 0, "out_of_scope_intent": None}
    load_manifest(tmp_path).save(tmp_path)
    assert json.loads(path.read_text()) == expected


def test_version_4_round_trip_is_byte_identical(tmp_path):
    directory = GOLDEN_DIRECTORY / "release_0_4_0/models/tagger"
    manifest = load_manifest(directory)
    assert (manifest.format.name, manifest.calibration) == (TAGGER, Calibration(1.5, 2.0, 0.25, 0.5, "oos"))
    assert manifest.slot_resolver.resolve_value("city", "NYC") == "New York"
    manifest.save(tmp_path)
    assert (tmp_path / "ppcl.json").read_bytes() == (directory / "ppcl.json").read_bytes()


def test_every_field_round_trips(manifest_path, tmp_path):
    manifest = load_manifest(tmp_path)
    chat = ChatFrame("prefix", "suffix", "</s>", {"budget": math.inf, "names": ["é"]})
    text_form = TextForm("lower", "upper", has_dotless_i=True, marks={"inner": ","}, preferred_variants="’")
    prompt_format = replace(manifest.format, chat=chat, splits_punctuation=False, text_form=text_form)
    manifest = manifest._replace(format=prompt_format, calibration=Calibration(2, 3, 0.5))
    manifest.save(tmp_path)
    assert load_manifest(tmp_path) == manifest
    manifest._replace(calibration=UNCALIBRATED).save(tmp_path)
    assert "calibration" not in json.loads(manifest_path.read_text())


@pytest.mark.parametrize(("directory", "version"), [("release_594cffa/model", 1), ("release_550bd28/models/chat", 2)])
def test_previous_version_is_migrated(directory, version, tmp_path):
    assert json.loads((GOLDEN_DIRECTORY / directory / "ppcl.json").read_text())["format_version"] == version
    manifest = load_manifest(GOLDEN_DIRECTORY / directory)
    assert manifest.format.splits_punctuation == bool(manifest.format.chat) == (version == 2)
    assert manifest.format.text_form is manifest.vocabulary is manifest.base_model is None
    manifest.save(tmp_path)
    assert load_manifest(tmp_path) == manifest


def test_unknown_top_level_key_and_empty_object_are_ignored(manifest_path, update_json):
    update_json(manifest_path, comment="edited", text_form={})
    assert load_manifest(manifest_path.parent).format.text_form is None


@pytest.mark.parametrize(
    ("values", "key_path"),
    [
        ({"strategy": None}, "strategy"),
        ({"labels": {"intents": "stop"}}, "labels.intents"),
        ({"chat": {"before": ""}}, "chat.after"),
        ({"text_form": {"case": "title"}}, "text_form.case"),
        ({"text_form": {"marks": {"inner": 1}}}, "text_form.marks.inner"),
        ({"text_form": {"marks": {"outer": ""}}}, "text_form.marks.outer"),
        ({"text_form": {"preferred_variants": "x"}}, "text_form.preferred_variants"),
        ({"embedding_rows": "310"}, "embedding_rows"),
        ({"vocabulary": {"size": 1.5, "sha256": ""}}, "vocabulary.size"),
        ({"base_model": {"name": "base", "revision": None, "config": []}}, "base_model.config"),
        ({"calibration": {"slot_temperature": math.nan}}, "calibration.slot_temperature"),
        ({"calibration": {"threshold": 2}}, "calibration.threshold"),
        ({"calibration": {"in_scope_threshold": -1}}, "calibration.in_scope_threshold"),
        ({"slot_values": {"patterns": {"code": ["("]}}}, "slot_values.patterns.code.0"),
        ({"calibration": {"temperature": 2}}, "calibration.temperature"),
    ],
)
def test_invalid_value_raises_with_key_path(manifest_path, update_json, values, key_path):
    update_json(manifest_path, **values)
    with pytest.raises(PPCLError, match=re.escape(f"{manifest_path}: this file is damaged ({key_path}")):
        Predictor(manifest_path.parent)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format_version": 99}', "Upgrade"),
        ('{"format_version": 1}', "damaged"),
        ("[]", "damaged"),
        ("{", "damaged"),
    ],
)
def test_invalid_file_raises(tmp_path, text, message):
    (tmp_path / "ppcl.json").write_text(text)
    with pytest.raises(PPCLError, match=message):
        Predictor(tmp_path)


def test_missing_manifest_raises(base_model_directory, tmp_path):
    for directory in (base_model_directory, tmp_path / "absent"):
        with pytest.raises(PPCLError, match=re.escape(str(directory))):
            Predictor(directory)


def test_abstract_format_raises(manifest_path, update_json, tmp_path, monkeypatch):
    (tmp_path / "abstract_format.py").write_text("from axolotl_ppcl.prompt_strategies import PromptFormat as Format")
    monkeypatch.syspath_prepend(tmp_path)
    update_json(manifest_path, strategy="abstract_format")
    with pytest.raises(PPCLError, match=r"cannot instantiate abstract_format\.Format"):
        load_manifest(tmp_path, trust_remote_code=True)


def test_custom_strategy_requires_trust(model_copy_directory, update_json, resolve_format, monkeypatch):
    assert {ECHO, TAGGER, *(ECHO.replace("echo", name) for name in tiny.PAPER_STRATEGIES)} == BUILT_IN_STRATEGIES
    directory = model_copy_directory
    (directory / "custom_echo.py").write_text(f"import {ECHO} as echo\nclass Format(echo.Format): pass")
    monkeypatch.syspath_prepend(directory)
    for name in ("axolotl_ppcl.__main__", "custom_echo"):
        update_json(directory / "ppcl.json", strategy=name)
        with pytest.raises(PPCLError, match="--trust-remote-code"):
            Predictor(directory)
    assert "custom_echo" not in sys.modules
    assert Predictor(directory, trust_remote_code=True).predict("no more")[0]["intent"] == "audio_stop"
    with trust_strategy(import_format_class("custom_echo")):
        assert load_manifest(directory).format.name == "custom_echo"
    datasets = [{"path": "x", "type": "custom_echo"}]
    assert resolve_format(base_model=str(directory), datasets=datasets).name == "custom_echo"
    with pytest.raises(PPCLError, match="--trust-remote-code"):
        load_manifest(directory)


def test_chat_template_kwargs_are_stored_and_must_match(base_model_directory, resolve_format, tmp_path):
    tokenizer = tiny.create_tokenizer()
    tokenizer.chat_template = (
        "{{ persona }} {{ enable_thinking }}:{% for m in messages %}{{ m.content }}</s>{% endfor %}"
    )
    keys = {"chat_template": "tokenizer_default", "chat_template_kwargs": {"persona": "Ada"}}
    prompt_format = resolve_format(tokenizer, base_model=str(base_model_directory), **keys)
    assert prompt_format.chat.prefix == "Ada False:"
    ModelManifest(prompt_format, 1).save(tmp_path)
    assert resolve_format(tokenizer, base_model=str(tmp_path), **keys) == prompt_format
    keys["chat_template_kwargs"] = {"enable_thinking": True}
    assert resolve_format(tokenizer, base_model=str(base_model_directory), **keys).chat.prefix == " True:"
    with pytest.raises(PPCLError, match="was trained with `chat_template_kwargs"):
        resolve_format(tokenizer, base_model=str(tmp_path), **keys)
