"""The current command's start time. Separate from download.py, whose imports would slow every command's start-up."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

# An environment variable, so that a command's training subprocesses read the copy that it revalidated.
_COMMAND_START_VARIABLE = "_PPCL_COMMAND_START"


@contextmanager
def reuse_downloads() -> Iterator[None]:
    """Within this block and its subprocesses, revalidate each URL only once."""
    if _COMMAND_START_VARIABLE in os.environ:
        yield
        return
    os.environ[_COMMAND_START_VARIABLE] = repr(time.time())
    try:
        yield
    finally:
        os.environ.pop(_COMMAND_START_VARIABLE, None)


def get_command_start_time() -> float:
    """Return a Unix time, or infinity outside `reuse_downloads`, so that every fetch there revalidates."""
    return float(os.environ.get(_COMMAND_START_VARIABLE, "inf"))
