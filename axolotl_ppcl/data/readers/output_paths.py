"""Checks that an output can be read back, and that it neither overwrites nor joins the input."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from axolotl_ppcl.utils.atomic import is_stream
from axolotl_ppcl.utils.errors import PPCLError

from .directory import list_data_files
from .json_files import read_json, read_json_lines
from .listing import is_excluded_directory, is_ignored_file, walk_directory
from .registry import find_directory_format, find_file_reader, is_table_file, is_yaml_file


def check_json_lines_path(path: Path) -> None:
    """Reject an output path that `read_rows` would not read back as JSON lines. A FIFO or device needs no suffix."""
    reader = find_file_reader(path)
    if reader not in (read_json_lines, read_json) and (reader is not None or not is_stream(path)):
        raise PPCLError(f"{path}: the output is JSON lines, and would not be read as such. End its name with .jsonl.")


def check_output_path(path: Path, input_paths: Iterable[Path]) -> None:
    """Reject an output `path` that is part of one of the resolved `input_paths`, or would be once it is written."""
    if any(is_part_of(path.resolve(), input_path) for input_path in input_paths):
        raise PPCLError(f"{path}: this is the input, or would be read as part of it. Choose another --out.")


def is_part_of(file: Path, source: Path) -> bool:
    """Return whether reading `source` includes `file`, or would once `file` is written."""
    if not source.is_dir():
        return _is_same_file(file, source)
    if file == source:
        return True
    if directory_format := find_directory_format(source):
        is_reserved = file.name in directory_format.reserved_names and source in file.parents
        return is_reserved or _contains_file(directory_format.list_files(source), file)
    data_files = list_data_files(source)
    if _contains_file(data_files, file):
        return True
    return not any(map(is_yaml_file, data_files)) and is_table_file(file) and _would_be_listed(file, source)


def _is_same_file(first_path: Path, second_path: Path) -> bool:
    """Compare through symlinks and hard links, and case-insensitively if the file system is."""
    with suppress(OSError):
        return first_path.samefile(second_path)
    return first_path.resolve() == second_path.resolve()


def _contains_file(paths: list[Path], file: Path) -> bool:
    return any(_is_same_file(file, path) for path in paths)


def _would_be_listed(file: Path, source: Path) -> bool:
    """Return whether `walk_directory(source)` would yield `file`, whose parent directories may not exist yet."""
    directories = [source, *filter(Path.is_dir, walk_directory(source))]
    for parent in () if is_ignored_file(file) else file.parents:
        if _contains_file(directories, parent):
            return True
        if is_excluded_directory(parent):
            break
    return False
