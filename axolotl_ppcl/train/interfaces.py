"""The trainer's inputs. They do not depend on a prompt format, or on when twins are generated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NotRequired, Protocol, Self, TypedDict

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedModel

    from axolotl_ppcl.data import Example
    from axolotl_ppcl.perturb import Twin


class TokenizedPair(TypedDict):
    """A clean sequence and its twin. Each is a prompt followed by a response."""

    input_ids: list[int]
    response_length: int
    # Empty and 0 for an example without a twin.
    twin_ids: list[int]
    twin_response_length: int
    # The (clean, twin) positions that eq. 2 compares, relative to the start of each response.
    aligned_positions: Sequence[Sequence[int]]
    # Whether eq. 3 compares the mean distributions of the two responses instead.
    is_pooled: bool
    # The loss weight of each token of the clean response, and then of the twin's.
    # Integers, because under DeepSpeed the trainer casts a batch's floats to bf16.
    token_weights: list[int]
    # For a tagger, the input token whose logits predict each target, in the same order. None is the mean of all.
    token_indices: NotRequired[list[int | None]]
    # Under GroupDRO, an index into `RowGroups.names`.
    group_index: NotRequired[int]


class PairEncoder(Protocol):
    """Tokenizes for one model architecture. It must pickle, for data loader workers."""

    def encode_pair(self, example: "Example", twin: "Twin | None") -> TokenizedPair:
        """Raise `SequenceLengthError` if either side exceeds `sequence_len`."""

    def decode_sequence(self, prompt_ids: list[int], response_ids: list[int]) -> tuple[str, str]:
        """Return one side of a pair as text."""


# `compute_batch_loss`, or a function with its signature.
type BatchLoss = Callable[..., tuple[Tensor, Tensor]]


class PairDataset(Protocol):
    """A map-style data set. It must pickle, for data loader workers."""

    @property
    def column_names(self) -> list[str] | None:
        """Axolotl's trainer reads this from every data set."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> TokenizedPair: ...


@dataclass(frozen=True)
class RowGroups:
    """The groups that GroupDRO weights."""

    names: list[str]
    # For each training example, an index into `names`.
    indices: list[int]

    @classmethod
    def from_row_names(cls, row_names: Sequence[str]) -> Self:
        """Number the groups in sorted order. `row_names` has the group name of each training example."""
        index_by_name = {name: index for index, name in enumerate(sorted(set(row_names)))}
        return cls(list(index_by_name), [index_by_name[name] for name in row_names])


@dataclass(frozen=True)
class PairSource:
    """The data of a training run."""

    # One or more epochs, indexed by `epoch * rows_per_epoch + row_index`. A longer run cycles through them.
    train_dataset: PairDataset
    rows_per_epoch: int
    # None keeps the rows in order.
    shuffle_seed: int | None
    eval_dataset: PairDataset | None
    # Maps a model and a batch size, in sequences, to task metrics. Every rank calls it, after each validation loss.
    compute_scores: "Callable[[PreTrainedModel, int], dict[str, float]]"
    # The forward pass for the batches of this source's collator.
    compute_batch_loss: BatchLoss
    # None without GroupDRO.
    groups: RowGroups | None = None


class ModelMetadata(Protocol):
    """The files that accompany the weights. Only a rank that saves calls these methods."""

    def save_manifest(self, directory: Path) -> None:
        """Write what a checkpoint or the final model needs for prediction, apart from its tokenizer."""

    def save_model_card(self, hub_model_id: str | None) -> None:
        """Write README.md in the output directory."""

    def mark_finished(self) -> None:
        """Record that the output directory holds the final model."""
