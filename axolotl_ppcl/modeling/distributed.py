"""Collectives over the ranks of a distributed launch. With a single process, this module does not import torch."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from tqdm import tqdm

from axolotl_ppcl.utils.errors import PPCLError

_HEARTBEAT_SECONDS = 1


@dataclass(frozen=True)
class DistributedContext:
    """This process's rank. Every rank must call the methods that communicate, in the same order."""

    rank: int = 0
    world_size: int = 1

    @staticmethod
    def from_process_group() -> "DistributedContext":
        """Return the context of torch's default process group, or `SINGLE_PROCESS` if it is not initialized."""
        import torch.distributed as dist

        return DistributedContext(dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else SINGLE_PROCESS

    def all_gather[Value](self, value: Value) -> list[Value]:
        """Return every rank's `value`, in rank order, on every rank."""
        values = [value] * self.world_size
        if self.world_size > 1:
            import torch.distributed as dist

            dist.all_gather_object(values, value)
        return values

    def select_shard[Item](self, items: Sequence[Item]) -> Sequence[Item]:
        """Return this rank's shard of `items`, which must be the same on every rank."""
        return items[self.rank :: self.world_size]

    def merge_shards[Key, Value](self, local_results: Mapping[Key, Value]) -> dict[Key, Value]:
        """Return the union of every rank's `local_results`, on every rank."""
        return {key: value for results in self.all_gather(local_results) for key, value in results.items()}

    def track_progress[Item](
        self, items: Iterable[Item], label: str | None, total: int | None = None
    ) -> Iterable[Item]:
        """Show a progress bar on rank 0, if `label` is set and standard error is a terminal."""
        return tqdm(items, label, total, disable=None if label and self.rank == 0 else True)

    def run_on_rank_zero[Value](self, function: Callable[[], Value]) -> Value:
        """Call `function` on rank 0 only. Every rank returns its result, or raises its `PPCLError`.

        It runs in a thread while the ranks exchange heartbeats, so no collective times out however long it takes.
        """
        if self.world_size == 1:
            return function()
        import torch.distributed as dist

        with ThreadPoolExecutor(1) as pool:
            future = None if self.rank else pool.submit(_capture_outcome, function)
            message: list[Any] = [None]
            while message[0] is None:
                if future and wait([future], _HEARTBEAT_SECONDS).done:
                    message = [future.result()]
                dist.broadcast_object_list(message)
        result, error = message[0]
        if error:
            raise error
        return result


SINGLE_PROCESS = DistributedContext()


@contextmanager
def join_process_group() -> Iterator[DistributedContext]:
    """Within this context, initialize the process group if `accelerate launch` or `torchrun` set `WORLD_SIZE` > 1."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield SINGLE_PROCESS
        return
    import torch
    import torch.distributed as dist

    from .devices import get_default_device

    device = get_default_device()
    if device.type != "cpu":
        torch.accelerator.set_device_index(int(os.environ["LOCAL_RANK"]))
    # The first collective comes after each rank has decoded its shard, and one rank may be much slower.
    dist.init_process_group(dist.get_default_backend_for_device(device), timeout=timedelta(days=1))
    try:
        yield DistributedContext.from_process_group()
    finally:
        dist.destroy_process_group()


def _capture_outcome[Value](function: Callable[[], Value]) -> tuple[Value | None, PPCLError | None]:
    try:
        return function(), None
    except PPCLError as error:
        return None, error
