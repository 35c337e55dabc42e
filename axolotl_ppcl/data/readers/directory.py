"""Reading a directory file by file, and reporting the files in it that are skipped but may be data."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from axolotl_ppcl.data.columns import match_columns
from axolotl_ppcl.data.fields import Row
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.unsupported import (
    ARCHIVE_SUFFIXES,
    COMPRESSION_SUFFIXES,
    check_supported_directory,
    describe_unsupported_file,
    is_spreadsheet,
)
from axolotl_ppcl.utils.errors import PPCLError

from .file_splits import assign_splits
from .listing import walk_directory
from .rasa import is_nlu_file
from .registry import FILE_READERS, is_data_file, is_table_file, is_yaml_file

_LOG = logging.getLogger(__name__)

_POSSIBLE_DATA_SUFFIXES = {*ARCHIVE_SUFFIXES, ".txt", ".xml", ".arrow", ".feather", ".pkl", ".lu", ".in", ".tab"}
_DOCUMENT_NAME = re.compile("readme|licen[cs]e|notice|copying|requirements|(intent|slot)_label|dataset_info", re.I)
_MAX_LOGGED_FILE_COUNT = 10


def read_directory(directory: Path, reader_options: ReaderOptions) -> Iterator[Row]:
    """Yield the rows of each data file. A row without a split column gets the split that its file's path implies."""
    check_supported_directory(directory)
    files = list_data_files(directory)
    check_skipped_files(directory, files, strict=not any(map(is_yaml_file, files)))
    if not files:
        raise PPCLError(f"{directory}: this directory has no seq.in, Rasa NLU file or other data. Check the path.")
    rows_by_file = {
        file.relative_to(directory): list(FILE_READERS[file.suffix.lower()](file, reader_options)) for file in files
    }
    splits = assign_splits(list(rows_by_file), lambda file: _get_intents(rows_by_file[file], reader_options))
    for file, split in splits.items():
        for row in rows_by_file[file]:
            if split and not {"split", "partition"} & {key.strip().lower() for key in row.fields}:
                row.fields["split"] = split
            yield row


def list_data_files(directory: Path) -> list[Path]:
    """Return the Rasa NLU files under `directory` if it has any, and otherwise its tables.

    The tables in a Rasa project are not training data, and a YAML file in another directory may be a recipe.
    """
    files = [file for file in walk_directory(directory) if is_data_file(file) and not file.is_dir()]
    return [file for file in files if is_yaml_file(file) and is_nlu_file(file)] or list(filter(is_table_file, files))


def check_skipped_files(directory: Path, files: Sequence[Path], strict: bool) -> None:
    """Log the files besides `files` that may be data. With `strict`, reject a spreadsheet or a compressed table."""
    read_files = set(files)
    read_stems = {file.with_suffix("") for file in files}
    skipped_names = []
    for file in walk_directory(directory):
        if file in read_files or file.is_dir() or _DOCUMENT_NAME.match(file.name):
            continue
        uncompressed_path = file.with_suffix("") if file.suffix.lower() in COMPRESSION_SUFFIXES else file
        is_data = is_spreadsheet(file) or is_table_file(uncompressed_path)
        # `train.xlsx` or `train.csv.gz` beside `train.csv` is its source.
        if strict and is_data and uncompressed_path.with_suffix("") not in read_stems:
            raise PPCLError(f"{file}: {describe_unsupported_file(file)}, or move it out of {directory}.")
        if is_data or file.suffix.lower() in _POSSIBLE_DATA_SUFFIXES:
            skipped_names.append(str(file.relative_to(directory)))
    if skipped_names:
        summary = ", ".join(skipped_names[:_MAX_LOGGED_FILE_COUNT])
        if (omitted_count := len(skipped_names) - _MAX_LOGGED_FILE_COUNT) > 0:
            summary += f" and {omitted_count:,} more"
        _LOG.warning("%s: skipped %s. To read one of these files, pass its path.", directory, summary)


def read_intents(file: Path, reader_options: ReaderOptions) -> list[str]:
    """Return the intent of each row of a data file."""
    return _get_intents(FILE_READERS[file.suffix.lower()](file, reader_options), reader_options)


def _get_intents(rows: Iterable[Row], reader_options: ReaderOptions) -> list[str]:
    intents = []
    for row in rows:
        # An invalid row is reported when its example is built.
        with suppress(PPCLError, KeyError):
            intents.append(str(row.fields[match_columns(row.fields, reader_options.columns)["intent"]]).strip())
    return intents
