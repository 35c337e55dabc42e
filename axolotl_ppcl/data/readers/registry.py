"""The supported formats: files by suffix, and directories by layout."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from axolotl_ppcl.data.fields import Row
from axolotl_ppcl.data.reader_options import ReaderOptions

from .arrow import is_saved_dataset, list_dataset_files, read_dataset, read_parquet
from .conll import read_conll
from .delimited import read_delimited
from .json_files import read_json, read_json_lines
from .rasa import read_rasa
from .seq_files import SEQ_FILE_NAMES, is_seq_directory, list_seq_files, read_seq_directory

type Reader = Callable[[Path, ReaderOptions], Iterator[Row]]


class DirectoryFormat(NamedTuple):
    """A layout whose files are read together, not one by one."""

    is_match: Callable[[Path], bool]
    list_files: Callable[[Path], list[Path]]
    read_rows: Reader
    # A new file with one of these names would become part of the data.
    reserved_names: tuple[str, ...] = ()


FILE_READERS: dict[str, Reader] = {
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".yml": read_rasa,
    ".yaml": read_rasa,
    ".conll": read_conll,
    ".conllu": read_conll,
    ".iob": read_conll,
    ".bio": read_conll,
    ".parquet": read_parquet,
}
DIRECTORY_FORMATS = (
    DirectoryFormat(is_seq_directory, list_seq_files, read_seq_directory, SEQ_FILE_NAMES),
    DirectoryFormat(is_saved_dataset, list_dataset_files, read_dataset),
)


def find_file_reader(path: Path) -> Reader | None:
    return FILE_READERS.get(path.suffix.lower())


def find_directory_format(directory: Path) -> DirectoryFormat | None:
    return next((entry for entry in DIRECTORY_FORMATS if entry.is_match(directory)), None)


def is_data_file(path: Path) -> bool:
    return find_file_reader(path) is not None


def is_yaml_file(path: Path) -> bool:
    return find_file_reader(path) is read_rasa


def is_table_file(path: Path) -> bool:
    """Return whether the name of `path` alone identifies it as data. A YAML file may be a recipe instead."""
    return is_data_file(path) and not is_yaml_file(path) and not path.stem.startswith("dataset_info")
