"""Each engine on two CPU ranks, against one process."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
import torch
import yaml

from axolotl_ppcl import Predictor
from axolotl_ppcl.loss import LOSS_TERMS
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny
from tests.support.cli import run_cli
from tests.support.launching import ROOT, build_two_rank_options, run_module, train_on_two_ranks
from tests.support.training import (
    ECHO,
    LORA,
    TAGGER,
    create_recipe,
    read_group_weights,
    read_log_history,
    run_training,
    write_recipe,
)
from tests.support.witness import WITNESS_PLUGIN, read_witness_report

PLUGINS = ["tests.distributed.cpu_ranks.CPURanksPlugin", WITNESS_PLUGIN, "axolotl_ppcl.PPCLPlugin"]
FSDP = {"auto_wrap_policy": "TRANSFORMER_BASED_WRAP", "transformer_layer_cls_to_wrap": "LlamaDecoderLayer"}


def load_zero_config(stage):
    config = json.loads((ROOT / f"example_configs/deepspeed/zero{max(stage, 2)}.json").read_text())
    config["zero_optimization"]["stage"] = stage
    if stage == 3:
        # By default, weights as small as a tiny model's would not be sharded at all.
        config["zero_optimization"]["stage3_param_persistence_threshold"] = 0
    return {"deepspeed": config | {"zero_allow_untested_optimizer": True}}


ENGINES = {
    "ddp": ({}, "DistributedDataParallel", None),
    **{f"zero{stage}": (load_zero_config(stage), "DeepSpeedEngine", stage) for stage in (1, 2, 3)},
    "fsdp2": ({"fsdp_version": 2, "fsdp_config": FSDP | {"reshard_after_forward": True}}, "FSDP", None),
}
METHODS = {
    "lora": LORA | {"gradient_checkpointing": True},
    "full": {},
    "qlora": LORA | {"adapter": "qlora", "load_in_4bit": True},
    "tagger": {},
}


@pytest.fixture(scope="module")
def base_models(bert_directory, tmp_path_factory):
    """The base model of each of `METHODS`. Adapters train on one with tied embeddings."""
    tied, untied = (
        tiny.save_model(tmp_path_factory.mktemp("base"), "llama", tie_word_embeddings=is_tied, initializer_range=0.1)
        for is_tied in (True, False)
    )
    return {"lora": tied, "qlora": tied, "full": untied, "tagger": bert_directory}


def create_method_recipe(method, base_models, data_path, output_directory):
    recipe = create_recipe(base_models[method], data_path, output_directory) | METHODS[method]
    recipe["datasets"][0]["type"] = TAGGER if method == "tagger" else ECHO
    return recipe


@pytest.fixture(scope="module")
def create_engine_recipe(base_models, tmp_path_factory):
    """In order, the second rank gets rows 3, 4, 7 and 8, and so no twin at all."""
    output_directory = tmp_path_factory.mktemp("data")
    write_json_lines(output_directory / "rows.jsonl", (row.to_json() for row in tiny.EXAMPLES))
    write_json_lines(output_directory / "dev.jsonl", (row.to_json() for row in tiny.DEV_EXAMPLES[:7]))
    pairs = {
        "1": "wake me at ate am this weak",
        "2": "uh stop",
        "5": "set it",
        "d1": "wake me at ate am week stop",
    }
    write_json_lines(output_directory / "log.jsonl", ({"id": id, "text": text} for id, text in pairs.items()))

    def build_recipe(method, output_dir, ranks):
        recipe = create_method_recipe(method, base_models, output_directory / "rows.jsonl", output_dir)
        return recipe | {
            "test_datasets": [recipe["datasets"][0] | {"path": str(output_directory / "dev.jsonl"), "split": "dev"}],
            "ppcl": {
                "perturbations": [{"pairs": str(output_directory / "log.jsonl")}],
                "lambda_perturbed": 2,
                "lambda_js": 30,
            },
            "micro_batch_size": 4 // ranks,
            "eval_batch_size": 3 - ranks,
            "gradient_accumulation_steps": 2,
            "curriculum_sampling": True,
            # Adam would hide a gradient that is wrong by a factor.
            "optimizer": "sgd",
            "learning_rate": 0.05,
            "max_grad_norm": 1e6,
            "max_steps": 3,
            "eval_steps": 2,
            "eval_on_start": False,
            "save_strategy": "steps",
            "save_steps": 2,
            "load_best_model_at_end": False,
        }

    return build_recipe


@pytest.fixture(scope="module")
def train_single_process(create_engine_recipe, tmp_path_factory):
    directories = {}

    def get_directory(method):
        if method not in directories:
            directories[method] = tmp_path_factory.mktemp(method) / "out"
            run_training(create_engine_recipe(method, directories[method], ranks=1))
        return directories[method]

    return get_directory


def load_weights(output_directory):
    """Of the model as users load it, with any adapter merged."""
    return torch.cat(
        [weight.flatten().double() for weight in Predictor(output_directory).backend.model.state_dict().values()]
    )


def read_metrics(output_directory):
    names = ["loss", "grad_norm", *LOSS_TERMS]
    names += [f"eval_{name}" for name in (*names, "intent_accuracy", "slot_f1", "perturbed_slot_f1")]
    return {
        (entry["step"], name): entry[name]
        for entry in read_log_history(output_directory)
        for name in names
        if name in entry
    }


def check_engine(output_directory, engine):
    report, (_, class_name, zero_stage) = read_witness_report(output_directory), ENGINES[engine]
    assert report == read_witness_report(output_directory, rank=1) and report["world_size"] == 2
    assert report["engine"].startswith(class_name) and report["zero_stage"] == zero_stage
    return report


def run_engine(recipe, **options):
    train_on_two_ranks(recipe | {"plugins": PLUGINS}, **options)


@pytest.mark.parametrize(
    ("engine", "method"),
    [
        *((engine, "lora") for engine in ENGINES),
        ("ddp", "full"),
        ("zero3", "full"),
        ("fsdp2", "full"),
        ("zero2", "qlora"),
        ("ddp", "tagger"),
        ("zero2", "tagger"),
        ("zero3", "tagger"),
        ("fsdp2", "tagger"),
    ],
)
def test_two_ranks_match_one_process(engine, method, create_engine_recipe, train_single_process, tmp_path):
    recipe = create_engine_recipe(method, output_directory := tmp_path / "out", ranks=2) | ENGINES[engine][0]
    if (engine, method) == ("fsdp2", "tagger"):
        recipe["fsdp_config"] = recipe["fsdp_config"] | {"transformer_layer_cls_to_wrap": "BertLayer"}
    run_engine(recipe)
    assert any("Params4bit" in name for name in check_engine(output_directory, engine)["parameter_types"]) == (
        method == "qlora"
    )

    expected = read_metrics(train_single_process(method))
    assert {(3, "js"), (3, "grad_norm"), (2, "eval_js"), (2, "eval_slot_f1")} <= expected.keys()
    assert read_metrics(output_directory) == pytest.approx(expected, rel=1e-5, abs=1e-5)
    for checkpoint_name in ("checkpoint-2", "."):
        assert (
            load_weights(output_directory / checkpoint_name)
            - load_weights(train_single_process(method) / checkpoint_name)
        ).abs().max() < 1e-5
    assert (load_weights(output_directory) - load_weights(output_directory / "checkpoint-2")).abs().max() > 1e-3
    if method == "tagger":
        actual_scores, expected_scores = (
            [record["in_scope_score"] for record in Predictor(directory).predict(["no more", "xq 93817"])]
            for directory in (output_directory, train_single_process(method))
        )
        assert actual_scores == pytest.approx(expected_scores, abs=1e-4)


def test_group_dro_weights_match_one_process(create_engine_recipe, tmp_path):
    """Each rank sees some of the intents and not others."""
    single_recipe, two_rank_recipe = (create_engine_recipe("full", tmp_path / str(ranks), ranks) for ranks in (1, 2))
    for recipe in (single_recipe, two_rank_recipe):
        recipe["ppcl"] |= {"group_dro": {"step_size": 20}}
    run_training(single_recipe)
    run_engine(two_rank_recipe | ENGINES["zero3"][0])
    check_engine(tmp_path / "2", "zero3")
    expected = read_group_weights(tmp_path / "1")
    assert max(expected.values()) > 1.2 and read_group_weights(tmp_path / "2") == pytest.approx(expected, rel=1e-3)
    assert (load_weights(tmp_path / "1") - load_weights(tmp_path / "2")).abs().max() < 1e-4


@pytest.mark.parametrize(
    ("engine", "method"), [("zero3", "full"), ("fsdp2", "full"), ("zero3", "lora"), ("fsdp2", "lora")]
)
def test_bf16_step_approximates_fp32(engine, method, create_engine_recipe, train_single_process, tmp_path):
    run_engine(
        create_engine_recipe(method, output_directory := tmp_path / "out", ranks=2)
        | ENGINES[engine][0]
        | {"bf16": True},
        EMULATE_BF16="1",
    )
    types = check_engine(output_directory, engine)["parameter_types"]
    # On a CPU, FSDP keeps the weights of full fine-tuning in fp32 and computes in bf16.
    assert any("bfloat16" in name for name in types) or (engine, method) == ("fsdp2", "full")
    actual, expected = read_metrics(output_directory), read_metrics(train_single_process(method))
    for name in ("loss", "grad_norm", *LOSS_TERMS):
        assert actual[1, name] == pytest.approx(expected[1, name], rel=0.03)
    assert actual[1, "loss"] != pytest.approx(expected[1, "loss"], rel=1e-6)
    last_step, expected_step = (
        load_weights(run) - load_weights(run / "checkpoint-2")
        for run in (output_directory, train_single_process(method))
    )
    assert torch.cosine_similarity(last_step, expected_step, dim=0) > 0.9


@pytest.mark.parametrize(
    ("engine", "method"),
    [("ddp", "lora"), ("zero3", "lora"), ("fsdp2", "lora"), ("fsdp2", "full"), ("ddp", "tagger"), ("zero2", "tagger")],
)
def test_killed_run_resumes_to_identical_weights(engine, method, base_models, data_path, tmp_path):
    """The run is killed in the middle of its second epoch, with fresh twins, dropout and Adam's state to restore."""
    recipe = create_method_recipe(method, base_models, data_path, tmp_path / "uninterrupted") | ENGINES[engine][0]
    recipe |= {"ppcl": {"perturbations": ["typo"], "fresh_twins": True}, "micro_batch_size": 1, "max_steps": 10}
    recipe |= {
        "save_strategy": "steps",
        "save_steps": 3,
        "auto_resume_from_checkpoints": True,
        "lr_scheduler": "linear",
    }
    recipe |= {"lora_dropout": 0.1} if method == "lora" else {}
    recipe |= {"overrides_of_model_config": {"hidden_dropout_prob": 0.1}} if method == "tagger" else {}
    if (engine, method) == ("fsdp2", "full"):
        recipe["fsdp_config"] = recipe["fsdp_config"] | {"state_dict_type": "SHARDED_STATE_DICT"}
    run_engine(recipe)
    recipe["output_dir"] = str(resumed_directory := tmp_path / "resumed")
    run_engine(recipe, expected_exit_code=-signal.SIGKILL, KILL_AT_STEP="7")
    (resumed_directory / "checkpoint-9").mkdir()
    run_engine(recipe)
    assert check_engine(resumed_directory, engine)["first_step"] == 6
    assert all((resumed_directory / "checkpoint-6" / name).is_file() for name in ("ppcl.json", "tokenizer.json"))
    assert torch.equal(load_weights(resumed_directory), load_weights(tmp_path / "uninterrupted"))


def test_fsdp2_loads_on_one_rank_and_saves_whole_from_sharded_checkpoints(
    create_engine_recipe, train_single_process, tmp_path
):
    recipe = create_engine_recipe("lora", output_directory := tmp_path / "out", ranks=2) | ENGINES["fsdp2"][0]
    run_engine(
        recipe | {"fsdp_config": FSDP | {"cpu_ram_efficient_loading": True, "state_dict_type": "SHARDED_STATE_DICT"}}
    )
    check_engine(output_directory, "fsdp2")
    assert (load_weights(output_directory) - load_weights(train_single_process("lora"))).abs().max() < 1e-5


@pytest.mark.parametrize("engine", ["zero3", "fsdp2"])
def test_best_checkpoint_is_saved_as_final_model(engine, create_engine_recipe, tmp_path):
    """The highest loss counts as best here, so that it is not the last."""
    best = {"load_best_model_at_end": True, "metric_for_best_model": "loss", "greater_is_better": True}
    run_engine(
        create_engine_recipe("lora", output_directory := tmp_path / "out", ranks=2)
        | ENGINES[engine][0]
        | best
        | {"eval_steps": 1, "save_steps": 1}
    )
    best_checkpoint = Path(json.loads((output_directory / "trainer_state.json").read_text())["best_model_checkpoint"])
    assert best_checkpoint.name != "checkpoint-3" and torch.equal(
        load_weights(output_directory), load_weights(best_checkpoint)
    )


def append_filler_slowly(words, rng):
    with Path(os.environ["CALLS"]).open("a") as calls:
        print(os.environ["RANK"], file=calls)
    time.sleep(2)
    return [*words, "uh"]


def test_rank_zero_generates_twins_without_collective_timeout(recipe, tmp_path):
    recipe |= {
        "ppcl": {"perturbations": [f"{__name__}:append_filler_slowly"]},
        "ddp_timeout": 10,
        "micro_batch_size": 4,
    }
    run_engine(recipe, CALLS=str(tmp_path / "calls"))
    check_engine(recipe["output_dir"], "ddp")
    with pytest.raises(SystemExit, match=r"other settings or data \(number of ranks\)"):
        run_training(recipe)
    assert (tmp_path / "calls").read_text().split() == ["0"] * len(tiny.EXAMPLES)


def test_eval_on_two_ranks_writes_the_same_report(trained_model_directory, data_path, tmp_path):
    options = [trained_model_directory, f"--data={data_path}", "--perturb=typo", "--perturb=filler", "--batch-size=3"]
    single = run_cli("eval", *options, "--out", tmp_path / "single")
    sharded = run_module(
        "accelerate.commands.launch",
        *build_two_rank_options(),
        "-m",
        "axolotl_ppcl.eval",
        *options,
        "--out",
        tmp_path / "sharded",
    )
    assert sharded.stdout.count("Measure") == 1 and single.stdout in sharded.stdout
    assert (tmp_path / "sharded/report.json").read_text() == (tmp_path / "single/report.json").read_text()


def test_ppcl_run_passes_its_options_to_the_launcher(recipe, tmp_path):
    """With the stages and the engine of the recipe for LLaMA-30B."""
    example = yaml.safe_load((ROOT / "example_configs/llama_30b_massive.yml").read_text())
    example["ppcl_run"]["stage1"] = {"max_steps": 8, "warmup_steps": 0, "learning_rate": 0.01}
    replaced_keys = ("base_model", "datasets", "output_dir", "ppcl", "max_steps", "logging_steps")
    replacements = {key: recipe[key] for key in replaced_keys}
    result = run_module(
        "axolotl_ppcl", "run", write_recipe(example | replacements | {"plugins": PLUGINS}), *build_two_rank_options()
    )
    for stage in ("stage1", "ppcl", "baseline"):
        check_engine(tmp_path / "out" / stage, "zero3")
    assert (
        read_metrics(tmp_path / "out/ppcl")[1, "ce_clean"] < read_metrics(tmp_path / "out/stage1")[1, "ce_clean"] - 0.5
    )
    assert "recovery" in result.stdout
