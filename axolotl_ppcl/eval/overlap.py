"""Train-test overlap: the evaluated examples that a model has seen in training or in its prompt."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.training_hashes import TrainingHashes, hash_utterance, hash_utterances

from .schema import OverlapSource, StoredOverlap

# Each completes the sentence "N rows are ...".
_SOURCE_DESCRIPTIONS: dict[OverlapSource, str] = {
    "hashes": "training rows",
    "train_data": "in the training data",
    "shots": "examples in the prompt",
}


@dataclass(frozen=True)
class Overlap:
    # None if the model's training examples are unknown.
    source: OverlapSource | None
    # Indices into the clean examples.
    seen_indices: frozenset[int]

    def build_note(self, role: str, row_count: int) -> str | None:
        """Return a note for the table, or None if the model's stored hashes or its prompt show no overlap."""
        seen_count = len(self.seen_indices)
        if self.source is None:
            return (
                f"{role}: the overlap with its training rows is unknown, as it has no stored hashes. "
                "Name those rows with --train."
            )
        if not seen_count and self.source != "train_data":
            return None
        description = _SOURCE_DESCRIPTIONS[self.source]
        note = f"{role}: {seen_count:,} of the {row_count:,} rows ({seen_count / row_count:.1%}) are {description}."
        if self.source == "train_data":
            note += " It has no stored hashes, so the overlap with any other training rows is unknown."
        return note

    def to_stored(self, examples: Sequence[Example]) -> StoredOverlap:
        return StoredOverlap(
            source=self.source,
            seen_rows=len(self.seen_indices) if self.source else None,
            seen_ids=[examples[index].id for index in sorted(self.seen_indices)],
        )


@dataclass(frozen=True)
class SeenUtterances:
    # None if the model's training examples are unknown.
    source: OverlapSource | None = None
    hashes: frozenset[str] = frozenset()

    @classmethod
    def from_training(
        cls, training_hashes: TrainingHashes | None, train: Sequence[Example], train_split: Sequence[Example]
    ) -> Self:
        """Combine the stored hashes with `train`, which the user named. Without either, use `train_split`."""
        if training_hashes is not None:
            return cls("hashes", training_hashes.trained | (hash_utterances(train) - training_hashes.held_out))
        return cls("train_data", hash_utterances(train or train_split)) if train or train_split else cls()

    def __contains__(self, example: Example) -> bool:
        return hash_utterance(example.text) in self.hashes

    def find_overlap(self, examples: Sequence[Example]) -> Overlap:
        return Overlap(self.source, frozenset(index for index, example in enumerate(examples) if example in self))
