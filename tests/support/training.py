"""Running real Axolotl in this process, which saves importing it for every run."""

import gc
import json
import signal
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch
import yaml

ECHO = "axolotl_ppcl.prompt_strategies.echo"
TAGGER = "axolotl_ppcl.prompt_strategies.tagger"
ORONYMS = [{"kind": "oronym", "min_bertscore": 0}]
LORA = {"adapter": "lora", "lora_r": 16, "lora_alpha": 32, "lora_dropout": 0.0, "lora_target_linear": True}
ONE_SGD_STEP = {"optimizer": "sgd", "learning_rate": 1.0, "max_grad_norm": 0.0, "max_steps": 1}


def create_recipe(base_model, data, output_dir):
    return {
        "base_model": str(base_model),
        "plugins": ["axolotl_ppcl.PPCLPlugin"],
        "datasets": [{"path": str(data), "type": ECHO}],
        "ppcl": {"perturbations": ORONYMS},
        "output_dir": str(output_dir),
        "sequence_len": 256,
        "micro_batch_size": 8,
        "gradient_accumulation_steps": 1,
        "max_steps": 2,
        "learning_rate": 5e-3,
        "lr_scheduler": "constant",
        "warmup_steps": 0,
        "logging_steps": 1,
        "save_strategy": "no",
        "dataloader_num_workers": 0,
        "bf16": False,
        "seed": 1,
    }


def create_tagger_recipe(encoder_directory, data_path, output_directory):
    return create_recipe(encoder_directory, data_path, output_directory) | {
        "datasets": [{"path": str(data_path), "type": TAGGER}],
        "ppcl": {"perturbations": ["filler+typo"], "fresh_twins": True, "intent_weight": 3},
    }


def write_recipe(recipe):
    path = Path(f"{recipe['output_dir']}.yml")
    path.write_text(yaml.safe_dump(recipe))
    return path


def load_config(recipe):
    from axolotl.cli.config import load_cfg

    return load_cfg(str(write_recipe(recipe)))


def load_datasets(recipe):
    from axolotl.integrations.base import PluginManager

    return PluginManager.get_instance().load_datasets(load_config(recipe))


def run_training(recipe):
    """Train, and return the log."""
    from accelerate.state import AcceleratorState
    from axolotl.cli.args import TrainerCliArgs
    from axolotl.cli.train import do_train

    interrupt_handler = signal.getsignal(signal.SIGINT)
    try:
        do_train(load_config(recipe), TrainerCliArgs())
    finally:
        signal.signal(signal.SIGINT, interrupt_handler)
        AcceleratorState._reset_state()
        freeze_imported_objects()
    return read_log_history(recipe["output_dir"])


@cache
def freeze_imported_objects():
    """Axolotl collects garbage five times a run. Scanning its imports would take most of a tiny run's time."""
    gc.freeze()


def read_log_history(directory):
    state_path = Path(directory, "trainer_state.json")
    return json.loads(state_path.read_text())["log_history"] if state_path.exists() else None


def load_flat_weights(directory):
    from safetensors.torch import load_file

    tensors = load_file(next(Path(directory).glob("*model.safetensors")))
    return torch.cat([tensors[name].flatten().double() for name in sorted(tensors)])


@contextmanager
def restore_attention_class(base_model):
    """Axolotl's LoRA kernels rewrite the model's attention class, after which a plain model of it cannot run."""
    from transformers import AutoModelForCausalLM

    modules = AutoModelForCausalLM.from_pretrained(base_model).modules()
    attention_class = next(type(module) for module in modules if type(module).__name__.endswith("Attention"))
    forward = attention_class.forward
    try:
        yield
    finally:
        attention_class.forward = forward
        if hasattr(attention_class, "_original_forward"):
            del attention_class._original_forward


def read_group_weights(directory):
    state = json.loads(Path(directory, "trainer_state.json").read_text())
    return {name: values[0] for name, values in state["stateful_callbacks"]["GroupWeights"].items()}
