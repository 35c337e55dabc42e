"""Uploading models and checkpoints to `hub_model_id`."""

from concurrent.futures import Future
from functools import cached_property
from glob import escape
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, HfApi
from transformers import Trainer
from transformers.trainer_utils import HubStrategy

from .interfaces import ModelMetadata

# Transformers would upload all of `output_dir`, where Axolotl's debug.log has the recipe and reports have utterances.
_UPLOADED_FILE_PATTERNS = (
    *("*.safetensors", "*.safetensors.index.json", "*config.json", "*.py"),
    *("tokenizer*", "special_tokens_map.json", "added_tokens.json", "vocab.*", "merges.txt", "*.model", "*.jinja"),
    *("README.md", "ppcl.json", "training.json", "trainer_state.json"),
)


class HubMixin(Trainer):
    """Keeps the recipe, data paths and utterances out of the model card and the uploads."""

    model_metadata: ModelMetadata

    def create_model_card(self, **_: object) -> None:
        """Replace Axolotl's card, which has the full recipe, and the data paths as tags."""
        if self.is_world_process_zero():
            self.model_metadata.save_model_card(self.hub_model_id)

    def push_to_hub(self, commit_message: str = "End of training", **_: object) -> None:
        """Axolotl calls this after its final save."""
        if self.is_world_process_zero():
            output_directory = Path(self.args.output_dir)
            self.model_metadata.mark_finished()
            self.create_model_card()
            patterns = _list_model_files(output_directory)
            self._upload_directory(output_directory, commit_message, allow_patterns=patterns).result()

    def upload_checkpoint(self, checkpoint: Path) -> None:
        """Start the uploads that `hub_strategy` requires for a new checkpoint."""
        strategy = self.args.hub_strategy
        if not self.is_world_process_zero() or strategy == HubStrategy.END:
            return
        commit_message = f"Training in progress, step {self.state.global_step}"
        self._upload_directory(checkpoint, commit_message, allow_patterns=_list_model_files(checkpoint))
        if strategy != HubStrategy.EVERY_SAVE:
            path_in_repo = "last-checkpoint" if strategy == HubStrategy.CHECKPOINT else checkpoint.name
            self._upload_directory(checkpoint, f"{commit_message}, checkpoint", path_in_repo=path_in_repo)

    def _upload_directory(self, directory: Path, commit_message: str, **options: Any) -> Future[CommitInfo]:
        return self._hub_client.upload_folder(
            repo_id=self.hub_model_id,
            folder_path=directory,
            commit_message=commit_message,
            revision=self.args.hub_revision,
            run_as_future=True,
            **options,
        )

    @cached_property
    def _hub_client(self) -> HfApi:
        """One client runs its uploads in order, so the final model is the last commit."""
        return HfApi(token=self.args.hub_token)


def _list_model_files(directory: Path) -> list[str]:
    """Return literal `allow_patterns`, because their `*` also matches in subdirectories. `runs` is TensorBoard's."""
    return [*{escape(path.name) for pattern in _UPLOADED_FILE_PATTERNS for path in directory.glob(pattern)}, "runs/*"]
