"""The Axolotl hooks. The plugin loads for every run, and does nothing for a recipe that does not use PPCL."""

import logging
import multiprocessing
import sys
from collections.abc import Callable
from copy import deepcopy
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from axolotl.integrations.base import BasePlugin, PluginManager
from axolotl.utils.dict import DictDefault
from axolotl.utils.distributed import init_distributed_state
from axolotl.utils.logging import get_logger
from pydantic import ValidationError
from transformers import PreTrainedModel

from axolotl_ppcl.config.recipe import check_recipe, uses_ppcl
from axolotl_ppcl.modeling.distributed import DistributedContext
from axolotl_ppcl.utils.command_scope import reuse_downloads
from axolotl_ppcl.utils.config_model import describe_validation_error
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.parsing import check_yaml
from axolotl_ppcl.utils.text_files import read_text

from .causal_setup import limit_sequence_length
from .device_config import adapt_config_to_device, disable_untested_lora_kernels, needs_fp32_weights, tune_cpu_training
from .merge import finish_merge, get_merged_directory, prepare_merge
from .output_directory import OutputLock, TrainingOutput, check_disk_full
from .sharding import resolve_deepspeed_precision

if TYPE_CHECKING:
    from axolotl.common.datasets import TrainDatasetMeta

    from .job import TrainingJob
    from .trainer import PPCLTrainer

LOG = get_logger("axolotl.ppcl")


def _guard_hook(hook: Callable[..., Any]) -> Callable[..., Any]:
    """Skip `hook` unless the recipe uses PPCL, and turn a `PPCLError` into an exit without a traceback."""

    @wraps(hook)
    def run_hook(plugin: "PPCLPlugin", cfg: DictDefault, *args: Any, **kwargs: Any) -> Any:
        try:
            return hook(plugin, cfg, *args, **kwargs) if uses_ppcl(cfg) else None
        except PPCLError as error:
            raise SystemExit(f"PPCL cannot run {cfg.get('axolotl_config_path')}:\n{error}") from None

    return run_hook


class PPCLPlugin(BasePlugin):
    """Prompt Perturbation Consistency Learning, for a recipe with a `ppcl:` block or a PPCL strategy."""

    def __init__(self) -> None:
        super().__init__()
        # None under commands that load a model but no data, such as `merge-lora`.
        self._job: TrainingJob | None = None
        # Rank 0 holds it from before `output_dir` is checked until training has ended.
        self._output_lock = OutputLock()

    def get_input_args(self) -> str:
        return "axolotl_ppcl.config.ppcl.PPCLArgs"

    @_guard_hook
    def register(self, cfg: DictDefault) -> None:
        """Only this hook gets the raw recipe, before Axolotl validates it and drops unknown keys."""
        self._job, self._recipe = None, deepcopy(cfg.to_dict())
        self._output_lock.release()
        _check_command(cfg)
        if cfg.axolotl_config_path:
            # Axolotl's YAML parser accepts duplicate keys, and keeps the last.
            check_yaml(read_text(Path(cfg.axolotl_config_path)), cfg.axolotl_config_path)
        self._config = check_recipe(self._recipe)
        cfg["ppcl"] = self._config.model_dump(exclude_unset=True)
        for key, value in adapt_config_to_device(cfg).items():
            LOG.info(f"PPCL: this device does not support the recipe's `{key}`, so it is set to {value}.")
        if cfg.ppcl_run:
            LOG.info("PPCL: this command trains one stage. Only `ppcl run` reads the recipe's `ppcl_run`.")
        if cfg.merge_lora:
            self._output_lock.acquire(get_merged_directory(cfg))
            prepare_merge(cfg)
        # Axolotl's handlers accept the package's messages, but the root logger's level is WARNING.
        logging.getLogger(__name__.partition(".")[0]).setLevel(logging.INFO)

    @_guard_hook
    def on_config_validation_error(self, cfg: DictDefault) -> None:
        """Axolotl calls this while it handles its schema's exception."""
        if isinstance(error := sys.exception(), ValidationError):
            raise PPCLError(describe_validation_error(error))

    @_guard_hook
    def load_datasets(self, cfg: DictDefault, preprocess: bool = False) -> "TrainDatasetMeta":
        from .job import TrainingJob

        _check_plugin_conflicts(cfg)
        if cfg.device == "cpu":
            tune_cpu_training(cfg)
        if not cfg.adapter and needs_fp32_weights(cfg):
            cfg.torch_dtype = torch.float32
        disable_untested_lora_kernels(cfg, self._recipe)
        if cfg.world_size > 1:
            init_distributed_state()
        if not cfg.is_preprocess:
            distributed = DistributedContext.from_process_group()
            distributed.run_on_rank_zero(partial(self._output_lock.acquire, Path(cfg.output_dir)))
        with reuse_downloads():
            self._job = TrainingJob.prepare(cfg, self._recipe, self._config)
        if not cfg.is_preprocess:
            self._job.model_setup.prepare_model_loading(cfg)
        return self._job.dataset_meta

    @_guard_hook
    def pre_model_load(self, cfg: DictDefault) -> None:
        # `TrainingJob.prepare` applies the limit itself, before it tokenizes.
        if self._job is None:
            limit_sequence_length(cfg)
        if cfg.deepspeed:
            resolve_deepspeed_precision(cfg)

    @_guard_hook
    def post_model_build(self, cfg: DictDefault, model: PreTrainedModel) -> None:
        if self._job:
            self._job.model_setup.inspect_base_model(model)

    @_guard_hook
    def pre_lora_load(self, cfg: DictDefault, model: PreTrainedModel) -> None:
        if self._job:
            self._job.model_setup.prepare_base_model(cfg, model)
            self._manifest = self._job.build_manifest(cfg, model)

    @_guard_hook
    def post_lora_load(self, cfg: DictDefault, model: PreTrainedModel) -> None:
        if self._job and cfg.adapter:
            self._job.model_setup.prepare_adapter(cfg, model)

    @_guard_hook
    def get_training_args(self, cfg: DictDefault) -> dict[str, Any]:
        # Axolotl forwards `greater_is_better` only when it is true.
        arguments = {"greater_is_better": cfg.greater_is_better} if cfg.metric_for_best_model else {}
        if cfg.device == "cpu" and (cfg.bf16 or cfg.bfloat16):
            # Without this, transformers rejects bf16 on a CPU.
            arguments["use_cpu"] = True
        return arguments

    @_guard_hook
    def get_collator_cls_and_kwargs(self, cfg: DictDefault, is_eval: bool = False) -> tuple[type, dict[str, Any]]:
        if cfg.dataloader_num_workers:
            _preload_worker_modules()
        model_setup = self._get_job().model_setup
        attention_supports_packing = cfg.attn_implementation in (None, "sdpa", "eager")
        model_supports_packing = model_setup.supports_packing(cfg.model_config_type)
        return model_setup.collator_class, {"pack": model_supports_packing and attention_supports_packing}

    @_guard_hook
    def get_trainer_cls(self, cfg: DictDefault) -> type:
        from .trainer import PPCLTrainer

        return PPCLTrainer

    @_guard_hook
    def post_trainer_create(self, cfg: DictDefault, trainer: "PPCLTrainer") -> None:
        job = self._get_job()
        job.model_setup.prepare_trainer_model(cfg, trainer)
        self._output = TrainingOutput(cfg, trainer, job.fingerprint, job.training_hashes, self._manifest)
        trainer.configure(job.source, self._output, self._config.loss_weights, self._config.group_dro)
        self._output.begin_training()

    @_guard_hook
    def post_train(self, cfg: DictDefault, model: PreTrainedModel) -> None:
        """Axolotl calls this twice: before its final save, and after it."""
        if self._output.is_final_save_prepared:
            self._output.mark_finished()
        else:
            self._output.prepare_final_save(self._get_job().model_setup)

    @_guard_hook
    def post_train_unload(self, cfg: DictDefault) -> None:
        """Axolotl calls this in a `finally` block, where `sys.exception()` is any exception from training."""
        self._output_lock.release()
        if isinstance(error := sys.exception(), PPCLError):
            raise error
        if isinstance(error, Exception):
            check_disk_full(error, cfg.output_dir)

    @_guard_hook
    def post_lora_merge(self, cfg: DictDefault, adapter_path: str, output_path: str) -> None:
        finish_merge(cfg, adapter_path, output_path)
        self._output_lock.release()

    def _get_job(self) -> "TrainingJob":
        if self._job is None:
            raise PPCLError("This command did not load its data through PPCL. Use `axolotl train` or `ppcl eval`.")
        return self._job


def _check_command(cfg: DictDefault) -> None:
    if cfg.inference:
        raise PPCLError(
            "`axolotl inference` does not apply the model's prompt format, so its predictions would be wrong. "
            f'Run `ppcl predict {cfg.output_dir or "MODEL"} "your text"`.'
        )


def _check_plugin_conflicts(cfg: DictDefault) -> None:
    """Axolotl silently uses the first plugin that provides a trainer or a collator."""
    for name, plugin in PluginManager.get_instance().plugins.items():
        if not isinstance(plugin, PPCLPlugin) and (
            plugin.get_trainer_cls(cfg) or plugin.get_collator_cls_and_kwargs(cfg)
        ):
            raise PPCLError(f"plugins: {name} replaces the trainer or the collator, as PPCL does. Remove it.")


def _preload_worker_modules() -> None:
    """From Python 3.14 on, the data loader workers of each epoch and validation would spend seconds on imports."""
    if "forkserver" in multiprocessing.get_all_start_methods():
        multiprocessing.set_forkserver_preload(
            ["__main__", f"{__package__}.job", "transformers.trainer_utils", "datasets"]
        )
