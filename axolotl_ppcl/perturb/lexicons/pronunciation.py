"""The CMU pronouncing dictionary. `eval/build_cmu_tables.py` writes the file."""

import gzip
from collections import defaultdict
from functools import cache
from pathlib import Path

PRONUNCIATIONS_PATH = Path(__file__).with_name("cmu") / "pronunciations.txt.gz"


@cache
def load_pronunciations() -> dict[str, list[str]]:
    """Map each word to its pronunciations, most frequent first, as space-separated phones."""
    pronunciations = defaultdict(list)
    for line in gzip.decompress(PRONUNCIATIONS_PATH.read_bytes()).decode().splitlines():
        word, _, phones = line.partition(" ")
        pronunciations[word].append(phones)
    return dict(pronunciations)
