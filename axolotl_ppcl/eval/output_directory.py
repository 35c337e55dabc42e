"""Checks that a report overwrites no input, and removal of a previous audit's row files."""

import hashlib
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from axolotl_ppcl.data.readers import check_output_path, is_part_of
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.parsing import load_json
from axolotl_ppcl.utils.text_files import read_text

from .loading import DataSource

REPORT_JSON, REPORT_HTML = REPORT_FILES = ("report.json", "report.html")
ROW_FILES = ("failures.jsonl", "training_twins.jsonl", "suspects.jsonl")
# The longest time that release 0.2.0 is assumed to take between report.json and its last row file.
_MAX_WRITE_DELAY_SECONDS = 10
# The line or row number that follows the path in `Example.origin`.
_LINE_SUFFIX = re.compile(r":( row )?\d+[^:/]*$")


def collect_input_paths(sources: Iterable[DataSource | None]) -> tuple[Path, ...]:
    """Return the existing local paths among `sources`, and the files that their examples were read from."""
    names, paths = set[str | Path](), []
    for source in filter(None, sources):
        if isinstance(source, str | Path):
            names.add(source)
        else:
            names.update(_LINE_SUFFIX.sub("", example.origin) for example in source)
    for name in filter(None, names):
        with suppress(OSError, RuntimeError):
            paths.append(Path(name).expanduser().resolve(strict=True))
    return tuple(sorted(paths))


def check_output_directory(directory: Path, file_names: Iterable[str], input_paths: Collection[Path]) -> None:
    """Raise `PPCLError` if `file_names` cannot be written in `directory`, or would change an input. Create nothing."""
    for path in (directory / name for name in file_names):
        check_output_path(path, input_paths)
        if path.is_dir():
            raise PPCLError(f"{path}: cannot write: this is a directory. Remove it, or choose another --out.")
    try:
        TemporaryFile(dir=next(path for path in (directory, *directory.parents) if path.exists())).close()
    except OSError as error:
        raise PPCLError(f"{directory}: cannot write: {error.strerror}. Choose another --out.") from None


def hash_row_files(directory: Path) -> dict[str, str]:
    """Return the SHA-256 of each row file in `directory`, by file name. A FIFO or a device is skipped."""
    paths = (directory / name for name in ROW_FILES)
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths if path.is_file()}


def remove_stale_row_files(directory: Path, input_paths: Collection[Path]) -> dict[str, str]:
    """Delete a previous audit's unmodified row files, except inputs. Return the digests of those inputs."""
    input_digests = {}
    try:
        for name, digest in _find_unmodified_row_files(directory).items():
            path = directory / name
            if any(is_part_of(path.resolve(), input_path) for input_path in input_paths):
                input_digests[name] = digest
            elif not path.is_symlink():
                path.unlink()
    except OSError as error:
        raise PPCLError(f"{error.filename}: cannot remove: {error.strerror}. Choose another --out.") from None
    return input_digests


def _find_unmodified_row_files(directory: Path) -> dict[str, str]:
    """Return digests by file name. Without a readable report.json, every file is treated as the user's."""
    digests, report_path = hash_row_files(directory), directory / REPORT_JSON
    if digests and report_path.is_file():
        with suppress(PPCLError, ValueError):
            match load_json(read_text(report_path)):
                case {"row_files": dict(stored_digests)}:
                    return {name: digest for name, digest in digests.items() if stored_digests.get(name) == digest}
                case {"audit": {"summary": _}}:
                    return {
                        name: digest
                        for name, digest in digests.items()
                        if _is_unmodified_by_mtime(directory / name, report_path)
                    }
    return {}


def _is_unmodified_by_mtime(path: Path, report_path: Path) -> bool:
    """A heuristic for audits of release 0.2.0, whose report.json has no `row_files` digests.

    That release wrote the row files directly after report.json, so any other modification time indicates an edit.
    A copy that resets modification times makes an edited file look unmodified.
    """
    return 0 <= path.stat().st_mtime - report_path.stat().st_mtime <= _MAX_WRITE_DELAY_SECONDS
