"""One resumable training run of a workflow."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from axolotl_ppcl.config.recipe import check_recipe
from axolotl_ppcl.data import Example
from axolotl_ppcl.modeling.memory import release_device_memory
from axolotl_ppcl.train.fingerprint import WORLD_SIZE_KEY, TrainingFingerprint
from axolotl_ppcl.train.resume import TRAINER_STATE_FILE_NAME, find_last_checkpoint
from axolotl_ppcl.utils.atomic import write_text
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.locks import lock_log_file
from axolotl_ppcl.utils.parsing import load_json
from axolotl_ppcl.utils.text_files import read_text

from .launch import launch_training

LOG = logging.getLogger(__name__)

_SAVE_SCHEDULE_KEYS = ("save_steps", "save_strategy", "saves_per_epoch")
_CHECKPOINT_DEFAULTS = {"save_steps": 0.2, "save_total_limit": 2, "load_best_model_at_end": False}


@dataclass(frozen=True)
class Stage:
    """A training run.

    Attributes:
        directory: Its `output_dir`, which also receives `recipe.yml` and `train.log`.
        recipe: The Axolotl recipe, without `output_dir` and `ppcl_run`.
        corpus: The training and validation examples that `recipe` reads.
        previous_stage: The stage whose model or adapter initializes this one.
    """

    directory: Path
    recipe: dict[str, Any]
    corpus: Sequence[Sequence[Example]]
    previous_stage: "Stage | None" = None

    def run(self, launcher_options: Sequence[str] = ()) -> None:
        """Train, resuming from the last complete checkpoint. A finished stage is skipped."""
        if self.is_finished():
            LOG.info(f"Skipping {self.directory}, which is finished.")
        else:
            self._train_model(launcher_options)

    def _train_model(self, launcher_options: Sequence[str]) -> None:
        recipe_path, log_path = self.directory / "recipe.yml", self.directory / "train.log"
        LOG.info(f"Training {self.directory}; the log is {log_path}.")
        release_device_memory()
        self.directory.mkdir(parents=True, exist_ok=True)
        with lock_log_file(log_path) as log_file:
            # The process that held the lock may have finished the stage.
            if self.is_finished():
                return
            write_text(recipe_path, yaml.safe_dump(self._build_axolotl_recipe(), sort_keys=False, allow_unicode=True))
            # The exit status is not sufficient: Axolotl exits with 0 when it is interrupted.
            if not (launch_training(recipe_path, launcher_options, log_file) and self.is_finished()):
                raise PPCLError(
                    f"{self.directory}: training did not finish; see the output above and {log_path}. "
                    "Run the command again to resume."
                )

    def is_finished(self) -> bool:
        """Raise `PPCLError` if `directory` has a model or checkpoints from other settings or data."""
        expected = self.compute_fingerprint()
        expected.check_overwrite(self.directory, ignored_keys=[WORLD_SIZE_KEY])
        stored = TrainingFingerprint.load(self.directory)
        if stored is None:
            if any(self.directory.glob("checkpoint-*")):
                raise PPCLError(
                    f"{self.directory}: PPCL did not write these checkpoints. Move them, or change `output_dir`."
                )
            return False
        changed_keys = [key for key in expected.find_differences(stored) if key != WORLD_SIZE_KEY]
        if not stored.finished and changed_keys and find_last_checkpoint(self.directory):
            raise PPCLError(
                f"{self.directory}: its checkpoints were made with other settings or data ({', '.join(changed_keys)}). "
                "Restore those to resume, or move or delete the directory to restart."
            )
        return stored.finished

    def compute_fingerprint(self) -> TrainingFingerprint:
        """Return the fingerprint that training will store. It is valid only once `previous_stage` is finished.

        The world size is a placeholder, since the launcher determines it.
        """
        recipe = self._build_axolotl_recipe()
        return TrainingFingerprint.from_config(recipe, check_recipe(recipe), self.corpus, world_size=1)

    def read_step_count(self) -> int:
        """Return the number of optimizer steps of a finished stage."""
        return load_json(read_text(self.directory / TRAINER_STATE_FILE_NAME))["global_step"]

    def _build_axolotl_recipe(self) -> dict[str, Any]:
        recipe = self.recipe | {"output_dir": str(self.directory), "auto_resume_from_checkpoints": True}
        if not any(recipe.get(key) for key in _SAVE_SCHEDULE_KEYS):
            recipe = _CHECKPOINT_DEFAULTS | recipe
        if self.previous_stage and recipe.get("adapter"):
            recipe["lora_model_dir"] = str(self.previous_stage.directory)
        elif self.previous_stage:
            recipe["base_model"] = str(self.previous_stage.directory)
            recipe |= dict.fromkeys(recipe.keys() & {"base_model_config", "tokenizer_config"})
        return recipe
