"""Assigning a split to each file of a directory. `test` in a name may be part of a topic, as in `covid_test.csv`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from axolotl_ppcl.data.splits import find_split_in_path, is_split_name, normalize_split_name

# Words that add no topic to a split's name, as in `test_data` or `train-00000-of-00002`.
_GENERIC_WORDS = {"data", "dataset", "set", "split", "part", "shard", "of", "nlu", "examples", "rows", "v"}


def assign_splits(files: Sequence[Path], get_intents: Callable[[Path], list[str]]) -> dict[Path, str | None]:
    """Return the split of each file, or None for a file that has none.

    Args:
        files: Paths relative to the directory.
        get_intents: Returns the intent of each row of a file. Called only if the names are ambiguous.
    """
    explicit_splits = {file: split for file in files if (split := _find_explicit_split(file))}
    explicit_splits |= _find_paired_splits([file for file in files if file not in explicit_splits])
    inferred_splits = {file: explicit_splits.get(file) or find_split_in_path(file) for file in files}
    if "train" in explicit_splits.values() or len(set(inferred_splits.values())) == 1:
        return inferred_splits
    confirmed_splits = dict(explicit_splits)
    for split in ("dev", "test"):
        if candidates := [file for file in files if inferred_splits[file] == split and file not in explicit_splits]:
            # A held-out split shares most of its intents with the other files. A topic file does not.
            other_intents = {intent for file in files if inferred_splits[file] != split for intent in get_intents(file)}
            for file in candidates:
                intents = get_intents(file)
                if 2 * sum(intent in other_intents for intent in intents) > len(intents):
                    confirmed_splits[file] = split
    return {file: confirmed_splits.get(file, "train") if confirmed_splits else None for file in files}


def _find_explicit_split(file: Path) -> str | None:
    """Return the last directory name, or dot-separated part of the file name, that is only a split name."""
    for name in reversed([*file.parent.parts, *file.stem.split(".")]):
        words = [word for word in re.findall(r"[^\W\d_]+", name.casefold()) if word not in _GENERIC_WORDS]
        if len(words) == 1 and is_split_name(words[0]):
            return normalize_split_name(words[0])
    # A Rasa project stores its test split in `tests/`.
    return "test" if "tests" in file.parent.parts and file.suffix.lower() in (".yml", ".yaml") else None


def _find_paired_splits(files: Sequence[Path]) -> dict[Path, str]:
    """Return the splits of files whose paths differ only in the split, as in `bot_train.csv` and `bot_test.csv`."""
    groups = defaultdict[tuple[str, str], dict[Path, str]](dict)
    for file in files:
        for remainder, split in _remove_split_words(str(file.with_suffix("")).casefold()):
            groups[remainder][file] = split
    return {file: split for group in groups.values() if len(set(group.values())) > 1 for file, split in group.items()}


def _remove_split_words(name: str) -> Iterator[tuple[tuple[str, str], str]]:
    for word in re.finditer("[a-z]+", name):
        if is_split_name(word[0]):
            yield (name[: word.start()], name[word.end() :]), normalize_split_name(word[0])
