"""A content hash of examples."""

from collections.abc import Iterable

from axolotl_ppcl.utils.hashing import hash_json

from .example import Example


def fingerprint_examples(examples: Iterable[Example]) -> str:
    """Return a hash of the words and labels, which is independent of the file format."""
    return hash_json([[example.words, example.spans, example.intent, example.domain] for example in examples])
