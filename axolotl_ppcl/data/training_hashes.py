"""Hashes of the utterances that a model was trained on, and of those that its training held out.

A hash can confirm a guessed utterance, so this file stays beside the model and out of uploads.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from unicodedata import category, normalize

from pydantic import Field

from axolotl_ppcl.utils.atomic import write_text
from axolotl_ppcl.utils.stored_file import StoredFile
from axolotl_ppcl.utils.text_files import read_text

from .example import Example

# Transformers' trainer uploads no file whose name starts with an underscore.
HASHES_FILE_NAME = "_training_rows.json"


class _HashesFile(StoredFile):
    FORMAT_VERSION = 1
    RECOVERY_ADVICE = "Restore it, or delete it."

    trained: list[str]
    held_out: list[str]
    perturbations: list[str] = Field(default=[])
    corrected: list[str] = Field(default=[])


def hash_utterance(text: str) -> str:
    """Return a hash that ignores letter case, character width, white space and punctuation."""
    folded = "".join(normalize("NFKC", text).casefold().split())
    key = "".join(character for character in folded if not category(character).startswith("P")) or folded
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:16]


def hash_utterances(examples: Iterable[Example]) -> frozenset[str]:
    """Return the `hash_utterance` of each example's text."""
    return frozenset(hash_utterance(example.text) for example in examples)


@dataclass(frozen=True)
class TrainingHashes:
    """A record of a model's training data, with which evaluation detects overlap."""

    trained: frozenset[str]
    # The validation rows, from `val_set_size` or `test_datasets`.
    held_out: frozenset[str]
    # The names of the perturbation kinds whose twins the model was trained with.
    perturbations: frozenset[str] = frozenset()
    # The clean texts of the corrections that its `noisy_channel` learned from.
    corrected: frozenset[str] = frozenset()

    @classmethod
    def from_examples(
        cls, trained: Iterable[Example], held_out: Iterable[Example], perturbations: Iterable[str] = ()
    ) -> Self:
        return cls(hash_utterances(trained), hash_utterances(held_out), frozenset(perturbations))

    @classmethod
    def load(cls, model: str | Path) -> Self | None:
        """Return None for a Hub id or a model without the file. A checkpoint uses its parent directory's file."""
        directory = Path(model).resolve()
        path = (directory.parent if directory.match("checkpoint-*") else directory) / HASHES_FILE_NAME
        if not path.is_file():
            return None
        stored = _HashesFile.load(path)
        return cls(*map(frozenset, (stored.trained, stored.held_out, stored.perturbations, stored.corrected)))

    def save(self, model_directory: Path) -> None:
        """Write the file, and add it to `.gitignore`, which both git and the Hub's uploads obey."""
        ignore_file = model_directory / ".gitignore"
        patterns = read_text(ignore_file).splitlines() if ignore_file.exists() else []
        if HASHES_FILE_NAME not in patterns:
            write_text(ignore_file, "\n".join([*patterns, HASHES_FILE_NAME, ""]))
        _HashesFile(
            trained=sorted(self.trained),
            held_out=sorted(self.held_out),
            perturbations=sorted(self.perturbations),
            **({"corrected": sorted(self.corrected)} if self.corrected else {}),
        ).save(model_directory / HASHES_FILE_NAME)

    def merge(self, previous_stage: "TrainingHashes | None") -> Self:
        """Add every field of `previous_stage` except `held_out`."""
        if previous_stage is None:
            return self
        return replace(
            self,
            trained=self.trained | previous_stage.trained,
            perturbations=self.perturbations | previous_stage.perturbations,
            corrected=self.corrected | previous_stage.corrected,
        )

    def was_trained_on(self, example: Example) -> bool:
        return hash_utterance(example.text) in self.trained

    def was_held_out(self, example: Example) -> bool:
        return hash_utterance(example.text) in self.held_out
