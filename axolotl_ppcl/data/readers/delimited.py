"""CSV and TSV, as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from io import StringIO
from itertools import islice, zip_longest
from pathlib import Path
from statistics import multimode
from typing import Any

from axolotl_ppcl.data.columns import (
    FIELD_ALIASES,
    UTTERANCE_FIELDS,
    find_candidate_headers,
    format_column_option,
    match_columns,
)
from axolotl_ppcl.data.fields import Row
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.words import MAX_CHARACTERS
from axolotl_ppcl.utils.errors import PPCLError, add_error_location
from axolotl_ppcl.utils.text_files import read_text

from .shifted_cells import find_long_rows, find_split_utterances

_COLUMN_NUMBER = re.compile("[1-9][0-9]{0,2}")
_DELIMITERS = ",\t;|"
# Titles and notes may precede the header.
_HEADER_SEARCH_LINE_COUNT = 20
_CSV_ERROR_MESSAGE = (
    f"a quote is unpaired, or a cell is far over the limit of {MAX_CHARACTERS:,} characters ({{error}}). "
    'Put quotes around the whole cell, and write any inside it as "".'
)


class MissingHeaderError(PPCLError):
    """No line of a table names its columns."""


def read_delimited(path: Path, reader_options: ReaderOptions) -> Iterator[Row]:
    text = read_text(path, reader_options.encoding)
    if not text.strip():
        return
    header_line, delimiter, all_headers = _find_header(path, text, reader_options)
    # Columns after the last name may contain notes.
    headers = all_headers[: max(index for index, header in enumerate(all_headers, 1) if header)]
    with add_error_location(f"{path}:{header_line or 1}"):
        headers_by_field = match_columns(headers, reader_options.columns)
    records = _parse_records(text, header_line, delimiter)
    rows = {line_number: cells for line_number, cells in records if isinstance(cells, list) and any(cells)}
    long_lines = find_long_rows(rows, all_headers, headers_by_field)
    split_lines = find_split_utterances(text, rows, delimiter, all_headers, headers_by_field)
    for line_number, cells in records:
        origin = f"{path}:{line_number}"
        if isinstance(cells, csv.Error):
            yield Row(origin, {}, _CSV_ERROR_MESSAGE.format(error=cells))
        elif line_number in long_lines:
            message = f"{len(cells)} cells under {len(headers)} headers. Put quotes around text with {delimiter!r}."
            yield Row(origin, {}, message)
        elif line_number in split_lines:
            message = f"an unquoted {delimiter!r} and a space seem to split the utterance. Put quotes around it."
            yield Row(origin, {}, message)
        elif any(map(str.strip, cells)) and not _is_repeated_header(headers, cells):
            fields = dict(zip_longest(headers, cells[: len(headers)], fillvalue=""))
            for column_number, cell in enumerate(cells[len(headers) :], len(headers) + 1):
                if cell.strip():
                    fields[f"column {column_number}"] = cell
            yield Row(origin, fields)


def _find_header(path: Path, text: str, reader_options: ReaderOptions) -> tuple[int, str, list[str]]:
    """Return the line number, delimiter and cells of the first line that names an utterance column and another field.

    The line number is 0 if `reader_options.columns` has column numbers and the file has no header.
    """
    lines = [
        (line_number, line)
        for line_number, line in enumerate(islice(StringIO(text), 10 * _HEADER_SEARCH_LINE_COUNT), 1)
        if line.strip()
    ]
    max_column_number = _get_max_column_number(reader_options)
    for line_number, line in lines[: 1 if max_column_number else _HEADER_SEARCH_LINE_COUNT]:
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
                fields = {
                    field for field in FIELD_ALIASES if find_candidate_headers(field, cells, reader_options.columns)
                }
                if len(fields) > 1 and not fields.isdisjoint(UTTERANCE_FIELDS):
                    return line_number, delimiter, cells
    if max_column_number and lines:
        delimiter, headers = _create_positional_headers(
            [line for _, line in lines[:_HEADER_SEARCH_LINE_COUNT]], max_column_number
        )
        line_number, line = lines[0]
        has_header = any(
            find_candidate_headers(field, line.replace('"', "").split(delimiter), {}) for field in UTTERANCE_FIELDS
        )
        return line_number if has_header else 0, delimiter, headers
    line_number, line = lines[0] if lines else (1, "")
    raise MissingHeaderError(
        f"{path}:{line_number}: no header names a text and an intent column; the file starts {line.strip()!r:.120}. "
        f"Select each column, as in {format_column_option('text')}. If the file has no header, "
        "use column numbers: --column text=1 --column intent=2."
    )


def _get_max_column_number(reader_options: ReaderOptions) -> int:
    """Return the highest number in `columns`, or 0 unless it has only column numbers and includes the utterance."""
    names = {field: name for field, name in reader_options.columns.items() if name}
    if names.keys().isdisjoint(UTTERANCE_FIELDS) or not all(map(_COLUMN_NUMBER.fullmatch, names.values())):
        return 0
    return max(map(int, names.values()))


def _create_positional_headers(lines: list[str], max_column_number: int) -> tuple[str, list[str]]:
    """Return the delimiter and the headers 1, 2, ... of a headerless table. A comma loses ties, as text has commas."""
    delimiter = max(
        "\t;|,", key=lambda candidate: sum(line.count(candidate) >= max(1, max_column_number - 1) for line in lines)
    )
    rows = [cells for _, cells in _parse_records("".join(lines), 0, delimiter) if isinstance(cells, list)]
    # An unquoted delimiter lengthens a row, so a tie goes to the shorter length.
    column_count = min(multimode(map(len, rows)), default=max_column_number)
    return delimiter, [str(column_number) for column_number in range(1, column_count + 1)]


def _parse_records(text: str, skipped_line_count: int, delimiter: str) -> list[tuple[int, list[str] | csv.Error]]:
    def parse_dialect(**dialect: Any) -> Iterator[tuple[int, list[str] | csv.Error]]:
        reader = csv.reader(
            islice(StringIO(text), skipped_line_count, None), delimiter=delimiter, strict=True, **dialect
        )
        while True:
            line_number = skipped_line_count + reader.line_num + 1
            try:
                yield line_number, next(reader)
            except csv.Error as error:
                yield line_number, error
            except StopIteration:
                return

    records = list(parse_dialect(skipinitialspace=True))
    # Spreadsheets quote cells in TSV, but most programs write quotes there as plain text.
    if delimiter == "\t" and any(_has_quoting_error(cells) for _, cells in records):
        return list(parse_dialect(quoting=csv.QUOTE_NONE))
    return records


def _has_quoting_error(cells: list[str] | csv.Error) -> bool:
    """Return whether a quote is unpaired, or a quoted cell spans several rows."""
    return isinstance(cells, csv.Error) or any("\n" in cell and "\t" in cell for cell in cells)


def _is_repeated_header(headers: list[str], cells: list[str]) -> bool:
    """Concatenated files repeat their header."""
    return cells[0].strip("\ufeff ") == headers[0] and [cell.strip() for cell in cells[1 : len(headers)]] == headers[1:]
