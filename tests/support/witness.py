"""A plugin that records which engine, precision and modules a training run really used."""

import json
from pathlib import Path

import torch
from axolotl.integrations.base import BasePlugin
from transformers import TrainerCallback

WITNESS_PLUGIN = f"{__name__}.WitnessPlugin"


class WitnessPlugin(BasePlugin):
    def add_callbacks_post_trainer(self, cfg, trainer):
        return [_WitnessCallback(trainer)]


class _WitnessCallback(TrainerCallback):
    def __init__(self, trainer):
        self.trainer = trainer

    def on_train_begin(self, args, state, control, **_):
        engine, model = self.trainer.model_wrapped, self.trainer.model
        report = {
            "engine": type(engine).__name__,
            "zero_stage": engine.zero_optimization_stage() if self.trainer.is_deepspeed_enabled else None,
            "world_size": torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1,
            "first_step": state.global_step,
            "devices": sorted({weight.device.type for weight in model.parameters()}),
            "precision": "bf16" if args.bf16 else "fp16" if args.fp16 else "fp32",
            "parameter_types": sorted({f"{type(weight).__name__} {weight.dtype}" for weight in model.parameters()}),
            "module_types": sorted({type(module).__name__ for module in model.modules()}),
            "has_lora_kernels": any(hasattr(module, "apply_qkv") for module in model.modules()),
            "worker_count": args.dataloader_num_workers,
        }
        Path(f"{args.output_dir}.rank{args.process_index}.json").write_text(json.dumps(report))


def read_witness_report(output_directory, rank=0):
    return json.loads(Path(f"{output_directory}.rank{rank}.json").read_text())
