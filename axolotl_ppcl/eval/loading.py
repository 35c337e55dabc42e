"""Loading the splits that evaluation and the audit use."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from axolotl_ppcl.data import Example, read_examples
from axolotl_ppcl.data.splits import MissingSplitError, find_split_in_path, normalize_split_name
from axolotl_ppcl.data.training_hashes import TrainingHashes
from axolotl_ppcl.utils.errors import PPCLError

type DataSource = str | Path | Sequence[Example]


def load_examples(data: DataSource, split: str | None, default_split: str, **reader_kwargs: Any) -> list[Example]:
    """Read `data` if it names a source. A sequence of examples is used whole, whatever `split` is."""
    if isinstance(data, str | Path):
        return read_examples(data, split, default_split=default_split, **reader_kwargs)
    if not (examples := list(data)):
        raise PPCLError(f"There are no {default_split} examples. Pass at least one.")
    return examples


def load_model_split(
    data: DataSource,
    split: str | None,
    default_split: str,
    training_hashes: TrainingHashes | None,
    **reader_kwargs: Any,
) -> list[Example]:
    """As `load_examples`, but a missing dev split resolves to the examples that the model's training held out."""
    try:
        return load_examples(data, split, default_split, **reader_kwargs)
    except MissingSplitError as error:
        if normalize_split_name(split or default_split) != "dev":
            raise
        if training_hashes is not None:
            with suppress(MissingSplitError):
                train_examples = load_examples(data, None, "train", **reader_kwargs)
                if held_out := list(filter(training_hashes.was_held_out, train_examples)):
                    return held_out
        raise MissingSplitError(
            f"{error} The model's training has no record of holding out any of these rows."
        ) from None


def load_train_split(data: DataSource, **reader_kwargs: Any) -> list[Example]:
    """Return the examples that `data` marks as training data, by their `split` or by the file's name."""
    if not isinstance(data, str | Path):
        return [example for example in data if normalize_split_name(example.split or "") == "train"]
    with suppress(MissingSplitError):
        examples = read_examples(data, "train", **reader_kwargs)
        if examples[0].split or find_split_in_file_name(data) == "train":
            return examples
    return []


def find_split_in_file_name(path: str | Path) -> str | None:
    """Return the split that the last component of `path` names, if any."""
    return find_split_in_path(Path(Path(path).name))
