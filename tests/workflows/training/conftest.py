from dataclasses import replace
from itertools import product

import pytest

from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support.tiny import EXAMPLES


@pytest.fixture(scope="session")
def examples():
    """48 distinct utterances of four intents."""
    suffixes = ["please", "today", "now", "again", "there", "then"]
    return [
        replace(example, id=f"{example.id}-{suffix}", words=(*example.words, suffix))
        for example, suffix in product(EXAMPLES, suffixes)
    ]


@pytest.fixture(scope="session")
def write_examples():
    def write_file(path, examples):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json_lines(path, (example.to_json() for example in examples))
        return path

    return write_file
