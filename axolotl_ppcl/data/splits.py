"""Normalizing split names, and selecting a split from data that may have none."""

import re
from collections.abc import Collection
from pathlib import Path
from unicodedata import normalize

from axolotl_ppcl.utils.errors import PPCLError

_SPLIT_ALIASES = {
    "val": "dev",
    "valid": "dev",
    "validate": "dev",
    "validation": "dev",
    "training": "train",
    "testing": "test",
}


class MissingSplitError(PPCLError):
    """The data does not have the requested split."""


def select_splits(
    path: Path, available_splits: Collection[str], split: str | None, default_split: str | None
) -> set[str] | None:
    """Return every spelling in `available_splits` of the split to read, or None for all of the data."""
    if not available_splits:
        # Axolotl calls any single file "train". A held-out split is accepted only if the file's name contains it.
        accepted_splits = {"train", *map(normalize_split_name, re.findall("[A-Za-z]+", path.resolve().name))}
        if split is not None and normalize_split_name(split) not in accepted_splits:
            raise MissingSplitError(f"{path}: this data has no splits, so no {split!r} split. Omit the split.")
        return None
    requested_split = split or default_split
    if requested_split is None or (split is None and len(set(map(normalize_split_name, available_splits))) == 1):
        return None
    if selected_splits := {
        name for name in available_splits if normalize_split_name(name) == normalize_split_name(requested_split)
    }:
        return selected_splits
    raise MissingSplitError(
        f"{path}: there is no {requested_split!r} split. Name one of: {', '.join(sorted(available_splits))}."
    )


def normalize_split_name(split: str) -> str:
    """Return the canonical spelling of `split`, such as `dev` for `Validation`."""
    name = normalize("NFKC", split).casefold().strip(". ")
    return _SPLIT_ALIASES.get(name, name)


def is_same_split(first: str | None, second: str | None) -> bool:
    """A missing split matches every split."""
    return not (first and second) or normalize_split_name(first) == normalize_split_name(second)


def is_split_name(name: str) -> bool:
    return normalize_split_name(name) in _SPLIT_ALIASES.values()


def find_split_in_path(path: Path) -> str | None:
    """Return the last split name in a path such as `test.csv`, `en.valid.conll` or `train/0000.parquet`."""
    return next(
        (normalize_split_name(word) for word in re.findall("[A-Za-z]+", str(path))[::-1] if is_split_name(word)), None
    )
