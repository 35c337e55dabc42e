"""Reading a log of unlabelled utterances: one on each line, or a table with a text column."""

import csv
import logging
from collections import Counter
from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from typing import NamedTuple

from axolotl_ppcl.utils.errors import PPCLError, add_error_location
from axolotl_ppcl.utils.text_files import read_text

from .annotation import AnnotatedText
from .columns import UTTERANCE_FIELDS, describe_missing_column, match_columns
from .fields import Row, get_optional_string, get_string_list
from .locations import is_hub_id, resolve_source
from .reader_options import ReaderOptions
from .readers import is_data_file, read_rows
from .readers.arrow import read_dataset
from .training_hashes import hash_utterance
from .unsupported import ARCHIVE_SUFFIXES, describe_unsupported_file, is_spreadsheet
from .words import check_length

_LOG = logging.getLogger(__name__)


class LoggedUtterance(NamedTuple):
    # The `hash_utterance` of `text`.
    id: str
    text: str
    occurrence_count: int


def read_utterance_log(source: str, reader_options: ReaderOptions) -> list[LoggedUtterance]:
    """Return the distinct utterances of `source`, each in its most frequent spelling. Invalid rows are skipped.

    Texts that differ only in letter case, white space or punctuation are one utterance.
    """
    text_counts, errors = Counter[str](), []
    for row in _read_log_rows(source, reader_options):
        try:
            with add_error_location(row.origin):
                text_counts[_get_text(row, reader_options)] += 1
        except PPCLError as error:
            errors.append(str(error))
    del text_counts[""]
    if not text_counts:
        raise PPCLError(errors[0] if errors else f"{source}: there are no utterances here. Check the path.")
    if errors:
        _LOG.warning(f"Skipped {len(errors):,} invalid rows. The first is {errors[0]}")
    utterances: dict[str, LoggedUtterance] = {}
    for text, count in text_counts.most_common():
        key = hash_utterance(text)
        utterance = utterances.get(key) or LoggedUtterance(key, text, 0)
        utterances[key] = utterance._replace(occurrence_count=utterance.occurrence_count + count)
    return list(utterances.values())


def _read_log_rows(source: str, reader_options: ReaderOptions) -> Iterator[Row]:
    path = resolve_source(source)
    if is_hub_id(path):
        return read_dataset(source, reader_options)
    if path.suffix.lower() in (".csv", ".tsv"):
        return _read_table(path, reader_options)
    if path.is_dir() or is_data_file(path):
        return read_rows(path, reader_options)
    if is_spreadsheet(path) or path.suffix.lower() in ARCHIVE_SUFFIXES:
        raise PPCLError(f"{path}: {describe_unsupported_file(path)}.")
    lines = read_text(path, reader_options.encoding).split("\n")
    return (Row(f"{path}:{line_number}", {"text": line}) for line_number, line in enumerate(lines, 1))


def _read_table(path: Path, reader_options: ReaderOptions) -> Iterator[Row]:
    """Unlike `read_delimited`, accept a header that names only the text, and so require it on the first line."""
    text = read_text(path, reader_options.encoding)
    header_line = text.lstrip().partition("\n")[0]
    # With one column, this is a tab, so an utterance's commas need no quotes.
    delimiter = max("\t,;|", key=header_line.count)
    reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        headers = next(filter(None, reader), [])
        for cells in filter(None, reader):
            is_too_long = any(cells[len(headers) :])
            error = f"{len(cells)} cells under {len(headers)} headers. Put quotes around text with {delimiter!r}."
            fields = dict(zip(headers, cells, strict=False))
            yield Row(f"{path}:{reader.line_num}", fields, error if is_too_long else None)
    except csv.Error as error:
        raise PPCLError(
            f'{path}:{reader.line_num}: invalid quoting ({error}). Quote the cell, and write its quotes as "".'
        ) from None


def _get_text(row: Row, reader_options: ReaderOptions) -> str:
    if row.error:
        raise PPCLError(row.error)
    headers = match_columns(row.fields, reader_options.columns)
    fields = {field: row.fields[headers[field]] for field in UTTERANCE_FIELDS if field in headers}
    match fields:
        case {"text": AnnotatedText(parts)}:
            text = "".join(parts)
        case {"text": _}:
            text = get_optional_string(fields, "text") or ""
        case {"words": _}:
            text = " ".join(get_string_list(fields, "words") or ())
        case _:
            raise PPCLError(describe_missing_column("text", row.fields))
    return " ".join(check_length(text).split())
