"""The tagger, trained through Axolotl."""

import pickle
from dataclasses import replace
from itertools import combinations, islice

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForTokenClassification, AutoTokenizer

from axolotl_ppcl import Example, PPCLError, Predictor, audit, evaluate
from axolotl_ppcl.data import Labels
from axolotl_ppcl.loss import LOSS_TERMS
from axolotl_ppcl.prompt_strategies import tagger
from tests.support import tiny
from tests.support.training import TAGGER, create_tagger_recipe, load_datasets, load_flat_weights, run_training

ENCODERS = {"bert": tiny.save_bert, "roberta": tiny.save_encoder}
LOSS_WEIGHTS = {"lambda_clean": 1.0, "lambda_perturbed": 2.0, "lambda_js": 30.0}


def compute_plain_terms(model, tagger_format, pairs):
    """Run each sequence alone, and apply the equations to one field's classes at a time."""
    sums, counts = torch.zeros(3, dtype=torch.float64), torch.zeros(3)
    fields = [field for field, _ in tagger_format.classes]
    for pair in pairs:
        token_indices, weights, distributions = iter(pair["token_indices"]), iter(pair["token_weights"]), ([], [])
        sides = [(pair["input_ids"], pair["response_length"]), (pair["twin_ids"], pair["twin_response_length"])]
        for side, (ids, length) in enumerate(sides):
            logits = model(torch.tensor([ids[:-length]])).logits[0] if ids else None
            for class_index in ids[len(ids) - length :]:
                token_index, weight = next(token_indices), next(weights)
                class_slice = tagger_format.class_slices[fields[class_index]]
                probabilities = (logits.mean(0) if token_index is None else logits[token_index])[class_slice].softmax(0)
                distributions[side].append(probabilities)
                sums[side] -= weight * probabilities[class_index - class_slice.start].log()
                counts[side] += weight
        if aligned_positions := pair["aligned_positions"]:
            clean_weights = torch.tensor([pair["token_weights"][clean] for clean, _ in aligned_positions]).double()
            divergences = [
                sum((side * (2 * side / (p + q)).log()).sum() for side in (p, q)) / 2
                for p, q in ((distributions[0][clean], distributions[1][twin]) for clean, twin in aligned_positions)
            ]
            sums[2] += torch.stack(divergences) @ clean_weights / clean_weights.sum()
            counts[2] += 1
    return sums / counts


@pytest.mark.parametrize("encoder", ENCODERS)
def test_logged_terms_match_unbatched_equations(encoder, data_path, tmp_path, monkeypatch):
    """BERT's batches are packed, and RoBERTa's are padded."""
    monkeypatch.setenv("AXOLOTL_METRIC_NDIGITS", "9")
    recipe = create_tagger_recipe(ENCODERS[encoder](tmp_path / "base"), data_path, tmp_path / "out")
    recipe |= {"save_strategy": "steps", "save_steps": 1}
    recipe |= {"overrides_of_model_config": {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}}
    recipe["ppcl"] |= LOSS_WEIGHTS
    second_epoch = list(load_datasets(recipe).train_dataset)[len(tiny.EXAMPLES) :]
    log = run_training(recipe)[1]
    backend = Predictor(tmp_path / "out/checkpoint-1").backend
    expected = compute_plain_terms(backend.model.double(), backend.format, second_epoch)
    assert expected[2] > 1e-4
    assert [log[term] for term in LOSS_TERMS] == pytest.approx(expected.tolist(), rel=1e-3)


def test_tagger_learns_examples(tagger_directory, assert_predicts_labels):
    assert_predicts_labels(tagger_directory)
    [record] = Predictor(tagger_directory).predict("Will it rain in Rome?")
    assert [(slot["label"], slot["value"]) for slot in record["slots"]] == [("place", "Rome")]
    ranking = record["intent_ranking"]
    assert ranking[0] == {"name": "weather_query", "confidence": record["confidence"]}
    assert sum(entry["confidence"] for entry in ranking) == pytest.approx(1)


def test_saved_model_is_plain_token_classifier_with_frozen_embeddings(tagger_directory, bert_directory):
    model = AutoModelForTokenClassification.from_pretrained(tagger_directory)
    assert model.config.id2label[0] == "intent:alarm_remove"
    base_weights = load_file(bert_directory / "model.safetensors")
    assert torch.equal(model.get_input_embeddings().weight, base_weights["embeddings.word_embeddings.weight"])
    assert '"weather_query"' in (tagger_directory / "README.md").read_text()


def test_in_scope_score_is_lower_for_unrelated_text(tagger_directory):
    texts = [*(example.text for example in tiny.EXAMPLES), "xq zzv 93817 kkj"]
    *scores, unrelated_score = (record["in_scope_score"] for record in Predictor(tagger_directory).predict(texts))
    assert 0 <= unrelated_score < min(scores) <= max(scores) <= 1
    records = Predictor(tagger_directory, threshold=min(scores) - 1e-4).predict(texts)
    assert [record["abstain"] for record in records] == [False] * len(scores) + [True]


def test_out_of_scope_intent_abstains(tagger_recipe):
    tagger_recipe["ppcl"]["out_of_scope"] = "audio_stop"
    run_training(tagger_recipe | {"max_steps": 30})
    out_of_scope, in_scope = Predictor(tagger_recipe["output_dir"]).predict(["no more", "will it rain in rome"])
    assert (out_of_scope["abstain"], in_scope["abstain"]) == (True, False)
    assert out_of_scope["in_scope_score"] < 0.5 < in_scope["in_scope_score"]


def test_invalid_utterances_get_errors(tagger_directory):
    empty, too_long, special = Predictor(tagger_directory).predict(["", "stop " * 600, "\u200b stop [SEP] 点"])
    assert empty["intent"] is None and "too long" in too_long["error"] and special["intent"]


def test_text_generation_options_are_refused(tagger_directory):
    with pytest.raises(PPCLError, match="Remove --free"):
        Predictor(tagger_directory, free=True)
    with pytest.raises(PPCLError, match="has no prompt"):
        Predictor(tagger_directory).prompt("stop")


def test_evaluation_and_audit_accept_tagger(tagger_directory):
    report = evaluate(tagger_directory, tiny.EXAMPLES, perturbations=["typo"])
    assert report.clean["model"]["exact_match"] == 1
    findings = audit(tagger_directory, tiny.EXAMPLES, perturbations=["typo"], save_calibration=False).findings
    assert findings.worst_case["typo"].row_count > 0


def test_validation_scores_reach_model_card(tagger_recipe, write_dataset):
    recipe = tagger_recipe | {"test_datasets": write_dataset("dev", tiny.DEV_EXAMPLES, split="dev", type=TAGGER)}
    [log] = [entry for entry in run_training(recipe | {"eval_steps": 2, "eval_on_start": False}) if "eval_js" in entry]
    expected = evaluate(recipe["output_dir"], tiny.DEV_EXAMPLES).clean["model"]["slot_f1"]
    assert log["eval_slot_f1"] == pytest.approx(expected, abs=1e-3)
    with open(f"{recipe['output_dir']}/README.md") as card:  # noqa: PTH123
        assert f"{100 * expected:.1f}" in next(line for line in card if line.startswith("| slot_f1"))


def test_previous_tagger_continues_with_other_labels(tagger_recipe, tagger_directory, write_dataset):
    examples = [example for example in tiny.EXAMPLES if example.intent != "weather_query"]
    examples[1] = replace(examples[1], intent="audio_mute")
    changes = {"datasets": write_dataset("next", examples, type=TAGGER), "learning_rate": 1e-9, "max_steps": 1}
    run_training(tagger_recipe | changes | {"base_model": str(tagger_directory)})
    previous, current = (Predictor(directory) for directory in (tagger_directory, tagger_recipe["output_dir"]))
    assert current.labels == Labels.from_examples(examples)
    predictions = current.answer([example.words for example in examples])
    assert [(item.intent, item.spans) for item in predictions] == [(item.intent, item.spans) for item in examples]
    previous_row, current_row = (
        backend.model.classifier.weight[backend.format.classes["tag", "B-time_zone"]]
        for backend in (previous.backend, current.backend)
    )
    torch.testing.assert_close(current_row, previous_row)


def test_resumed_run_with_workers_gives_identical_weights(tagger_recipe, train_until_killed, tmp_path):
    recipe = tagger_recipe | {"micro_batch_size": 3, "max_steps": 8, "save_strategy": "steps", "save_steps": 4}
    run_training(recipe)
    resumed_recipe = recipe | {"output_dir": str(tmp_path / "resumed"), "auto_resume_from_checkpoints": True}
    train_until_killed(resumed_recipe, 5)
    run_training(resumed_recipe | {"dataloader_num_workers": 1})
    assert torch.equal(load_flat_weights(tmp_path / "resumed"), load_flat_weights(tmp_path / "out"))


def test_single_intent_without_slots_trains_in_bf16(tagger_recipe, write_dataset, emulate_bf16):
    examples = [replace(example, intent="only", domain=None, spans=()) for example in tiny.EXAMPLES[:2]]
    run_training(tagger_recipe | {"datasets": write_dataset("one", examples, type=TAGGER), "bf16": True})
    [record] = Predictor(tagger_recipe["output_dir"]).predict("stop")
    assert (record["intent"], record["confidence"], record["slots"]) == ("only", 1, [])


def test_tagger_learns_1000_intents_from_one_example_each(tagger_recipe, write_dataset):
    words = sorted({word for example in tiny.EXAMPLES for word in example.words})
    utterances = list(islice(combinations(words, 3), 0, 5000, 5))
    examples = [Example(str(index), words, (), f"i{index}") for index, words in enumerate(utterances)]
    run_training(tagger_recipe | {"datasets": write_dataset("many", examples, type=TAGGER), "learning_rate": 1e-5})
    predictor = Predictor(tagger_recipe["output_dir"])
    predictions = predictor.answer(utterances)
    assert len(predictor.labels.intents) == 1000 and len(predictions[0].intent_ranking) == 10
    assert sum(item.intent == example.intent for item, example in zip(predictions, examples, strict=True)) > 800


def test_causal_base_model_and_adapter_are_refused(tagger_recipe, base_model_directory):
    with pytest.raises(SystemExit, match="the tagger needs an encoder"):
        load_datasets(tagger_recipe | {"base_model": str(base_model_directory)})
    with pytest.raises(SystemExit, match="adapter: this applies to causal models only"):
        load_datasets(tagger_recipe | {"adapter": "lora"})


def test_codec_keeps_special_tokens_as_text(bert_directory):
    tokenizer = AutoTokenizer.from_pretrained(bert_directory)
    codec = pickle.loads(pickle.dumps(tagger.TaggerCodec(tagger.Format(Labels(("intent",))), tokenizer)))
    input_ids, word_starts = codec.encode_words(["[SEP]", "\u200b", "stop"])
    assert input_ids.count(tokenizer.sep_token_id) == 1
    assert tokenizer.convert_ids_to_tokens([input_ids[start] for start in word_starts]) == ["[", "[UNK]", "stop"]


def test_listed_values_are_found_and_resolved(tagger_recipe, tmp_path):
    (tmp_path / "nlu.yml").write_text(
        """
nlu:
- intent: weather
  examples: |
    - will it rain in [rome](city)
    - do i need a coat in [nyc]{"entity": "city", "value": "New York"}
- intent: stop
  examples: |
    - stop
    - cancel everything
- lookup: city
  examples: |
    - no more time
"""
    )
    tagger_recipe["ppcl"]["perturbations"] = ["word_noise"]
    run_training(tagger_recipe | {"datasets": [{"path": str(tmp_path / "nlu.yml"), "type": TAGGER}], "max_steps": 30})
    records = Predictor(tagger_recipe["output_dir"]).predict(
        ["will it rain in no more time", "do i need a coat in NYC"]
    )
    assert [[(slot["value"], slot["resolved_value"]) for slot in record["slots"]] for record in records] == [
        [("no more time", "no more time")],
        [("NYC", "New York")],
    ]
