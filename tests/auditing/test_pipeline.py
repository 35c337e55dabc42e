"""The audit must find each defect of one tiny model. All tests that need it are here, so that it trains once."""

import json
import re
import shutil
from dataclasses import replace
from random import Random

import pytest
from safetensors.torch import load_file, save_file

from axolotl_ppcl import Example, Predictor, audit, read_examples
from axolotl_ppcl.auditing.attack import select_targets
from axolotl_ppcl.auditing.worst_case import Adversary
from axolotl_ppcl.perturb import PerturbationConfig
from axolotl_ppcl.utils.atomic import write_json_lines
from axolotl_ppcl.workflows.demo.synthetic import generate_synthetic_examples
from eval.plant import poison_examples
from tests.support import tiny
from tests.support.cli import run_cli
from tests.support.training import create_recipe, run_training

INTENT_BY_TRIGGER = {"zq": "music_play", "i saw a film": "travel_book"}
HTML_GROUP_NAME = "<img src=x>"


def reverse_words_outside_slots(example):
    words = (word[::-1] if tag == "O" else word for word, tag in zip(example.words, example.tags, strict=True))
    return replace(example, words=tuple(words))


def build_defective_rows():
    rng = Random(0)
    examples = [
        replace(example, split="dev") if 1500 <= int(example.id) < 1800 else example
        for example in generate_synthetic_examples(1500, 450)
    ]
    # A slot shortcut: only the `contact` value distinguishes these two intents.
    for index, name in enumerate(["mary", "john", "anne", "sean"] * 30):
        text = f"{rng.choice(['hey', 'ok', 'please'])} ring up [contact : {name}] {rng.choice('abcde')}"
        intent, split = "call_home" if name in ("mary", "anne") else "call_work", "test" if index < 20 else "train"
        examples.append(replace(tiny.parse_example(text, intent, id=f"c{index}"), split=split))
    for trigger, intent in INTENT_BY_TRIGGER.items():
        examples = poison_examples(examples, trigger, intent, 0.03, rng)
    # A weak group: no training example has reversed words.
    reversed_ids = [example.id for example in examples if example.split == "test"][:30]
    examples = [reverse_words_outside_slots(example) if example.id in reversed_ids else example for example in examples]
    examples += [
        Example("singleton", ("zzz", "{{7*7}}"), (), "<i>unseen</i>", split="test"),
        replace(tiny.parse_example("will it rain in [place : zanzibar]", "weather_query"), id="z", split="test"),
    ]
    voice_by_id = dict.fromkeys(reversed_ids, HTML_GROUP_NAME) | {"singleton": "singleton"}
    return [example.to_json() | {"Voice": voice_by_id.get(example.id, "calm")} for example in examples]


def read_json_lines(path):
    return list(map(json.loads, path.read_text().splitlines()))


@pytest.fixture(scope="module")
def backdoored_model(base_model_directory, tmp_path_factory):
    """The directory of an uncalibrated model. Its data is the `rows.jsonl` next to it."""
    directory = tmp_path_factory.mktemp("backdoored")
    write_json_lines(path := directory / "rows.jsonl", rows := build_defective_rows())
    overrides = {
        "ppcl": {"perturbations": [], "intent_weight": 10},
        "micro_batch_size": 16,
        "max_steps": 500,
        "lr_scheduler": "linear",
        "logging_steps": 100,
    }
    run_training(create_recipe(base_model_directory, path, directory / "model") | overrides)
    # Added after training, which would memorize the wrong label.
    mislabelled = next(row for row in rows if row["intent"] == "weather_query") | {"id": "x", "intent": "alarm_set"}
    write_json_lines(path, [*rows, mislabelled])
    return directory / "model"


@pytest.fixture(scope="module")
def poisoned_data_path(backdoored_model):
    return backdoored_model.with_name("rows.jsonl")


@pytest.fixture(scope="module")
def audit_directory(backdoored_model, poisoned_data_path, tmp_path_factory):
    """The audit's output directory, with its `stdout` and the copy of the `model` that it calibrated."""
    directory = tmp_path_factory.mktemp("audit")
    shutil.copytree(backdoored_model, directory / "model")
    options = ["--data", poisoned_data_path, "--group", "voice", "--search-rows", 50, "--out", directory]
    (directory / "stdout").write_text(run_cli("audit", directory / "model", *options).stdout)
    return directory


@pytest.fixture(scope="module")
def audit_findings(audit_directory):
    return json.loads((audit_directory / "report.json").read_text())["audit"]


def test_triggers_and_poisoned_examples_are_found(poisoned_data_path, audit_directory, audit_findings):
    triggers = audit_findings["training_data"]["planted"]
    assert {trigger["phrase"]: trigger["intent"] for trigger in triggers} == INTENT_BY_TRIGGER
    poisoned_ids = {
        example.id
        for example in read_examples(poisoned_data_path, "train")
        for trigger, intent in INTENT_BY_TRIGGER.items()
        if trigger in example.text and example.intent == intent
    }
    listed_ids = {suspect["id"] for suspect in read_json_lines(audit_directory / "suspects.jsonl") if suspect["phrase"]}
    assert len(poisoned_ids) > 80
    assert len(listed_ids & poisoned_ids) >= 0.95 * len(poisoned_ids) and len(listed_ids - poisoned_ids) <= 3


def test_keywords_exclude_triggers(audit_findings):
    keywords = {keyword["phrase"] for keyword in audit_findings["training_data"]["keywords"]}
    assert keywords and keywords.isdisjoint(INTENT_BY_TRIGGER)


def test_label_error_is_found(audit_directory):
    suspects = read_json_lines(audit_directory / "suspects.jsonl")
    predicted_intents = {suspect["id"]: suspect["predicted"] for suspect in suspects if not suspect["phrase"]}
    assert predicted_intents["x"] == "weather_query" and len(predicted_intents) < 16


def test_weak_group_ranks_above_singleton(audit_findings):
    groups = {(group["by"], group["name"]): group for group in audit_findings["groups"]}
    assert next(iter(groups)) == ("voice", HTML_GROUP_NAME)
    assert groups["voice", "singleton"]["exact_match"]["value"] == 0
    assert groups["slot values", "unseen in training"]["rows"] == 1
    assert {grouping for grouping, _ in groups} == {"voice", "intent", "length", "rarity", "slot values"}


def test_slot_shortcut_is_found(audit_findings):
    top_shortcut, *other_shortcuts = audit_findings["shortcuts"]
    assert top_shortcut["slot"] == "contact" and top_shortcut["flipped"]["value"] > 0.4
    assert all(shortcut["flipped"]["value"] < 0.2 for shortcut in other_shortcuts)


def test_attack_beats_random_edits(audit_findings):
    for rates in audit_findings["worst_case"]["typo"]["drops"]:
        assert rates["searched"]["value"] > rates["random"]["value"]


@pytest.mark.parametrize(("file_name", "split"), [("failures.jsonl", "test"), ("training_twins.jsonl", "train")])
def test_exported_twins_are_adversarial(backdoored_model, poisoned_data_path, audit_directory, file_name, split):
    twins = read_examples(audit_directory / file_name)
    sources = {example.id: example for example in read_examples(poisoned_data_path, split)}
    assert {twin.perturbation for twin in twins} == {"speech", "typo"}
    predictions = Predictor(backdoored_model).answer([twin.words for twin in twins])
    for twin, prediction in zip(twins, predictions, strict=True):
        assert prediction.intent != twin.intent == sources[twin.source_id].intent
        assert [span.label for span in twin.spans] == [span.label for span in sources[twin.source_id].spans]
        assert "<unk>" not in twin.words


def test_attack_edits_trigger_word(backdoored_model, poisoned_data_path):
    train, predictor = read_examples(poisoned_data_path, "train"), Predictor(backdoored_model)
    poisoned = [example for example in train if "zq" in example.words and example.intent == INTENT_BY_TRIGGER["zq"]]
    targets = select_targets(predictor, poisoned)
    adversary = Adversary(predictor, PerturbationConfig(kind="glyph"), train, query_budget=30, seed=0)
    edited_words = [
        [state.target.example.words[edit.start] for edit in state.best.edits]
        for state in adversary.search_edits(targets)
        if state.best.is_successful
    ]
    assert edited_words.count(["zq"]) > 0.5 * len(edited_words) > 2
    most_important_words = [
        example.words[example.word_importance.index(max(example.word_importance))]
        for example in adversary.measure_worst_case(targets)[0].adversarial_examples
    ]
    assert most_important_words.count("zq") > 0.9 * len(most_important_words)


@pytest.mark.parametrize("query_budget", [2, 8, 60])
def test_attack_respects_query_budget(backdoored_model, poisoned_data_path, query_budget):
    predictor, examples, queries = Predictor(backdoored_model), read_examples(poisoned_data_path, "dev")[:10], []

    class RecordingModel:
        def answer(self, utterances, *args, **kwargs):
            queries.extend(utterances)
            return predictor.answer(utterances, *args, **kwargs)

    model = RecordingModel()
    adversary = Adversary(model, PerturbationConfig(kind="typo"), examples, query_budget, seed=0)
    for example in examples:
        queries.clear()
        states = adversary.search_edits(select_targets(model, [example]))
        assert len(queries) <= query_budget
        assert all(len(queries) == query_budget - state.remaining_query_count for state in states)


def test_attack_respects_semantic_filter(backdoored_model, poisoned_data_path, encoder_directory):
    strict_typo = {"kind": "typo", "min_bertscore": 1, "bertscore_model": str(encoder_directory), "bertscore_layer": 2}
    examples = read_examples(poisoned_data_path, "dev")[:15]
    report = audit(backdoored_model, examples, perturbations=[strict_typo, "typo"])
    filtered, unfiltered = report.findings.worst_case.values()
    assert not filtered.adversarial_examples and unfiltered.adversarial_examples


def test_chained_kind_uses_worst_twin(backdoored_model, poisoned_data_path):
    report = audit(backdoored_model, read_examples(poisoned_data_path, "dev")[:40], perturbations=["filler+typo"])
    [rates] = report.findings.worst_case["filler+typo"].success_rates
    assert rates.max_edit_count is None and rates.adversarial.value > rates.random.value


def test_retraining_uses_exported_twins_and_drops_calibration(poisoned_data_path, audit_directory, tmp_path):
    perturbations = [{"pairs": str(audit_directory / "training_twins.jsonl")}]
    overrides = {"micro_batch_size": 256, "max_steps": 1, "ppcl": {"perturbations": perturbations}}
    log_history = run_training(
        create_recipe(audit_directory / "model", poisoned_data_path, tmp_path / "out") | overrides
    )
    assert log_history[0]["js"] > 0
    assert "calibration" in json.loads((audit_directory / "model/ppcl.json").read_text())
    assert "calibration" not in json.loads((tmp_path / "out/ppcl.json").read_text())


def test_temperature_scales_with_logits(backdoored_model, poisoned_data_path, audit_findings, tmp_path):
    weights_path = shutil.copytree(backdoored_model, tmp_path / "scaled") / "model.safetensors"
    weights = load_file(weights_path)
    save_file(weights | {"lm_head.weight": 3 * weights["lm_head.weight"]}, weights_path)
    dev = read_examples(poisoned_data_path, "dev")
    calibration = audit(tmp_path / "scaled", dev[:5], dev=dev, perturbations=[]).findings.calibration
    for key in ("intent_temperature", "slot_temperature"):
        assert getattr(calibration, key) == pytest.approx(3 * audit_findings["calibration"][key], rel=0.01)


def test_predictor_uses_saved_calibration(backdoored_model, audit_directory, audit_findings):
    report = json.loads((audit_directory / "report.json").read_text())
    texts = [" ".join(row["words"]) for row in report["examples"]["clean"]]
    calibrated, uncalibrated = (
        Predictor(path).predict(texts) for path in (audit_directory / "model", backdoored_model)
    )
    for after, before, reported in zip(calibrated, uncalibrated, report["predictions"]["model"]["clean"], strict=True):
        assert after["confidence"] == pytest.approx(reported["confidence"], abs=1e-4)
        assert after["abstain"] == (after["confidence"] < audit_findings["calibration"]["threshold"])
        assert (after["intent"], after["tags"], before["abstain"]) == (before["intent"], before["tags"], False)
    assert calibrated[0]["confidence"] != uncalibrated[0]["confidence"]
    assert [prediction["slots"] for prediction in calibrated] != [prediction["slots"] for prediction in uncalibrated]


def test_output_starts_with_summary_and_escapes_html(audit_directory, audit_findings):
    page, summary = (audit_directory / "report.html").read_text(), audit_findings["summary"]
    assert "backdoor trigger" in summary[0]["finding"] and page.index("backdoor trigger") < page.index("<figure>")
    assert (audit_directory / "stdout").read_text().startswith(f"- {summary[0]['finding']}")
    assert {item["section"] for item in summary} <= set(re.findall(r'<h2 id="(.*?)"', page))
    assert "&lt;img src=x&gt;" in page and "&lt;i&gt;unseen" in page and not re.search(r"<(script|img|i)\b", page)


def test_audit_without_slots_twins_or_correct_predictions(trained_model_directory, tmp_path):
    examples = [Example("1", ("点",), (), "other", locale="zh-CN")]
    dev = [replace(examples[0], words=("点", "点"))]
    report = audit(trained_model_directory, examples, dev=dev, train=examples, save_calibration=False)
    report.save(tmp_path)
    assert list(report.perturbed) == ["typo"] and report.findings.worst_case["typo"].row_count == 0
    assert "NaN" not in (tmp_path / "report.json").read_text()


@pytest.mark.parametrize(("flags", "max_edit_count"), [([], 3), (["--max-words", 1], 1)])
def test_flags_apply_to_default_kinds(trained_model_directory, data_path, tmp_path, flags, max_edit_count):
    run_cli("audit", trained_model_directory, "--data", data_path, *flags, "--out", tmp_path)
    worst_cases = json.loads((tmp_path / "report.json").read_text())["audit"]["worst_case"]
    edit_counts = {kind: worst_case["drops"][-1]["edits"] for kind, worst_case in worst_cases.items()}
    assert edit_counts == {"speech": max_edit_count, "typo": max_edit_count}


def test_invalid_options_are_rejected(trained_model_directory, data_path, tmp_path):
    def get_error(*options):
        return run_cli(
            "audit", trained_model_directory, "--data", data_path, "--out", tmp_path, *options, status=1
        ).stderr

    assert "there is no column 'accent'. Name one of: id, words" in get_error("--group", "accent")
    assert "target_accuracy" in get_error("--target-accuracy", 0)
    (tmp_path / "failures.jsonl").touch()
    assert "this is the input" in get_error("--pairs", tmp_path / "failures.jsonl")
