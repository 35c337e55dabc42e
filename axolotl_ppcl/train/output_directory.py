"""The life cycle of `output_dir`: its lock, and the metadata that tells a finished model from an unfinished one."""

import errno
import os
import shutil
import signal
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import proxy

from axolotl.utils.dict import DictDefault
from transformers import Trainer, TrainerCallback

from axolotl_ppcl.data.training_hashes import TrainingHashes
from axolotl_ppcl.eval.scoring import METRICS
from axolotl_ppcl.inference.manifest import ModelManifest
from axolotl_ppcl.inference.prototypes import PROTOTYPES_FILE_NAME
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.locks import lock_output_directory

from .fingerprint import TrainingFingerprint
from .model_card import write_model_card
from .model_setup import ModelSetup
from .sharding import force_full_state_dict_save

if TYPE_CHECKING:
    from filelock import FileLock

_MIN_FREE_BYTES = 1 << 20


class OutputLock:
    """A lock on at most one directory. One hook acquires it and another releases it, so it is no context manager."""

    _lock: "FileLock | None" = None

    def acquire(self, directory: Path) -> None:
        self.release()
        self._lock = lock_output_directory(directory)

    def release(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None


class TrainingOutput:
    """A run's `ModelMetadata`. The order of calls is `begin_training`, `prepare_final_save`, `mark_finished`."""

    def __init__(
        self,
        cfg: DictDefault,
        trainer: Trainer,
        fingerprint: TrainingFingerprint,
        training_hashes: TrainingHashes,
        manifest: ModelManifest,
    ) -> None:
        self._cfg, self._directory = cfg, Path(cfg.output_dir)
        # The plugin outlives the run, and must not keep the model in memory.
        self._trainer = proxy(trainer)
        self._fingerprint, self._training_hashes, self._manifest = fingerprint, training_hashes, manifest
        self.is_final_save_prepared = False

    def begin_training(self) -> None:
        if TrainingFingerprint.load(self._directory) == replace(self._fingerprint, finished=True):
            # A finished model that is being retrained stays valid until the final save.
            self._trainer.add_callback(_DefaultInterruptCallback())
        else:
            self._mark_unfinished()

    def prepare_final_save(self, model_setup: ModelSetup) -> None:
        self._mark_unfinished()
        with self._trainer.compute_loss_context_manager():
            model_setup.save_trained_state(self._trainer.model, self._directory, self._trainer.args.should_save)
        self.is_final_save_prepared = True
        # trainer_state.json has the logged loss terms.
        self._trainer.save_state()
        if self._trainer.is_fsdp_enabled:
            force_full_state_dict_save(self._cfg)

    def mark_finished(self) -> None:
        if self._trainer.args.should_save:
            replace(self._fingerprint, finished=True).save(self._directory)

    def save_manifest(self, directory: Path) -> None:
        self._manifest.save(directory)

    def save_model_card(self, hub_model_id: str | None) -> None:
        write_model_card(self._directory, self._manifest, self._cfg.base_model, self._get_final_scores(), hub_model_id)

    def _get_final_scores(self) -> dict[str, float]:
        """Return the validation scores of the saved weights, if their step was validated."""
        state = self._trainer.state
        saves_best_step = self._trainer.args.load_best_model_at_end and state.best_global_step
        saved_step = state.best_global_step if saves_best_step else state.global_step
        return {
            name.removeprefix("eval_"): value
            for entry in state.log_history
            if entry.get("step") == saved_step
            for name, value in entry.items()
            if name.startswith("eval_") and name.endswith((*METRICS, "_pdr"))
        }

    def _mark_unfinished(self) -> None:
        if not self._trainer.args.should_save:
            return
        replace(self._fingerprint, finished=False).save(self._directory)
        self._training_hashes.save(self._directory)
        self.save_manifest(self._directory)
        (self._directory / PROTOTYPES_FILE_NAME).unlink(missing_ok=True)
        if not self._cfg.adapter:
            # Transformers would load an interrupted LoRA run's adapter instead of this run's weights.
            for file_name in ("adapter_config.json", "adapter_model.safetensors"):
                (self._directory / file_name).unlink(missing_ok=True)


def _is_disk_full(error: Exception, directory: Path) -> bool:
    """Return whether a full disk or an exceeded quota caused `error`, which a write to `directory` raised.

    Neither safetensors nor torch sets `errno`. safetensors includes the `strerror` text, and torch omits even that.
    """
    has_strerror = any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))
    return has_strerror or (directory.exists() and shutil.disk_usage(directory).free < _MIN_FREE_BYTES)


def check_disk_full(error: Exception, output_directory: str) -> None:
    """Raise `PPCLError` if a full disk caused `error`."""
    if _is_disk_full(error, Path(output_directory)):
        raise PPCLError(
            f"{output_directory}: the disk is full. Free some space or lower `save_total_limit`, "
            "and run again with `auto_resume_from_checkpoints: true`."
        )


class _DefaultInterruptCallback(TrainerCallback):
    """Removes Axolotl's SIGINT handler, which would save partly trained weights over those in `output_dir`."""

    def on_train_begin(self, *_: object, **__: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
