"""Readers, which yield a source's rows under its original column names.

To add a format, write a module with a `read_<format>(path, reader_options) -> Iterator[Row]` function, and add one
line to a table in `registry.py`.
"""

from .dispatch import read_rows
from .output_paths import check_json_lines_path, check_output_path, is_part_of
from .registry import is_data_file

__all__ = ["check_json_lines_path", "check_output_path", "is_data_file", "is_part_of", "read_rows"]
