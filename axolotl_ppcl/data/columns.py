"""Matching a file's column headers to the fields of an example."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from axolotl_ppcl.utils.errors import PPCLError

# Each field, and the other headers that are commonly used for it.
FIELD_ALIASES = {
    "text": ("utterance", "utt", "sentence", "query", "transcript"),
    "words": ("tokens",),
    "annotated": ("annot_utt", "annotation"),
    "tags": ("slots", "slot_labels", "slot_tags", "ner_tags", "entities"),
    "intent": ("label", "intent_label", "label_text"),
    "domain": ("scenario",),
    "id": (),
    "split": ("partition",),
    "locale": ("language", "lang"),
    "source_id": (),
    "perturbation": (),
    # Tables of pairs only: what was meant, where `text` is what arrived.
    "clean": ("reference",),
}
UTTERANCE_FIELDS = ("text", "words", "annotated")
IGNORE_SLOTS_ADVICE = "To read intents alone, pass --column tags= or `columns: {tags: ''}`."
# These headers are ambiguous, so they match the intent only if no other header does.
_FALLBACK_INTENT_NAMES = ("intents", "cats")


def format_column_option(field: str) -> str:
    """Return the syntax that maps `field` to a column, for error messages."""
    return f"--column {field}=NAME or `columns: {{{field}: NAME}}`"


def describe_missing_column(field: str, headers: Iterable[str]) -> str:
    """Return the error message for a row in which no header matches `field`."""
    header_list = ", ".join(headers) or "no keys"
    return f"there is no {field} among {header_list:.500}. Add it, or select it with {format_column_option(field)}."


def match_columns(headers: Iterable[str], column_names: Mapping[str, str]) -> dict[str, str]:
    """Return the header of each field that is present.

    `column_names` maps fields to headers and overrides `FIELD_ALIASES`. An empty name disables its field.
    """
    return _match_columns_cached(tuple(headers), tuple(column_names.items()))


def find_candidate_headers(field: str, headers: Iterable[str], column_names: Mapping[str, str]) -> list[str]:
    """Return the headers that match `field`."""
    if field in column_names:
        return [
            header
            for header in headers
            if column_names[field] and normalize_header(header) == normalize_header(column_names[field])
        ]
    names = {field, *FIELD_ALIASES[field]} - set(map(normalize_header, column_names.values()))
    candidates = [header for header in headers if normalize_header(header) in names]
    if field == "intent" and not candidates:
        candidates = [header for header in headers if normalize_header(header) in _FALLBACK_INTENT_NAMES]
    # A field's canonical name takes precedence over its aliases, and the Hub's `label_text` over the id in `label`.
    return [header for header in candidates if normalize_header(header) in (field, "label_text")] or candidates


def select_cells(row: Mapping[str, object], names: Iterable[str]) -> dict[str, object]:
    """Return the values of `row` whose headers match `names`, keyed by those names."""
    return {
        name: value
        for name in names
        for header, value in row.items()
        if normalize_header(header) == normalize_header(name)
    }


@lru_cache(maxsize=1024)
def _match_columns_cached(headers: tuple[str, ...], column_name_items: tuple[tuple[str, str], ...]) -> dict[str, str]:
    headers_by_field, column_names = {}, dict(column_name_items)
    for field in FIELD_ALIASES:
        candidates, advice = find_candidate_headers(field, headers, column_names), format_column_option(field)
        if len(candidates) > 1:
            raise PPCLError(
                f"{candidates[0]!r} and {candidates[1]!r} could both be the {field}. Rename one, or use {advice}."
            )
        if column_names.get(field) and not candidates:
            raise PPCLError(f"there is no column {column_names[field]!r}. Name one of: {', '.join(headers)}.")
        if candidates:
            headers_by_field[field] = candidates[0]
    return headers_by_field


@lru_cache(maxsize=1024)
def normalize_header(header: str) -> str:
    return re.sub(r"[\s_-]+", "_", header.strip().casefold())
