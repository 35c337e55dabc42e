from dataclasses import dataclass, replace

import pytest
import torch
from transformers import AutoModelForCausalLM

from axolotl_ppcl import Predictor
from axolotl_ppcl.loss import LOSS_TERMS
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import reference
from tests.support.training import ONE_SGD_STEP, load_datasets, load_flat_weights, run_training


@dataclass
class ListDataset:
    """The minimal `PairDataset`."""

    pairs: list
    column_names = None

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, index):
        return self.pairs[index]


@pytest.mark.parametrize(
    ("js_pairing", "micro_batch_size"), [("auto", 8), ("auto", 2), ("auto", 1), ("pooled", 8), ("pooled", 2)]
)
def test_gradient_matches_reference_for_any_micro_batch_size(recipe, js_pairing, micro_batch_size):
    lambdas = {"lambda_clean": 0.5, "lambda_perturbed": 2.0, "lambda_js": 300.0}
    recipe["ppcl"] |= lambdas | {"js_pairing": js_pairing, "label_tokens": False, "intent_weight": 3}
    recipe |= ONE_SGD_STEP | {
        "micro_batch_size": micro_batch_size,
        "gradient_accumulation_steps": 8 // micro_batch_size,
    }
    pairs = list(load_datasets(recipe).train_dataset)
    assert sum(not pair["twin_ids"] for pair in pairs) == 2
    assert any(pair["is_pooled"] for pair in pairs) == (js_pairing == "pooled")

    model = AutoModelForCausalLM.from_pretrained(recipe["base_model"], dtype=torch.float64)
    expected_terms = reference.compute_model_terms(model, pairs)
    expected_loss = reference.compute_loss(model, pairs, list(lambdas.values()))
    expected_loss.backward()
    expected_gradient = torch.cat([parameter.grad.flatten() for _, parameter in sorted(model.named_parameters())])

    log = run_training(recipe)[0]
    gradient = load_flat_weights(recipe["base_model"]) - load_flat_weights(recipe["output_dir"])
    assert reference.compute_relative_error(gradient, expected_gradient) < 1e-5
    assert [log[term] for term in LOSS_TERMS] == pytest.approx(expected_terms.tolist(), abs=1e-5)
    assert log["loss"] == pytest.approx(expected_loss.item(), rel=1e-5)


@pytest.mark.parametrize("other_twins", [{}, {"3": "will it rain in"}], ids=["no twin", "intent-only twin"])
def test_twin_weight_is_independent_of_other_rows(recipe, tmp_path, other_twins):
    """A twin with as many tokens as its source has the weight of its source."""
    pairs_path = tmp_path / "pairs.jsonl"
    write_json_lines(pairs_path, ({"id": id, "text": text} for id, text in ({"6": "more no"} | other_twins).items()))
    recipe["ppcl"] = {"perturbations": [{"pairs": str(pairs_path)}], "lambda_clean": 0, "lambda_js": 0}
    pairs = list(load_datasets(recipe).train_dataset)
    assert pairs[5]["twin_response_length"] == pairs[5]["response_length"]
    log = run_training(recipe)[0]
    twin_loss_sum = log["ce_perturbed"] * sum(pair["twin_response_length"] for pair in pairs)
    assert log["loss"] == pytest.approx(twin_loss_sum / sum(pair["response_length"] for pair in pairs), rel=1e-3)


def test_supervised_loss_matches_model_loss(recipe):
    recipe["datasets"][0]["type"] = "axolotl_ppcl.prompt_strategies.simple_tag"
    del recipe["ppcl"]
    model = AutoModelForCausalLM.from_pretrained(recipe["base_model"])
    loss_sum = token_count = 0
    for pair in load_datasets(recipe).train_dataset:
        input_ids, response_length = torch.tensor([pair["input_ids"]]), pair["response_length"]
        labels = input_ids.clone()
        labels[:, :-response_length] = -100
        loss_sum += model(input_ids, labels=labels).loss.item() * response_length
        token_count += response_length
    log = run_training(recipe)[0]
    assert log["loss"] == pytest.approx(loss_sum / token_count, rel=1e-5)
    assert "js" not in log


def test_validation_metrics_are_independent_of_batch_size(validation_recipe, tmp_path):
    recipe = validation_recipe | {"eval_steps": 2, "eval_on_start": False}
    recipe["ppcl"]["lambda_js"] = 3.0
    logs = (
        run_training(recipe | {"eval_batch_size": size, "output_dir": str(tmp_path / str(size))}) for size in (1, 5)
    )
    unbatched, batched = ([entry for entry in log if "eval_loss" in entry][-1] for log in logs)
    for key in ("loss", *LOSS_TERMS, "intent_accuracy", "slot_f1"):
        assert unbatched[f"eval_{key}"] == pytest.approx(batched[f"eval_{key}"], rel=1e-4)
    pairs = list(load_datasets(recipe).eval_dataset)
    assert not all(pair["twin_ids"] for pair in pairs)
    expected_loss = reference.compute_loss(Predictor(tmp_path / "1").backend.model, pairs, [1, 1, 3])
    assert unbatched["eval_loss"] == pytest.approx(expected_loss.item(), rel=1e-4)


def test_data_loader_workers_give_same_weights(recipe, tmp_path):
    """From Python 3.14 on, workers start by forkserver, so the data set and the collator must pickle."""
    recipe |= {"val_set_size": 2, "eval_steps": 2, "eval_on_start": False, "micro_batch_size": 3}
    run_training(recipe)
    run_training(recipe | {"dataloader_num_workers": 1, "output_dir": str(tmp_path / "workers")})
    assert torch.equal(load_flat_weights(tmp_path / "workers"), load_flat_weights(tmp_path / "out"))


def test_trainer_accepts_any_pair_source(validation_recipe, tmp_path, monkeypatch):
    from axolotl_ppcl.train.job import TrainingJob

    def prepare_with_lists(*arguments):
        job = prepare_job(*arguments)
        source = replace(
            job.source,
            train_dataset=ListDataset(list(job.source.train_dataset)),
            eval_dataset=ListDataset(list(job.source.eval_dataset)),
            compute_scores=lambda model, batch_size: {"custom_score": 0.25},
        )
        return replace(job, source=source)

    recipe = validation_recipe | {"eval_steps": 2, "eval_on_start": False}
    recipe["ppcl"] = {"perturbations": ["typo"], "fresh_twins": True, "group_dro": True}
    run_training(recipe)
    prepare_job = TrainingJob.prepare
    monkeypatch.setattr(TrainingJob, "prepare", prepare_with_lists)
    log = run_training(recipe | {"output_dir": str(tmp_path / "lists")})
    assert torch.equal(load_flat_weights(tmp_path / "lists"), load_flat_weights(tmp_path / "out"))
    assert any(entry.get("eval_custom_score") == 0.25 for entry in log)
