"""The data set of pairs. Each is drawn and tokenized when the data loader asks for it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar, Protocol

from axolotl_ppcl.data import Example
from axolotl_ppcl.perturb import Twin

from .interfaces import PairEncoder, RowGroups, TokenizedPair
from .pairs import SequenceLengthError


class TwinSource(Protocol):
    """The twins of a list of examples. It must pickle, and give the same twins in every process."""

    def get_twins(self, epoch: int, example_index: int) -> Sequence[Twin]: ...


@dataclass(frozen=True)
class LazyPairDataset:
    """A `PairDataset` whose memory does not depend on `epoch_count`."""

    examples: Sequence[Example]
    twin_source: TwinSource
    pair_encoder: PairEncoder
    # Each example occurs this many times an epoch even if it has fewer twins, so that all have equal weight.
    twins_per_row: int
    epoch_count: int = 1
    groups: RowGroups | None = None

    column_names: ClassVar[None] = None

    def __len__(self) -> int:
        return self.epoch_count * len(self.examples) * self.twins_per_row

    def __getitem__(self, index: int) -> TokenizedPair:
        row_index, twin_index = divmod(range(len(self))[index], self.twins_per_row)
        epoch, example_index = divmod(row_index, len(self.examples))
        twins = self.twin_source.get_twins(epoch, example_index)
        pair = self._encode_pair(self.examples[example_index], twins[twin_index] if twin_index < len(twins) else None)
        if self.groups:
            pair["group_index"] = self.groups.indices[example_index]
        return pair

    def _encode_pair(self, example: Example, twin: Twin | None) -> TokenizedPair:
        # A twin that exceeds `sequence_len` only in a later epoch must not end the run.
        with suppress(SequenceLengthError):
            return self.pair_encoder.encode_pair(example, twin)
        return self.pair_encoder.encode_pair(example, None)
