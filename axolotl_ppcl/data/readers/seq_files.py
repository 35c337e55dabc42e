"""Directories of `seq.in`, `seq.out` and `label`, as SNIPS and ATIS are published."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from axolotl_ppcl.data.fields import Row
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.utils.text_files import read_text

SEQ_FILE_NAMES = ("seq.in", "seq.out", "label")


def is_seq_directory(directory: Path) -> bool:
    return (directory / "seq.in").exists() or any(directory.glob("*/seq.in"))


def list_seq_files(directory: Path) -> list[Path]:
    pattern = "seq.in" if (directory / "seq.in").exists() else "*/seq.in"
    return [file.with_name(name) for file in directory.glob(pattern) for name in SEQ_FILE_NAMES]


def read_seq_directory(directory: Path, reader_options: ReaderOptions) -> Iterator[Row]:
    if (directory / "seq.in").exists():
        yield from _read_split(directory, None, reader_options)
        return
    for file in sorted(directory.glob("*/seq.in")):
        yield from _read_split(file.parent, file.parent.name, reader_options)


def _read_split(directory: Path, split: str | None, reader_options: ReaderOptions) -> Iterator[Row]:
    columns = [read_text(directory / name, reader_options.encoding).split("\n") for name in SEQ_FILE_NAMES]
    for line_number, (text, tags, intent) in enumerate(zip_longest(*columns, fillvalue=""), 1):
        blank_files = [
            name for name, line in zip(SEQ_FILE_NAMES, (text, tags, intent), strict=True) if not line.strip()
        ]
        if not blank_files:
            fields = {"words": text.split(), "tags": tags.split(), "intent": intent, "split": split}
            yield Row(f"{directory}/seq.in:{line_number}", fields)
        elif len(blank_files) < len(SEQ_FILE_NAMES):
            message = f"this line is blank or missing, but not in all of {', '.join(SEQ_FILE_NAMES)}. Make them match."
            yield Row(f"{directory / blank_files[0]}:{line_number}", {}, message)
