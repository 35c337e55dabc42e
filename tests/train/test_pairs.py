import pytest

from axolotl_ppcl.train.collator import PairCollator
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny
from tests.support.training import load_datasets, run_training


def test_intent_weight_applies_only_to_intent_tokens(recipe):
    recipe["ppcl"] |= {"label_tokens": False, "intent_weight": 4}
    pair = load_datasets(recipe).train_dataset[0]
    target_ids = pair["input_ids"][-pair["response_length"] :] + pair["twin_ids"][-pair["twin_response_length"] :]
    weighted_ids = [id for id, weight in zip(target_ids, pair["token_weights"], strict=True) if weight == 4]
    assert tiny.create_tokenizer().decode(weighted_ids) == " alarm_set alarm_set"
    assert set(pair["token_weights"]) == {1, 4}
    assert not any(tensor.is_floating_point() for tensor in PairCollator(None, pack=True)([pair]).values())


def test_twin_without_slots_trains_only_intent_and_domain(recipe, tmp_path):
    write_json_lines(tmp_path / "pairs.jsonl", [{"id": 3, "text": "will it rain in"}, {"id": 6, "text": "know more"}])
    recipe["ppcl"] = {"perturbations": [{"pairs": str(tmp_path / "pairs.jsonl")}]}
    truncated, complete = (pair for pair in load_datasets(recipe).train_dataset if pair["twin_ids"])
    assert truncated["twin_ids"][-2:] == truncated["input_ids"][-truncated["response_length"] :][:2]
    assert truncated["twin_response_length"] == 2
    assert (truncated["aligned_positions"], truncated["is_pooled"]) == ([(0, 0), (1, 1)], False)
    assert complete["twin_ids"][-1] == complete["input_ids"][-1]
    assert run_training(recipe)[0]["js"] > 0


def test_row_longer_than_sequence_len_is_rejected(recipe):
    with pytest.raises(SystemExit, match=r"rows\.jsonl:1: this row has \d+ tokens, and `sequence_len` is 20"):
        load_datasets(recipe | {"sequence_len": 20})
