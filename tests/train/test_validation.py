import math

import pytest
import torch

from axolotl_ppcl import evaluate
from tests.support import tiny
from tests.support.training import ORONYMS, load_datasets, load_flat_weights, run_training


def test_validation_scores_match_ppcl_eval(validation_recipe):
    log = run_training(validation_recipe | {"max_steps": 10, "eval_steps": 10, "eval_on_start": False})
    scores = [entry for entry in log if "eval_loss" in entry][-1]
    model_directory, seed = validation_recipe["output_dir"], validation_recipe["seed"]
    report = evaluate(model_directory, tiny.DEV_EXAMPLES, perturbations=ORONYMS, seed=seed)
    expected = report.clean["model"] | report.perturbed["oronym"]["model"]
    assert 0 < expected["slot_f1"] < 1
    for name in ("intent_accuracy", "slot_f1", "exact_match", "perturbed_slot_f1", "intent_pdr", "slot_pdr"):
        assert scores[f"eval_{name}"] == expected[name]


@pytest.mark.parametrize(("metric", "select_best"), [("slot_f1", max), ("eval_intent_pdr", min)])
def test_early_stopping_keeps_best_checkpoint(validation_recipe, tmp_path, metric, select_best):
    recipe = validation_recipe | {"metric_for_best_model": metric, "max_steps": 200, "eval_on_start": False}
    log = run_training(
        recipe | {"eval_steps": 4, "save_steps": 4, "save_strategy": "steps", "early_stopping_patience": 2}
    )
    key = f"eval_{metric.removeprefix('eval_')}"
    score_by_step = {entry["step"]: entry[key] for entry in log if key in entry and not math.isnan(entry[key])}
    best_step = select_best(score_by_step, key=score_by_step.get)
    assert log[-1]["step"] == best_step + 8
    assert torch.equal(load_flat_weights(tmp_path / "out"), load_flat_weights(tmp_path / f"out/checkpoint-{best_step}"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"metric_for_best_model": "slot_f1"}, "there are no validation rows"),
        ({"metric_for_best_model": "f1", "val_set_size": 2}, "this run has no 'f1'"),
    ],
)
def test_unavailable_best_model_metric_is_rejected(recipe, overrides, message):
    with pytest.raises(SystemExit, match=message):
        load_datasets(recipe | overrides)
