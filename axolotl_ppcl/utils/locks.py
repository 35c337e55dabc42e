"""Inter-process locks on an output directory and on a training log."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from .errors import PPCLError

if TYPE_CHECKING:
    from filelock import FileLock

_LOG = logging.getLogger(__name__)


def lock_output_directory(directory: Path) -> "FileLock":
    """Return an acquired lock, or raise `PPCLError` if another process holds it.

    Child processes, such as data loader workers, do not inherit the lock, so it is released if this process dies.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(directory / ".lock", thread_local=False)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise PPCLError(
            f"{directory}: another training or `ppcl` command is writing to it. Wait, or change `output_dir`."
        ) from None
    except OSError as error:
        raise PPCLError(f"{directory}: cannot write: {error.strerror}. Change `output_dir`.") from None
    return lock


def lock_log_file(log_path: Path) -> TextIO:
    """Open `log_path` for appending and lock it, blocking while another process holds the lock.

    A training subprocess inherits the lock with its standard output, and holds it even if `ppcl run` is killed.
    """
    from filelock import lock_descriptor

    log_file = log_path.open("a", encoding="utf-8")
    if not lock_descriptor(log_file.fileno(), blocking=False):
        _LOG.info("Waiting for the training that is still writing to %s.", log_path)
        lock_descriptor(log_file.fileno())
    return log_file
