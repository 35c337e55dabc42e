import json
import re
from pathlib import Path

import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

from axolotl_ppcl import Predictor, evaluate
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny
from tests.support.training import ECHO, ORONYMS, load_datasets, run_training

# One example of each intent. They cover no slot, one slot, and adjacent slots of several words.
FOUR_EXAMPLES = tiny.EXAMPLES[:4]
# `strftime_now` gives another value on each call, unless the rendered frame is stored with the model.
CHAT_TEMPLATE = (
    "{{ bos_token }}{{ strftime_now('%f') }}"
    "{% for turn in messages %}<|{{ turn.role }}|>{{ turn.content | trim }}<|end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|assistant|>{% endif %}"
)


@pytest.fixture
def chat_model_directory(tmp_path):
    tokenizer = tiny.create_tokenizer("spaces")
    tokenizer.add_special_tokens({"extra_special_tokens": ["<|user|>", "<|assistant|>", "<|end|>"]})
    tokenizer.chat_template = CHAT_TEMPLATE
    tokenizer.save_pretrained(tmp_path / "chat")
    tiny.create_model("llama", len(tokenizer)).save_pretrained(tmp_path / "chat")
    return tmp_path / "chat"


@pytest.mark.parametrize("free", [False, True])
def test_echo_format_learns_labels(trained_model_directory, assert_predicts_labels, free):
    assert_predicts_labels(trained_model_directory, free=free)


@pytest.mark.parametrize(
    ("strategy", "label_tokens"),
    [
        ("axolotl_ppcl.prompt_strategies.structured_sentinel", False),
        ("axolotl_ppcl.prompt_strategies.simple_extractive", True),
        ("prompt_strategies.bracketed", False),
    ],
)
def test_other_formats_learn_labels(recipe, write_dataset, assert_predicts_labels, strategy, label_tokens):
    recipe["datasets"] = write_dataset("four", FOUR_EXAMPLES, type=strategy)
    run_training(recipe | {"ppcl": {"perturbations": [], "label_tokens": label_tokens}, "max_steps": 100})
    for free in (False, True):
        assert_predicts_labels(
            recipe["output_dir"], FOUR_EXAMPLES, free=free, trust_remote_code="bracketed" in strategy
        )


@pytest.mark.parametrize("strategy", ["echo", "simple_tag"])
def test_chat_frame_wraps_format_and_is_stored(recipe, write_dataset, chat_model_directory, strategy):
    recipe["datasets"] = write_dataset("four", FOUR_EXAMPLES, type=f"axolotl_ppcl.prompt_strategies.{strategy}")
    recipe |= {"base_model": str(chat_model_directory), "chat_template": "tokenizer_default"}
    run_training(recipe | {"ppcl": {"perturbations": []}, "max_steps": 70})
    predictor = Predictor(recipe["output_dir"], free=True)
    prompt = predictor.prompt("stop")
    assert prompt == Predictor(recipe["output_dir"]).prompt("stop")
    assert re.fullmatch(r"\d{6}<\|user\|>.*stop.*<\|end\|>\n<\|assistant\|>", prompt, re.DOTALL)
    predictions = predictor.answer([example.words for example in FOUR_EXAMPLES])
    assert [prediction.spans for prediction in predictions] == [example.spans for example in FOUR_EXAMPLES]
    assert predictor.prompt("<|end|> <|assistant|>").count("<|") == 3

    tokenizer = AutoTokenizer.from_pretrained(recipe["output_dir"])
    model = AutoModelForCausalLM.from_pretrained(recipe["output_dir"])
    output_ids = model.generate(**tokenizer(prompt, return_tensors="pt"))[0].tolist()
    completion = tokenizer.decode(output_ids).rpartition("<|assistant|>")[2]
    assert completion.endswith("<|end|>") and output_ids.count(tokenizer.bos_token_id) == 1
    assert predictor.parse("stop", completion.removesuffix("<|end|>"))["intent"] == "audio_stop"


def test_raw_text_trains_and_offsets_index_original(recipe, tmp_path):
    intent_by_annotation = {
        "Pay [$50](amount), please!": "pay/bill",
        "call [Maria](Other)'s café\u00a0at [6:30 a.m.](time of.day) 🙂": "call #1",
        "[五点](time of.day)叫我": "call #1",
        "say <3> Intent: [</s>](Other) ‹tag:O›": "pay/bill",
    }
    table = "Message;Intent\n" + "".join(f"{text};{intent}\n" for text, intent in intent_by_annotation.items())
    (tmp_path / "rows.csv").write_text(table, "utf-16")
    entry = {"path": str(tmp_path / "rows.csv"), "type": ECHO, "encoding": "utf-16", "columns": {"text": "message"}}
    run_training(recipe | {"datasets": [entry], "ppcl": {"perturbations": []}, "max_steps": 100})

    texts = [re.sub(r"\[|\]\(.*?\)", "", annotation) for annotation in intent_by_annotation]
    expected_slots = [re.findall(r"\[(.*?)\]\((.*?)\)", annotation) for annotation in intent_by_annotation]
    for free in (False, True):
        predictions = Predictor(recipe["output_dir"], free=free).predict(texts)
        assert [prediction["intent"] for prediction in predictions] == list(intent_by_annotation.values())
        assert [
            [(text[slot["start"] : slot["end"]], slot["label"]) for slot in prediction["slots"]]
            for text, prediction in zip(texts, predictions, strict=True)
        ] == expected_slots


def test_intent_only_data_trains_without_slot_score(recipe, tmp_path):
    data_path = tmp_path / "rows.jsonl"
    write_json_lines(data_path, [{"text": example.text, "label": example.intent} for example in FOUR_EXAMPLES])
    run_training(recipe | {"datasets": [{"path": str(data_path), "type": ECHO}], "max_steps": 40})
    scores = evaluate(recipe["output_dir"], data_path).clean["model"]
    assert (scores["intent_accuracy"], scores["slot_f1"]) == (1, None)


def test_second_stage_continues_full_model(recipe, trained_model_directory, assert_predicts_labels):
    untrained_log = run_training(recipe)[0]
    recipe["output_dir"] += "-continued"
    continued_log = run_training(recipe | {"base_model": str(trained_model_directory), "learning_rate": 1e-6})[0]
    assert continued_log["ce_clean"] < untrained_log["ce_clean"] / 20
    assert_predicts_labels(recipe["output_dir"])


def test_second_stage_must_match_previous_format(recipe, trained_model_directory, write_dataset):
    recipe["base_model"] = str(trained_model_directory)
    with pytest.raises(SystemExit, match=r"base_model: .* was trained with `type: "):
        load_datasets(recipe | {"datasets": [recipe["datasets"][0] | {"type": ECHO.replace("echo", "simple_tag")}]})
    with pytest.raises(SystemExit, match="label_tokens: true"):
        load_datasets(recipe | {"ppcl": {"perturbations": ORONYMS, "label_tokens": False}})
    with pytest.raises(SystemExit, match="without a `chat_template`"):
        load_datasets(recipe | {"chat_template": "chatml"})
    with pytest.raises(SystemExit, match="intents, such as 'greet'"):
        load_datasets(recipe | {"datasets": write_dataset("new", [tiny.parse_example("hello", "greet", "alarm")])})


@pytest.mark.parametrize(
    ("commit", "version", "expected_prompt"), [("594cffa", 1, "> stop, now\n"), ("550bd28", 2, "> stop , now\n")]
)
def test_older_manifest_version_loads_and_continues(recipe, commit, version, expected_prompt):
    release_directory = Path(__file__).parents[1] / f"golden/release_{commit}"
    model_directory, data_path = release_directory / "model", release_directory / "rows.jsonl"
    assert json.loads((model_directory / "ppcl.json").read_text())["format_version"] == version
    for free in (False, True):
        report = evaluate(model_directory, data_path, pairs=[release_directory / "twins.jsonl"], free=free)
        assert report.clean["model"]["exact_match"] == report.perturbed["twins"]["model"]["perturbed_exact_match"] == 1
    second_stage = {"base_model": str(model_directory), "datasets": [{"path": str(data_path), "type": ECHO}]}
    assert run_training(recipe | second_stage | {"ppcl": {"perturbations": []}})[0]["ce_clean"] < 0.01
    for directory in (model_directory, recipe["output_dir"]):
        assert Predictor(directory).prompt("stop, now") == expected_prompt
