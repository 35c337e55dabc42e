"""Selecting the reader for a local path."""

from collections.abc import Iterator
from pathlib import Path

from axolotl_ppcl.data.fields import Row
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.unsupported import describe_unsupported_file
from axolotl_ppcl.utils.errors import PPCLError

from .arrow import read_dataset
from .directory import check_skipped_files, read_directory
from .json_files import read_json_lines
from .registry import FILE_READERS, find_directory_format, find_file_reader


def read_rows(path: Path, reader_options: ReaderOptions) -> Iterator[Row]:
    """Return the rows of a file or a directory. A FIFO or a device without a data suffix is read as JSON lines."""
    if path.is_dir():
        if directory_format := find_directory_format(path):
            check_skipped_files(path, directory_format.list_files(path), strict=False)
            return directory_format.read_rows(path, reader_options)
        # Only a Hugging Face repository has named configurations.
        return (read_dataset if reader_options.name else read_directory)(path, reader_options)
    if reader := find_file_reader(path):
        return reader(path, reader_options)
    if not path.is_file():
        return read_json_lines(path, reader_options)
    default_message = f"its suffix does not identify a format. Rename it to one of: {', '.join(FILE_READERS)}"
    raise PPCLError(f"{path}: {describe_unsupported_file(path) or default_message}.")
