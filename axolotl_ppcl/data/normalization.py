"""Mapping each reader's rows from the file's column names to the canonical field names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from axolotl_ppcl.utils.errors import PPCLError

from .columns import UTTERANCE_FIELDS, describe_missing_column, match_columns, select_cells
from .fields import Fields, Row, check_unicode, get_optional_string
from .slot_columns import find_slot_column
from .unsupported import check_supported_row


# The keys and values of a normalized row must not change: `perturb.kinds.collect_fingerprint_inputs` hashes those of
# a pairs file into training.json, so a change makes finished models look as if they were trained on other data.
def normalize_rows(
    rows: Iterable[Row], column_names: Mapping[str, str], extra_columns: Sequence[str] = ()
) -> Iterator[Row]:
    """Yield each row with its values under the keys of `FIELD_ALIASES`, and with these additional keys:

    - `split`: the row's split, or None.
    - `position`: the default id, which is the row's number within its split.
    - `columns`: the original headers, if an error message may need them.
    - `extras`: the values of `extra_columns`, if any are requested.
    """
    row_counts = Counter[str | None]()
    for origin, cells, message in rows:
        fields: Fields = {}
        try:
            if message is None:
                headers = match_columns(cells, column_names)
                fields = {field: cells[header] for field, header in headers.items()}
                fields["split"] = get_optional_string(fields, "split")
                has_utterance = not fields.keys().isdisjoint(UTTERANCE_FIELDS)
                if not has_utterance or "intent" not in fields:
                    check_supported_row(cells, has_utterance)
                if not has_utterance:
                    raise PPCLError(describe_missing_column("text", cells))
                if "intent" not in fields or extra_columns:
                    fields["columns"] = list(cells)
                if extra_columns:
                    extra_cells = select_cells(cells, extra_columns)
                    fields["extras"] = {name: _format_extra_cell(name, value) for name, value in extra_cells.items()}
                if not fields.get("tags") and not fields.get("annotated") and "tags" not in column_names:
                    unmatched_cells = {key: value for key, value in cells.items() if key not in headers.values()}
                    if unmatched_cells and (header := find_slot_column(unmatched_cells, fields.get("text"))):
                        fields["tags"] = cells[header]
        except PPCLError as error:
            message = str(error)
        split = fields.get("split") if message is None else None
        row_counts[split] += 1
        fields["position"] = f"{split}-{row_counts[split]}" if split else str(row_counts[split])
        yield Row(origin, fields, message)


def _format_extra_cell(name: str, value: object) -> str:
    """One blank cell makes pandas write a column's integers as 12.0, so the fraction is removed."""
    return "" if value is None else re.sub(r"^(\d+)\.0$", r"\1", check_unicode(name, str(value)).strip())
