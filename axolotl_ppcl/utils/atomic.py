"""Atomic writes: a file is either complete or absent."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO
from uuid import uuid4

from .errors import PPCLError


@contextmanager
def open_atomic(path: Path) -> Iterator[TextIO]:
    """Open a temporary UTF-8 file that replaces `path` when the block exits without an exception.

    An existing file keeps its mode, and a symlink its target. A FIFO, a device or standard output is written directly.
    """
    try:
        with path.open("a", encoding="utf-8", newline="\n") if is_stream(path) else _open_replacement(path) as file:
            yield file
    except OSError as error:
        raise PPCLError(f"{path}: cannot write: {error.strerror}. Free disk space, or choose another path.") from None


def is_stream(path: Path) -> bool:
    """Return whether `path` must be appended to, not replaced.

    /dev/stdout resolves to a regular file when the shell redirects it, and `>>` must not truncate that file.
    """
    return path.exists() and (not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd")))


@contextmanager
def _open_replacement(path: Path) -> Iterator[TextIO]:
    target_path = path.resolve()
    target_path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target_path.with_name(f".{uuid4().hex}.tmp")
    try:
        # The target may be private, so its replacement is owner-only until `copymode`.
        temporary_path.touch(0o600 if target_path.exists() else 0o666)
        with temporary_path.open("w", encoding="utf-8", newline="\n") as file:
            yield file
        if target_path.exists():
            shutil.copymode(target_path, temporary_path)
        temporary_path.replace(target_path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically."""
    with open_atomic(path) as file:
        file.write(text)


def write_json_lines(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    """Write `rows` to `path` atomically, one JSON object per line."""
    with open_atomic(path) as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
