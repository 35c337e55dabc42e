"""Writing data files and inspecting the examples read from them."""

import json
from dataclasses import replace

from axolotl_ppcl import read_examples
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny
from tests.support.training import ECHO


def write_file(directory, name, text, encoding="utf-8"):
    (directory / name).parent.mkdir(parents=True, exist_ok=True)
    (directory / name).write_bytes(text.encode(encoding))
    return directory / name


def write_rows(path, *rows):
    """Write JSON lines. A `str` row is written verbatim, so that it can be malformed."""
    return write_file(
        path.parent, path.name, "".join(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows)
    )


def write_seq_files(directory, text="play  some jazz \nstop\n", tags="O O B-genre \nO\n", labels="PlayMusic\na#b\n"):
    for name, content in {"seq.in": text, "seq.out": tags, "label": labels}.items():
        write_file(directory, name, content)
    return directory


def read_joined_texts(source, **options):
    """Return each example's text without spaces, which restores a file name that was split into words."""
    return ["".join(example.words) for example in read_examples(source, **options)]


def get_slots(example):
    return [(label, " ".join(example.words[start:end])) for label, start, end in example.spans]


def write_split_data(recipe, directory, *splits):
    """Write the tiny data set with `splits`, and return `recipe` pointing to it."""
    examples_by_split = {
        "train": tiny.EXAMPLES,
        "dev": tiny.DEV_EXAMPLES,
        "test": [replace(example, words=(*example.words, "everything")) for example in tiny.EXAMPLES],
    }
    rows = [replace(example, split=split).to_json() for split in splits for example in examples_by_split[split]]
    write_json_lines(directory / "splits.jsonl", rows)
    return recipe | {"datasets": [{"path": str(directory / "splits.jsonl"), "type": ECHO}]}
