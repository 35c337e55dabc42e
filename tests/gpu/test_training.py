"""Axolotl on a GPU, against the equations in float64 on the CPU."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch.nn.functional import cosine_similarity
from transformers import AutoModelForCausalLM

from axolotl_ppcl import Predictor
from axolotl_ppcl.loss import LOSS_TERMS
from axolotl_ppcl.modeling.capabilities import list_model_types
from axolotl_ppcl.modeling.devices import has_bf16
from tests.support import reference, tiny
from tests.support.launching import ROOT, find_free_port, run_module
from tests.support.training import (
    LORA,
    ONE_SGD_STEP,
    create_recipe,
    load_datasets,
    load_flat_weights,
    read_log_history,
    restore_attention_class,
    run_training,
    write_recipe,
)
from tests.support.witness import WITNESS_PLUGIN, read_witness_report

LAMBDAS = {"lambda_clean": 1.0, "lambda_perturbed": 2.0, "lambda_js": 30.0}
NO_LORA_KERNELS = {"lora_qkv_kernel": False}
LIGER = {"liger_rms_norm": True, "liger_rope": True, "liger_glu_activation": True}


def load_zero_config(stage):
    config = json.loads((ROOT / f"example_configs/deepspeed/zero{stage}.json").read_text())
    config["zero_optimization"]["stage3_param_persistence_threshold"] = 0
    return {"deepspeed": config | {"zero_allow_untested_optimizer": True}}


# These patch their process irreversibly, so each runs in a subprocess through `accelerate launch`.
LAUNCHED_VARIANTS = {
    "liger": LIGER | {"dataloader_num_workers": None},
    "zero2-full": load_zero_config(2),
    "zero2-lora-fp16": load_zero_config(2) | LORA | {"bf16": False, "fp16": True},
    "zero3-full": load_zero_config(3),
    "zero3-lora": load_zero_config(3) | LORA | {"gradient_checkpointing": True},
}
# fp16 skips its first steps while the loss scale falls.
LAUNCHED_VARIANTS["zero2-lora-fp16"]["deepspeed"]["fp16"]["initial_scale_power"] = 8


def create_gpu_recipe(directory, data_path, model_type="llama", **overrides):
    """Two SGD steps on all rows, with a checkpoint after each."""
    base_model = tiny.save_model(directory / "base", model_type, initializer_range=0.1)
    return create_recipe(base_model, data_path, directory / "out") | {
        "plugins": ["axolotl_ppcl.PPCLPlugin", WITNESS_PLUGIN],
        "ppcl": {"perturbations": ["typo"], **LAMBDAS},
        "bf16": "auto",
        "tf32": False,
        "optimizer": "sgd",
        "learning_rate": 0.05,
        "max_grad_norm": 1e6,
        "save_strategy": "steps",
        "save_steps": 1,
        **overrides,
    }


def load_checkpoint(recipe, step):
    """In float64 on the CPU, with any adapter merged."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PPCL_BF16", "0")
        return Predictor(f"{recipe['output_dir']}/checkpoint-{step}", device="cpu").backend.model.double()


def flatten_weights(model):
    return torch.cat([weight.detach().flatten() for weight in model.parameters()])


def check_second_step(recipe, pairs, tolerance=0.02):
    """The second step must log the loss of the first checkpoint, and move down its gradient."""
    assert read_witness_report(recipe["output_dir"])["devices"] == ["cuda"]
    model, log = load_checkpoint(recipe, 1), read_log_history(recipe["output_dir"])[1]
    expected_terms = reference.compute_model_terms(model, pairs).tolist()
    assert [log[term] for term in LOSS_TERMS] == pytest.approx(expected_terms, rel=tolerance, abs=tolerance / 20)
    loss = reference.compute_loss(model.requires_grad_(), pairs, list(LAMBDAS.values()))
    loss.backward()
    gradient = torch.cat([weight.grad.flatten() for weight in model.parameters()])
    update = (flatten_weights(model) - flatten_weights(load_checkpoint(recipe, 2))) / recipe["learning_rate"]
    # For any parameterization, an SGD step changes the loss by the squared gradient norm, to first order.
    assert (gradient @ update).sqrt().item() == pytest.approx(log["grad_norm"], rel=5 * tolerance)
    if not recipe.get("adapter"):
        assert cosine_similarity(gradient, update, dim=0) > 1 - 2 * tolerance


@pytest.fixture(scope="module", autouse=True)
def launched_runs(data_path, tmp_path_factory):
    """Started at once, so that they overlap with the other tests."""

    def launch_training(recipe):
        address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(find_free_port())}
        command = ["accelerate.commands.launch", "--num_processes=1", "-m", "axolotl.cli.train", write_recipe(recipe)]
        run_module(*command, **environment | address)
        return recipe

    environment = dict(os.environ)
    recipes = {
        name: create_gpu_recipe(tmp_path_factory.mktemp(name), data_path, **overrides)
        for name, overrides in LAUNCHED_VARIANTS.items()
    }
    recipes["liger"]["plugins"].append("axolotl.integrations.liger.LigerPlugin")
    with ThreadPoolExecutor(len(recipes)) as pool:
        yield {name: pool.submit(launch_training, recipe) for name, recipe in recipes.items()}


def train_and_restore_attention(recipe):
    with restore_attention_class(recipe["base_model"]):
        run_training(recipe)


@pytest.mark.parametrize("js_pairing", ["aligned", "pooled"])
def test_fp32_step_has_the_gradient_of_the_equations(data_path, tmp_path, js_pairing):
    recipe = create_gpu_recipe(tmp_path, data_path, **ONE_SGD_STEP, bf16=False)
    recipe["ppcl"] |= {"label_tokens": False, "js_pairing": js_pairing}
    model = AutoModelForCausalLM.from_pretrained(recipe["base_model"], dtype=torch.float64)
    reference.compute_loss(model, list(load_datasets(recipe).train_dataset), list(LAMBDAS.values())).backward()
    gradient = torch.cat([weight.grad.flatten() for _, weight in sorted(model.named_parameters())])
    run_training(recipe)
    assert read_witness_report(recipe["output_dir"])["precision"] == "fp32"
    assert (
        reference.compute_relative_error(
            load_flat_weights(recipe["base_model"]) - load_flat_weights(recipe["output_dir"]), gradient
        )
        < 1e-4
    )


@pytest.mark.parametrize(
    "overrides",
    [
        pytest.param({}, id="full"),
        pytest.param({"model_type": "gpt2"}, id="full-gpt2"),
        pytest.param({"model_type": "gemma2", "gradient_checkpointing": True}, id="full-gemma2"),
        pytest.param({"bf16": False, "fp16": True, "learning_rate": 0.01}, id="full-fp16"),
        pytest.param(LORA | NO_LORA_KERNELS, id="lora"),
        pytest.param(LORA | {"lora_modules_to_save": ["embed_tokens", "lm_head"]}, id="lora-full-embeddings"),
        pytest.param(LORA | {"bf16": False, "fp16": True}, id="lora-fp16"),
        pytest.param(LORA | {"bf16": False, "fp16": True, "model_type": "phi"}, id="lora-fp16-full-head"),
    ],
)
def test_mixed_precision_step_follows_the_equations(data_path, tmp_path, overrides):
    recipe = create_gpu_recipe(tmp_path, data_path, **overrides)
    pairs = list(load_datasets(recipe).train_dataset)
    train_and_restore_attention(recipe)
    uses_bf16 = has_bf16(torch.device("cuda")) and "fp16" not in overrides
    assert read_witness_report(recipe["output_dir"])["precision"] == ("bf16" if uses_bf16 else "fp16")
    check_second_step(recipe, pairs)


@pytest.mark.parametrize(
    "model_type",
    [*list_model_types("supports_lora_kernels"), "gpt2", "gpt_neox", "opt", "olmo2", "phi", "phi3", "cohere"],
)
def test_lora_trains_with_kernels_only_where_they_apply(data_path, tmp_path, model_type):
    recipe = create_gpu_recipe(tmp_path, data_path, model_type, **LORA)
    pairs = list(load_datasets(recipe).train_dataset)
    train_and_restore_attention(recipe)
    assert read_witness_report(recipe["output_dir"])["has_lora_kernels"] == (
        model_type in list_model_types("supports_lora_kernels")
    )
    check_second_step(recipe, pairs)


def test_qlora_step_follows_the_equations_up_to_quantization(data_path, tmp_path):
    recipe = create_gpu_recipe(tmp_path, data_path, **LORA | {"adapter": "qlora", "load_in_4bit": True})
    pairs = list(load_datasets(recipe).train_dataset)
    train_and_restore_attention(recipe)
    assert "Linear4bit" in read_witness_report(recipe["output_dir"])["module_types"]
    check_second_step(recipe, pairs, tolerance=0.05)


def test_small_adamw_updates_reach_the_weights_as_in_fp32(data_path, tmp_path):
    recipe = create_gpu_recipe(
        tmp_path, data_path, optimizer="adamw_torch", learning_rate=1e-5, max_steps=10, save_steps=10
    )
    recipe["ppcl"]["label_tokens"] = False
    updates = []
    for bf16 in ("auto", False):
        run_training(recipe | {"bf16": bf16, "output_dir": str(tmp_path / str(bf16))})
        updates.append(load_flat_weights(tmp_path / str(bf16)) - load_flat_weights(recipe["base_model"]))
    assert reference.compute_relative_error(*updates) < 0.2


def test_gpt2_adapter_validates_merges_and_predicts(data_path, tmp_path):
    from axolotl.cli.merge_lora import do_cli as merge_lora

    optimizer_options = {"optimizer": "adamw_torch", "learning_rate": 0.01, "max_grad_norm": 1.0, "max_steps": 200}
    recipe = create_gpu_recipe(
        tmp_path, data_path, "gpt2", **LORA, **optimizer_options, save_steps=200, eval_steps=200, val_set_size=1
    )
    recipe["ppcl"] = {"perturbations": []}
    assert any("eval_exact_match" in entry for entry in run_training(recipe))
    merge_lora(f"{recipe['output_dir']}.yml")
    for directory in (recipe["output_dir"], Path(recipe["output_dir"], "merged")):
        predictions = Predictor(directory).answer([example.words for example in tiny.EXAMPLES])
        pairs = zip(predictions, tiny.EXAMPLES, strict=True)
        assert (
            sum((actual.intent, actual.spans) == (expected.intent, expected.spans) for actual, expected in pairs) >= 7
        )


def test_tagger_trains_in_mixed_precision_and_predicts_as_on_cpu(tagger_recipe):
    run_training(
        tagger_recipe | {"plugins": ["axolotl_ppcl.PPCLPlugin", WITNESS_PLUGIN], "bf16": "auto", "max_steps": 100}
    )
    report = read_witness_report(tagger_recipe["output_dir"])
    assert report["devices"] == ["cuda"] and report["precision"] != "fp32"
    gpu_predictor, cpu_predictor = (Predictor(tagger_recipe["output_dir"], device=name) for name in ("cuda", "cpu"))
    assert gpu_predictor.backend.model.device.type == "cuda"
    for example in tiny.EXAMPLES:
        [actual], [expected] = (predictor.answer([example.words]) for predictor in (gpu_predictor, cpu_predictor))
        assert (actual.intent, actual.domain, actual.spans) == (example.intent, example.domain, example.spans)
        assert actual.in_scope_score == pytest.approx(expected.in_scope_score, abs=0.02)


@pytest.mark.parametrize("name", LAUNCHED_VARIANTS)
def test_launched_step_follows_the_equations(launched_runs, name):
    recipe = launched_runs[name].result()
    report = read_witness_report(recipe["output_dir"])
    assert report["zero_stage"] == recipe.get("deepspeed", {}).get("zero_optimization", {}).get("stage")
    if name == "liger":
        assert "LigerRMSNorm" in report["module_types"] and report["worker_count"] == 1
    reference_recipe = {key: value for key, value in recipe.items() if key not in ("deepspeed", *LIGER)}
    reference_recipe |= {"plugins": ["axolotl_ppcl.PPCLPlugin"], "output_dir": f"{recipe['output_dir']}-reference"}
    check_second_step(recipe, list(load_datasets(reference_recipe).train_dataset))
