"""Every override of, and call to, a private method of the trainers of transformers and Axolotl.

tests/train/test_private_api.py names each method, and fails if a release removes one or changes its signature.
"""

from abc import ABC, abstractmethod
from pathlib import Path

import torch
from torch import Tensor
from transformers import Trainer

from .collator import Batch
from .interfaces import PairDataset
from .resume import TRAINER_STATE_FILE_NAME
from .sampler import EpochSampler


class PrivateAPIMixin(Trainer, ABC):
    """Adapts the private methods to public ones. It must precede `AxolotlTrainer` among a class's bases."""

    @abstractmethod
    def create_train_sampler(self) -> EpochSampler: ...

    @abstractmethod
    def compute_step_divisors(self, batches: list[Batch], device: torch.device) -> Tensor:
        """Return the `num_items_in_batch` that `compute_loss` gets for each of one optimizer step's `batches`."""

    @abstractmethod
    def save_companion_files(self, directory: Path) -> None:
        """Write the files that accompany the weights, in a checkpoint or beside the final model."""

    @abstractmethod
    def upload_checkpoint(self, checkpoint: Path) -> None: ...

    def _get_train_sampler(self, train_dataset: PairDataset | None = None) -> EpochSampler:
        return self.create_train_sampler()

    def _get_num_items_in_batch(self, batch_samples: list[Batch], device: torch.device) -> Tensor:
        return self.compute_step_divisors(batch_samples, device)

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """Transformers would first copy the checkpoint's weights over those in `output_dir`."""
        self.upload_checkpoint(Path(checkpoint_folder))

    def _save_rng_state(self, output_dir: str) -> None:
        """This is each rank's last file. Rank 0 next writes trainer_state.json, which marks a complete checkpoint."""
        super()._save_rng_state(output_dir)
        self.accelerator.wait_for_everyone()

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Transformers sets `_internal_call` when it saves a checkpoint."""
        directory = Path(output_dir or self.args.output_dir)
        if self.args.should_save and _internal_call:
            # A previous run's checkpoint of this step is incomplete while it is being overwritten.
            (directory / TRAINER_STATE_FILE_NAME).unlink(missing_ok=True)
        super().save_model(output_dir, _internal_call)
        if self.args.should_save:
            self.save_companion_files(directory)

    def record_token_count(self, target_ids: Tensor) -> None:
        """Update Axolotl's tokens-per-second counter, as its `compute_loss` would."""
        self._accumulate_token_counts({"labels": target_ids})

    def add_token_type_ids(self, inputs: Batch) -> None:
        """Add the `mm_token_type_ids` that Gemma 4 requires, as Axolotl's `compute_loss` would."""
        self._maybe_inject_mm_token_type_ids(inputs)

    def move_to_device(self, batch: Batch) -> Batch:
        return self._prepare_inputs(batch)
