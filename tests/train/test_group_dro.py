import pytest
import torch

from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny
from tests.support.training import (
    ONE_SGD_STEP,
    ORONYMS,
    load_datasets,
    load_flat_weights,
    read_group_weights,
    run_training,
)


def test_unlearnable_group_gains_weight(recipe, tmp_path):
    """The rows of the `hard` group give one utterance two intents."""
    rows = [example.to_json() | {"site": "easy"} for example in tiny.EXAMPLES[2:]]
    rows += [tiny.EXAMPLES[1].to_json() | {"id": name, "intent": name, "site": "hard"} for name in "ab"]
    write_json_lines(data_path := tmp_path / "sites.jsonl", rows)
    recipe["datasets"][0]["path"] = str(data_path)
    recipe["ppcl"] = {"perturbations": [], "group_dro": {"by": "site", "step_size": 0.1}}
    run_training(recipe | {"max_steps": 100})
    weights = read_group_weights(recipe["output_dir"])
    assert weights["hard"] > 3 * weights["easy"]
    assert (2 * weights["hard"] + 6 * weights["easy"]) / 8 == pytest.approx(1)


def test_weights_start_uniform_and_ignore_micro_batches_and_resuming(recipe, tmp_path):
    def train_weights(name, group_dro, **overrides):
        overrides |= {"output_dir": str(tmp_path / name), "ppcl": {"perturbations": ORONYMS, "group_dro": group_dro}}
        run_training(recipe | ONE_SGD_STEP | {"learning_rate": 0.1} | overrides)
        return load_flat_weights(tmp_path / name)

    assert torch.equal(train_weights("one step", True), train_weights("one unweighted step", None))

    group_dro = {"by": "domain", "step_size": 20}
    expected = train_weights("uninterrupted", group_dro, max_steps=4, save_strategy="steps", save_steps=2)
    assert (expected - train_weights("unweighted", False, max_steps=4)).abs().max() > 1e-3
    accumulated = train_weights(
        "accumulated", group_dro, max_steps=4, micro_batch_size=2, gradient_accumulation_steps=4
    )
    assert (expected - accumulated).abs().max() < 1e-4
    checkpoint = str(tmp_path / "uninterrupted/checkpoint-2")
    assert torch.equal(expected, train_weights("resumed", group_dro, max_steps=4, resume_from_checkpoint=checkpoint))
    assert read_group_weights(tmp_path / "resumed") == read_group_weights(tmp_path / "uninterrupted")


@pytest.mark.parametrize(
    ("column", "message"), [("accent", "there is no column 'accent'"), ("site", "have the same site")]
)
def test_missing_or_constant_column_is_rejected(recipe, tmp_path, column, message):
    data_path = tmp_path / "sites.jsonl"
    write_json_lines(data_path, (example.to_json() | {"site": 1} for example in tiny.EXAMPLES))
    recipe["datasets"][0]["path"] = str(data_path)
    with pytest.raises(SystemExit, match=message):
        load_datasets(recipe | {"ppcl": {"perturbations": [], "group_dro": column}})
