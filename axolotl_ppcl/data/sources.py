"""Reading examples from a data source."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from axolotl_ppcl.utils.errors import PPCLError

from .example import Example
from .example_builder import ExampleBuilder
from .fields import Row
from .locations import is_hub_id, resolve_source
from .normalization import normalize_rows
from .reader_options import ReaderOptions
from .readers import read_rows
from .readers.arrow import read_dataset
from .splits import normalize_split_name, select_splits


def read_examples(
    source: str | Path,
    split: str | None = None,
    *,
    default_split: str | None = None,
    extra_columns: Sequence[str] = (),
    **reader_options: Any,
) -> list[Example]:
    """Read labelled utterances.

    Args:
        source: A file, a directory, a URL, a Hugging Face Hub id or a `public:` data set.
        split: The split to read. None reads `default_split` if the data has several splits, and otherwise all rows.
        default_split: The fallback for `split`. Unlike `split`, it is ignored for data with fewer than two splits.
        extra_columns: Columns to store in each example's `extras`.
        **reader_options: `encoding`, `columns`, `name` and `revision`, as in `ReaderOptions`.

    Raises:
        PPCLError: If the source cannot be read, or at the first invalid row.
    """
    examples = []
    with _pause_garbage_collection():
        for result in scan_examples(
            source, split, default_split, ReaderOptions.parse_block(reader_options), extra_columns
        ):
            if isinstance(result, PPCLError):
                raise result
            examples.append(result)
    return examples


def scan_examples(
    source: str | Path,
    split: str | None,
    default_split: str | None,
    reader_options: ReaderOptions,
    extra_columns: Sequence[str] = (),
) -> Iterator[Example | PPCLError]:
    """Like `read_examples`, but yield the error of each invalid row instead of raising it."""
    path, rows = resolve_source(source), read_normalized_rows(source, reader_options, extra_columns)
    if not rows:
        raise PPCLError(f"{path}: there are no examples here. Check the path.")
    valid_rows = [row for row in rows if row.error is None]
    available_splits = {row.fields["split"] for row in valid_rows} - {None}
    # Without a valid row the splits are unknown, and the rows' errors are more informative.
    selected_splits = select_splits(path, available_splits, split, default_split) if valid_rows else None
    # Rows that are marked as held out must not be trained on with rows that have no split.
    has_unsplit_rows = any(row.fields["split"] is None for row in valid_rows)
    has_held_out_rows = not {"dev", "test"}.isdisjoint(map(normalize_split_name, available_splits))
    if not selected_splits and default_split and has_unsplit_rows and has_held_out_rows:
        selected_splits = available_splits
    _check_extra_columns(path, valid_rows, extra_columns)
    builder = ExampleBuilder(rows, check_markup=reader_options.columns.get("annotated") != "")
    origins: dict[tuple[str | None, str], str] = {}
    for row in rows:
        try:
            if row.error:
                raise PPCLError(row.error)
            if selected_splits and row.fields["split"] is None:
                raise PPCLError("other rows name their split and this one does not. Add it to the row or file name.")
            if selected_splits and row.fields["split"] not in selected_splits:
                continue
            example = builder.build_example(row)
            if (first_origin := origins.setdefault((example.split, example.id), row.origin)) is not row.origin:
                raise PPCLError(
                    f"the id {example.id!r} is also at {first_origin}. Make the ids unique, or ignore them "
                    "with --column id= or `columns: {id: ''}`."
                )
            yield example
        except PPCLError as error:
            yield PPCLError(f"{row.origin}: {error}")


def read_normalized_rows(
    source: str | Path, reader_options: ReaderOptions, extra_columns: Sequence[str] = (), row_limit: int | None = None
) -> list[Row]:
    """Return the first `row_limit` or all rows of `source`, valid or not, as `normalize_rows` yields them."""
    path = resolve_source(source)
    rows = read_dataset(str(source), reader_options) if is_hub_id(path) else read_rows(path, reader_options)
    return list(normalize_rows(islice(rows, row_limit), reader_options.columns, extra_columns))


def _check_extra_columns(path: Path, valid_rows: Sequence[Row], extra_columns: Sequence[str]) -> None:
    for name in extra_columns:
        if valid_rows and not any(name in row.fields["extras"] for row in valid_rows):
            headers = ", ".join(valid_rows[0].fields["columns"])
            raise PPCLError(f"{path}: there is no column {name!r}. Name one of: {headers}.")


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Rows have no reference cycles, and scanning a million of them for cycles takes as long as reading them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
