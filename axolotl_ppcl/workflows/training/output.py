"""Sending libraries' output to a log file, while the terminal shows one progress bar."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from tqdm import tqdm

from axolotl_ppcl.utils.errors import PPCLError

_STDOUT_DESCRIPTOR, _STDERR_DESCRIPTOR = 1, 2


@contextmanager
def redirect_output(log_path: Path, step_count: int) -> Iterator[tqdm]:
    """Append all output of this process to `log_path`, and yield a progress bar that only a terminal shows.

    An unexpected exception becomes a `PPCLError`, and its traceback goes to the log.
    """
    with ExitStack() as stack:
        terminal = stack.enter_context(os.fdopen(os.dup(_STDERR_DESCRIPTOR), "w", errors="replace"))
        progress_bar = tqdm(
            desc="Loading",
            total=step_count,
            unit="step",
            file=terminal,
            leave=False,
            dynamic_ncols=True,
            disable=not sys.stderr.isatty(),
        )
        stack.enter_context(progress_bar)
        log_file = stack.enter_context(log_path.open("a", encoding="utf-8"))
        # Native code writes to the descriptors, and logging handlers keep the streams that they were created with.
        for descriptor in (_STDOUT_DESCRIPTOR, _STDERR_DESCRIPTOR):
            stack.enter_context(_redirect_descriptor(descriptor, log_file.fileno()))
        stack.enter_context(redirect_stdout(sys.__stdout__))
        stack.enter_context(redirect_stderr(sys.__stderr__))
        try:
            yield progress_bar
        except PPCLError:
            raise
        except Exception as error:
            traceback.print_exc()
            cause = str(error).strip().partition("\n")[0]
            raise PPCLError(f"Training failed: {type(error).__name__}: {cause}\nSee {log_path}.") from error


@contextmanager
def _redirect_descriptor(descriptor: int, target_descriptor: int) -> Iterator[None]:
    _flush_standard_streams()
    original_descriptor = os.dup(descriptor)
    os.dup2(target_descriptor, descriptor)
    try:
        yield
    finally:
        try:
            _flush_standard_streams()
        finally:
            os.dup2(original_descriptor, descriptor)
            os.close(original_descriptor)


def _flush_standard_streams() -> None:
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        stream.flush()
