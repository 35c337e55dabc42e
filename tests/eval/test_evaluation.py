"""`evaluate` on examples that the model has and has not seen."""

import subprocess
import sys

import pytest

from axolotl_ppcl import PPCLError, Prompting, audit, evaluate
from axolotl_ppcl.data.training_hashes import TrainingHashes, hash_utterances
from axolotl_ppcl.eval.gate import find_violations
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.eval.corpus import TEST, TRAIN, TRAINED_KIND, change_case_and_punctuation, write_splits
from tests.support import tiny
from tests.support.cli import run_cli


def test_imports_are_lightweight():
    code = """
import sys
from axolotl_ppcl import score
import axolotl_ppcl.eval.table
assert not {"scipy", "sklearn"} & sys.modules.keys()
from axolotl_ppcl import Prompting, audit, evaluate
assert not {"torch", "transformers"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_gate_excludes_training_examples(model_directory, corpus_path, seen_examples, tmp_path):
    limits = ["--min-accuracy", 0.9, "--max-pdr", "5%"]
    command = ["eval", model_directory, "--perturb", TRAINED_KIND, *limits, "--out", tmp_path / "out", "--data"]
    assert ", unseen" not in run_cli(*command, corpus_path).stdout
    result = run_cli(*command, write_splits(tmp_path / "copy.jsonl", test=seen_examples[:30] + TEST[:10]), status=3)
    assert "there are 10, without the 30 rows that the model has seen" in result.stderr


def test_overlap_ignores_case_and_punctuation(model_directory, model_without_hashes, seen_examples):
    examples = [*map(change_case_and_punctuation, seen_examples[:3]), *TEST[:2]]
    content = evaluate(model_directory, examples, baseline=model_without_hashes).to_json()
    assert [overlap["seen_rows"] for overlap in content["overlap"].values()] == [None, 3]
    assert content["unseen"]["clean"]["baseline"]["rows"] == 2
    content = evaluate(model_directory, examples, baseline=model_without_hashes, train=TEST[:1]).to_json()
    assert [overlap["seen_rows"] for overlap in content["overlap"].values()] == [1, 4]


@pytest.mark.parametrize("command", [["eval"], ["audit", "--search-rows", 0]], ids=["eval", "audit"])
def test_overlap_without_hashes_uses_train_data(command, model_without_hashes, corpus_path, tmp_path):
    write_json_lines(path := tmp_path / "rows.jsonl", (example.to_json() for example in TRAIN[:30]))
    arguments = [*command, model_without_hashes, "--perturb", TRAINED_KIND, "--min-accuracy", 0.9]
    arguments += ["--out", tmp_path / "out", "--data"]
    assert "overlap with its training rows is unknown" in run_cli(*arguments, path).stdout
    assert "30 of the 30 rows" in run_cli(*arguments, path, "--train", corpus_path, status=3).stdout
    assert "0 of the 30 rows" in run_cli(*arguments, corpus_path).stdout
    assert "has seen" in run_cli(*arguments, write_splits(path, train=TRAIN[:30]), status=3).stderr


def test_prompted_model_overlaps_only_with_shots(tmp_path):
    tokenizer = tiny.create_tokenizer()
    tokenizer.chat_template = "{{ messages[-1].content }}"
    tokenizer.save_pretrained(tmp_path)
    tiny.create_model("llama", len(tokenizer), max_position_embeddings=512).save_pretrained(tmp_path)
    for shot_count in (0, 1):
        prompting = Prompting([change_case_and_punctuation(TEST[1])], shot_count)
        overlap = evaluate(tmp_path, TEST[:2], prompting=prompting).to_json()["overlap"]
        assert overlap["model"]["seen_ids"] == [TEST[1].id] * shot_count


def test_missing_dev_split_resolves_to_held_out_examples(model_directory, model_without_hashes, corpus_path):
    for run_evaluation in (evaluate, audit):
        report = run_evaluation(model_directory, corpus_path, split="dev", perturbations=[])
        assert hash_utterances(report.examples["clean"]) == TrainingHashes.load(model_directory).held_out
        assert (report.clean["model"]["rows"], report.provenance["data"]["split"]) == (40, "dev")
    with pytest.raises(PPCLError, match="no record of holding out"):
        evaluate(model_without_hashes, corpus_path, split="dev")


def test_labelled_pairs_bring_unseen_sources(model_directory, seen_examples, tmp_path):
    rows = [
        {"clean": example.text, "text": f"{example.text} it", "intent": example.intent, "tags": example.tags}
        for example in [*TEST[:20], *seen_examples[:3]]
    ]
    write_json_lines(path := tmp_path / "log.jsonl", rows)
    report = evaluate(model_directory, [*TEST[:5], seen_examples[9]], pairs=[path])
    expected = evaluate(model_directory, TEST[:20], pairs=[path]).perturbed["log"]["model"]
    assert report.perturbed["log"]["model"] == expected | {"rows_without_twin": 1}
    assert (report.clean["model"]["rows"], expected["twins"], len(report.to_json()["extra_sources"])) == (6, 20, 15)
    assert "3 of the file's labelled clean texts are training rows" in report.format_table()
    assert not any("Add rows or twins" in violation for violation in find_violations(report, max_pdr=0.5))
    report.save(tmp_path / "report")


def test_corrected_rows_get_no_twins(model_directory, model_without_hashes, tmp_path):
    write_json_lines(path := tmp_path / "log.jsonl", [{"clean": row.text, "text": "it rain"} for row in TEST[:2]])
    perturbations = [TRAINED_KIND, {"noisy_channel": str(path)}]
    report = evaluate(model_directory, TEST[:9], perturbations=perturbations, baseline=model_without_hashes)
    assert [twin.source_id for twin in report.examples[TRAINED_KIND]] == [row.id for row in TEST[2:9]]
    assert report.to_json()["trained_on"] == {
        TRAINED_KIND: {"model": "yes", "baseline": None},
        "noisy_channel": {"model": "no", "baseline": None},
    }
    assert "The model was trained on this kind of noise. 2 rows are left out" in report.format_table()


def test_learned_intent_as_out_of_scope_lowers_score(model_directory):
    assert evaluate(model_directory, TEST, out_of_scope="alarm").out_of_scope_scores["model"]["auroc"] > 0.99
