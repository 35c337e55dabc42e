import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from axolotl_ppcl.config.recipe import check_recipe
from axolotl_ppcl.train.corpus import read_corpus
from tests.support.cli import run_cli


def run_init(*arguments):
    return yaml.safe_load(run_cli("init", *arguments).stdout)


def test_init_prints_valid_recipe_without_torch(data_path):
    code = (
        "import sys; from axolotl_ppcl.cli import main; "
        "main(sys.argv[1:], standalone_mode=False); assert 'torch' not in sys.modules"
    )
    output = subprocess.check_output([sys.executable, "-c", code, "init", data_path], text=True)
    assert output.startswith("# ")
    assert check_recipe(yaml.safe_load(output)).fresh_twins


def test_options_reach_recipe(tmp_path):
    (path := tmp_path / "rows.csv").write_text("message,intent\nhello,greet\nblah,other\n")
    options = ["--column", "text=message", "--base-model", "owner/encoder", "--out-of-scope", "other", "--seed", 3]
    recipe = run_init(path, "--out", tmp_path, *options)
    assert recipe["datasets"][0]["columns"] == {"text": "message"}
    assert (recipe["base_model"], recipe["ppcl"]["out_of_scope"], recipe["seed"]) == ("owner/encoder", "other", 3)
    assert recipe["output_dir"] == str(tmp_path / "model")


@pytest.mark.parametrize("split", ["train", "test"])
def test_default_out_of_scope_label(tmp_path, examples, write_examples, split):
    rows = [replace(example, split="train") for example in examples[2:]]
    rows += [replace(examples[0], split="test"), replace(examples[1], split=split, intent="oos")]
    result = run_cli("init", write_examples(tmp_path / "rows.jsonl", rows))
    assert "'oos' as out of scope" in result.stderr
    assert ("out_of_scope" in yaml.safe_load(result.stdout)["ppcl"]) == (split == "train")


def test_lookups_add_slot_value_twins(tmp_path):
    (path := tmp_path / "nlu.yml").write_text(
        "nlu:\n- intent: fly\n  examples: |\n    - to [Rome](city)\n- lookup: city\n  examples: |\n    - Oslo\n"
    )
    assert run_init(path)["ppcl"]["perturbations"] == ["word_noise", {"kind": "slot_value"}]


@pytest.mark.parametrize(
    ("content", "options", "messages"),
    [
        ("text,intent\nhello,\nhi,greet\n,greet\n", [], ["rows.csv:2", "rows.csv:4"]),
        ("text,intent\nhello,oos\n", [], ["every training row is out of scope"]),
        ("text,intent,split\nhello,greet,dev\nhi,greet,test\n", [], ["no train split"]),
        ("text,intent\nhello,greet\n", ["--out-of-scope", "other"], ["no row has the intent 'other'"]),
        ("text,intent\nhello,greet\n", ["--init-from", "a", "--base-model", "b"], ["only one of them"]),
        ("text,intent\nhello,greet\n", ["--pairs", ""], ["the path is empty"]),
        ("text,intent\nhello,greet\n", ["--init-from", "."], ["has no ppcl.json"]),
        ("text,intent\nhello,greet\n", ["--base-model", "."], ["no model with a config.json"]),
    ],
)
def test_invalid_input(tmp_path, content, options, messages):
    (path := tmp_path / "rows.csv").write_text(content)
    error = run_cli("train", path, "--out", tmp_path / "out", *options, status=1).stderr
    assert all(message in error for message in messages)
    assert not (tmp_path / "out" / "model").exists()


def test_init_from_rejects_causal_model(data_path):
    model = Path(__file__).parents[2] / "golden" / "release_0_3_0" / "models" / "lora"
    assert "not a tagger" in run_cli("init", data_path, "--init-from", model, status=1).stderr


@pytest.mark.parametrize(
    ("extra_row", "message"),
    [
        ("", "1 labelled clean texts are added"),
        ("good night,good knight,bye\n", "also has dev or test rows"),
        ("hey,hay,\n", "other rows have no label"),
        ("why,y,ask\n", "lacks some of the log's intents"),
    ],
)
def test_log_feeds_noisy_channel_and_adds_only_training_rows(tmp_path, extra_row, message):
    (data := tmp_path / "rows.csv").write_text(
        "text,intent,split\nhi,greet,train\nbye,bye,train\ngood night,bye,test\n"
    )
    (log := tmp_path / "log.csv").write_text(f"reference,hypothesis,intent\nhello there,hello their,greet\n{extra_row}")
    result = run_cli("init", data, "--pairs", log)
    recipe = yaml.safe_load(result.stdout)
    assert message in result.stderr
    assert [config.kind for config in check_recipe(recipe).perturbations] == ["word_noise", "noisy_channel"]
    texts = [example.text for example in read_corpus(recipe)[0]]
    assert texts == (["hi", "bye"] if extra_row else ["hi", "bye", "hello there"])
