"""The order of each epoch's rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random


@dataclass(frozen=True)
class EpochSampler:
    """Samples the current epoch's rows from a data set that concatenates `epoch_count` epochs."""

    rows_per_epoch: int
    # None keeps the rows in order.
    seed: int | None
    epoch_count: int = 1
    # A callback, because accelerate does not forward `set_epoch` after a mid-epoch resume with `world_size > 1`.
    get_epoch: Callable[[], int] = lambda: 0

    def __len__(self) -> int:
        return self.rows_per_epoch

    def __iter__(self) -> Iterator[int]:
        epoch = self.get_epoch()
        start = epoch % self.epoch_count * self.rows_per_epoch
        indices = range(start, start + self.rows_per_epoch)
        return iter(indices if self.seed is None else Random(f"{self.seed} {epoch}").sample(indices, len(indices)))
