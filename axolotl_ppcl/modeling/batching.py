"""Batching without padding, so that a sequence's result does not depend on the rest of its batch."""

from collections.abc import Iterator, Sequence, Sized
from itertools import batched, groupby


def batch_by_length(sequences: Sequence[Sized], max_batch_size: int) -> Iterator[tuple[int, ...]]:
    """Yield batches of indices into `sequences`, shortest first. The sequences of a batch have equal length."""

    def get_length(index: int) -> int:
        return len(sequences[index])

    for _, indices in groupby(sorted(range(len(sequences)), key=get_length), key=get_length):
        yield from batched(indices, max_batch_size)
