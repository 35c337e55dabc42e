"""`training.json`: hashes of what a directory's model was trained from, and whether that training finished."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from axolotl_ppcl.config.ppcl import PPCLConfig
from axolotl_ppcl.config.recipe import DATASET_SECTIONS, Recipe
from axolotl_ppcl.config.released_defaults import canonicalize_config
from axolotl_ppcl.data import Example
from axolotl_ppcl.data.fingerprint import fingerprint_examples
from axolotl_ppcl.perturb.kinds import collect_fingerprint_inputs
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.hashing import hash_json
from axolotl_ppcl.utils.stored_file import StoredFile

from .corpus import read_lexicon

FINGERPRINT_FILE_NAME = "training.json"
WORLD_SIZE_KEY = "number of ranks"
HASH_LENGTH = 16

# Recipe keys with these prefixes do not affect the weights, or are hashed by content instead.
_EXCLUDED_KEY_PREFIXES = (
    *("output_dir", "dataset_prepared_path", "axolotl_config_path", "plugins", "ppcl_run", *DATASET_SECTIONS),
    *("resume_from", "auto_resume", "save", "logging", "dataloader_num", "dataloader_pre", "ddp_timeout", "debug"),
    *("hub_", "wandb_", "mlflow_", "comet_", "trackio_", "use_wandb", "use_mlflow", "use_tensorboard"),
)
_WEIGHT_FILE_PATTERNS = ("model*.safetensors", "adapter_model*.safetensors", "pytorch_model*.bin")


class _FingerprintFile(StoredFile):
    FORMAT_VERSION = 1
    RECOVERY_ADVICE = "Move the directory, or delete the file."
    JSON_INDENT = 2

    settings: dict[str, str]
    finished: bool


@dataclass(frozen=True)
class TrainingFingerprint:
    # One hash for each recipe key, so that an error can name the keys that differ and no secret is stored.
    hashes: dict[str, str]
    finished: bool = False

    @classmethod
    def from_config(
        cls, recipe: Recipe, config: PPCLConfig, corpus: Sequence[Sequence[Example]], world_size: int
    ) -> Self:
        """Hash a run's inputs. Data is hashed by content and a previous stage by its fingerprint, not by path.

        Args:
            recipe: The raw recipe.
            config: Its validated `ppcl:` block.
            corpus: The training examples and the validation examples.
            world_size: The number of ranks, which multiplies the global batch size.
        """
        values = {
            key: value
            for key, value in recipe.items()
            if value is not None and not str(key).startswith(_EXCLUDED_KEY_PREFIXES)
        }
        for key in values.keys() & {"base_model", "lora_model_dir"}:
            if previous_stage := cls.load(Path(values[key])):
                values[key] = previous_stage.hashes
        values["ppcl"] = [canonicalize_config(config), collect_fingerprint_inputs(config.perturbations)]
        values["datasets"] = [recipe["datasets"][0]["type"], list(map(fingerprint_examples, corpus))]
        if config.group_dro:
            values["groups"] = [example.get_group(config.group_dro.by) for example in corpus[0]]
        # Listed values affect the weights only through `slot_value` twins.
        kinds = {step.kind for perturbation in config.perturbations for step in perturbation.steps}
        if "slot_value" in kinds and (slot_lexicon := read_lexicon(recipe)):
            values["slot values"] = [slot_lexicon.values, slot_lexicon.synonyms]
        values[WORLD_SIZE_KEY] = world_size
        return cls({key: hash_json(value)[:HASH_LENGTH] for key, value in values.items()})

    @classmethod
    def load(cls, directory: Path) -> Self | None:
        """Return None if `directory` has no `training.json`."""
        path = directory / FINGERPRINT_FILE_NAME
        if not path.is_file():
            return None
        stored = _FingerprintFile.load(path)
        return cls(stored.settings, stored.finished)

    def save(self, directory: Path) -> None:
        _FingerprintFile(settings=self.hashes, finished=self.finished).save(directory / FINGERPRINT_FILE_NAME)

    def find_differences(self, other: "TrainingFingerprint") -> list[str]:
        """Return the sorted keys whose hashes differ, or that only one fingerprint has."""
        return sorted({key for key, _ in self.hashes.items() ^ other.hashes.items()})

    def check_overwrite(self, directory: Path, ignored_keys: Sequence[str] = ()) -> None:
        """Raise if `directory` holds a finished model that this run would not reproduce, ignoring `ignored_keys`."""
        existing, advice = self.load(directory), "Move or delete the directory, or change `output_dir`."
        if existing is None:
            if any(path for pattern in _WEIGHT_FILE_PATTERNS for path in directory.glob(pattern)):
                raise PPCLError(f"{directory}: it holds a model without a {FINGERPRINT_FILE_NAME}. {advice}")
        elif existing.finished and (
            keys := [key for key in self.find_differences(existing) if key not in ignored_keys]
        ):
            raise PPCLError(
                f"{directory}: this finished model was made with other settings or data ({', '.join(keys)}). {advice}"
            )
