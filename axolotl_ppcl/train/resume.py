"""Choosing the checkpoint that a run resumes from, and checking that it may write to `output_dir`."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.parsing import load_json

from .fingerprint import TrainingFingerprint

if TYPE_CHECKING:
    from axolotl.utils.dict import DictDefault

# It marks a complete checkpoint: transformers writes it last, after the barrier in `PrivateAPIMixin._save_rng_state`.
TRAINER_STATE_FILE_NAME = "trainer_state.json"
_RUN_LENGTH_KEYS = ("max_steps", "num_epochs")


class _Progress(NamedTuple):
    global_step: int
    max_steps: int


def resolve_resume_checkpoint(cfg: "DictDefault", fingerprint: TrainingFingerprint) -> None:
    """Set `cfg.resume_from_checkpoint`. Axolotl would take the last checkpoint even if it is incomplete.

    Raises `PPCLError` if `output_dir` has a finished model or checkpoints that do not match `fingerprint`.
    """
    directory = Path(cfg.output_dir)
    for key in ("base_model", "lora_model_dir"):
        if cfg[key] and Path(cfg[key]).resolve() == directory.resolve():
            raise PPCLError(f"output_dir: it is also `{key}`, which training would overwrite. Use another directory.")
    existing = TrainingFingerprint.load(directory)
    differing_keys = fingerprint.find_differences(existing) if existing else []
    conflicts = ", ".join(key for key in differing_keys if key not in _RUN_LENGTH_KEYS)

    if cfg.resume_from_checkpoint:
        if _read_progress(Path(cfg.resume_from_checkpoint)) is None:
            raise PPCLError(
                f"resume_from_checkpoint: {cfg.resume_from_checkpoint} is incomplete: "
                f"{TRAINER_STATE_FILE_NAME} is missing or "
                "invalid. Set it to a complete checkpoint directory."
            )
    elif cfg.auto_resume_from_checkpoints:
        cfg.resume_from_checkpoint = find_last_checkpoint(directory, skip_final=not differing_keys)
        if cfg.resume_from_checkpoint and conflicts and not (existing and existing.finished):
            raise PPCLError(
                f"{directory}: its checkpoints were made with other settings or data ({conflicts}). Delete the "
                "directory, or set `resume_from_checkpoint` to one of them to resume regardless."
            )
    cfg.auto_resume_from_checkpoints = False

    # Resuming a finished run from one of its checkpoints extends it, so its length may differ.
    checkpoint = cfg.resume_from_checkpoint
    is_extension = checkpoint and Path(checkpoint).resolve().parent == directory.resolve()
    fingerprint.check_overwrite(directory, ignored_keys=_RUN_LENGTH_KEYS if is_extension else ())
    if not checkpoint and conflicts and find_last_checkpoint(directory):
        raise PPCLError(
            f"{directory}: it holds checkpoints made with other settings or data ({conflicts}), which a later "
            "resume would mistake for this run's. Delete them, or change `output_dir`."
        )


def find_last_checkpoint(directory: Path, skip_final: bool = False) -> str | None:
    """Return the path of the complete checkpoint with the most steps, if any.

    `skip_final` ignores a checkpoint at `max_steps`, from which transformers would take one step too many.
    """
    progress_by_checkpoint = {
        checkpoint: progress
        for checkpoint in directory.glob("checkpoint-*")
        if (progress := _read_progress(checkpoint)) and (not skip_final or progress.global_step < progress.max_steps)
    }
    return str(max(progress_by_checkpoint, key=progress_by_checkpoint.__getitem__)) if progress_by_checkpoint else None


def _read_progress(checkpoint: Path) -> _Progress | None:
    """Return None if `checkpoint` is incomplete."""
    try:
        state = load_json((checkpoint / TRAINER_STATE_FILE_NAME).read_text(encoding="utf-8"))
        return _Progress(state["global_step"], state["max_steps"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
