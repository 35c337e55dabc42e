"""Parquet files and Hugging Face data sets, with class indices decoded to names."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from axolotl_ppcl.data.fields import Fields, Row
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.parsing import load_json

from .listing import walk_directory

if TYPE_CHECKING:
    from pyarrow import RecordBatch, Table


def read_parquet(path: Path, _reader_options: ReaderOptions) -> Iterator[Row]:
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    try:
        with path.open("rb") as stream, ParquetFile(stream) as file:
            match load_json((file.schema_arrow.metadata or {}).get(b"huggingface", b"{}").decode()):
                case {"info": {"features": dict(features)}}:
                    yield from _read_batches(str(path), file.iter_batches(), features, {})
                case _:
                    yield from _read_batches(str(path), file.iter_batches(), {}, {})
    except json.JSONDecodeError as error:
        raise PPCLError(f"{path}: its `huggingface` metadata is not JSON ({error.msg}). Export it again.") from None
    except (ArrowException, OSError, UnicodeError) as error:
        raise PPCLError(f"{path}: cannot read this as Parquet ({error}). Check the path, or export it again.") from None


def is_saved_dataset(directory: Path) -> bool:
    return (directory / "dataset_dict.json").exists() or (
        (directory / "state.json").exists() and any(directory.glob("*.arrow"))
    )


def list_dataset_files(directory: Path) -> list[Path]:
    return list(filter(Path.is_file, walk_directory(directory)))


def read_dataset(source: str | Path, reader_options: ReaderOptions) -> Iterator[Row]:
    """Read a Hub id, a local copy of its repository, or a directory from `save_to_disk`."""
    import datasets

    try:
        if is_saved_dataset(Path(source)):
            loaded = datasets.load_from_disk(str(source))
        elif Path(source).is_dir():
            # The cache of `datasets` identifies a local repository by its name and README, not by its data files.
            with TemporaryDirectory() as cache_directory:
                loaded = datasets.load_dataset(
                    str(source), reader_options.name, cache_dir=cache_directory, keep_in_memory=True
                )
        else:
            loaded = datasets.load_dataset(str(source), reader_options.name, revision=reader_options.revision)
    # `datasets` propagates whatever its builders, the network and Arrow raise.
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        summary = (
            "cannot load this data set" if Path(source).exists() else "no such file or directory, nor a Hub data set"
        )
        raise PPCLError(f"{source}: {summary} ({cause}). Check the path, and any `name` and `revision`.") from None
    for split, dataset in loaded.items() if isinstance(loaded, dict) else [(None, loaded)]:
        batches = dataset.with_format("arrow").iter(10_000)
        location, context = (f"{source} ({split})", {"split": split}) if split else (str(source), {})
        yield from _read_batches(location, batches, dataset.features.to_dict(), context)


def _read_batches(
    location: str, batches: Iterable["RecordBatch | Table"], features: dict[str, Any], context: Fields
) -> Iterator[Row]:
    decode = _build_decoder(features) or dict
    try:
        for row_number, fields in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            yield Row(f"{location}: row {row_number}", decode(fields) | context)
    except (UnicodeError, OverflowError) as error:
        raise PPCLError(f"{location}: a cell has invalid UTF-8 or a date out of range ({error}). Correct it.") from None


def _build_decoder(feature: Any) -> Callable[[Any], Any] | None:
    """Return a function that decodes class indices at any depth of a value, or None if `feature` has no ClassLabel."""
    match feature:
        case {"_type": "ClassLabel", "names": list(names)}:
            # An index out of range, such as -1, means that the row has no label.
            return _map_over_lists(
                lambda value: names[value] if type(value) is int and 0 <= value < len(names) else None
            )
        case {"_type": str(), "feature": item_feature} | [item_feature]:
            return _build_decoder(item_feature)
        case dict() if decoders := {key: decoder for key in feature if (decoder := _build_decoder(feature[key]))}:
            return _map_over_lists(
                lambda value: (
                    value | {key: decoder(value[key]) for key, decoder in decoders.items() if key in value}
                    if isinstance(value, dict)
                    else value
                )
            )
    return None


def _map_over_lists(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def map_value(value: Any) -> Any:
        return list(map(map_value, value)) if isinstance(value, list) else function(value)

    return map_value
