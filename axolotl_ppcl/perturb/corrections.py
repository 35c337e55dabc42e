"""Reading a log of corrections: what was meant, and what a recogniser or a typist produced."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.fields import Row
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.training_hashes import hash_utterance
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.utils.errors import PPCLError, add_error_location

from .config import PerturbationConfig
from .edits import UNKNOWN_WORD
from .join import join_pairs, warn_of_omissions
from .pair_table import (
    check_not_tokenized,
    expand_nbest,
    has_clean_column,
    read_clean_words,
    read_noisy_words,
    read_pair_rows,
)

_SPLIT_UNKNOWN_WORD = re.compile("< unk >", re.IGNORECASE)


class Correction(NamedTuple):
    """Both sides are split by `split_words`, in their original case, except that `UNKNOWN_WORD` is one word."""

    clean: Words
    # Equal to `clean` if nothing went wrong, and empty if every word was deleted.
    noisy: Words


def read_corrections(path: str, reader_options: ReaderOptions, examples: Sequence[Example] = ()) -> list[Correction]:
    """Return one correction for each hypothesis in the table at `path`, in order.

    A table without clean texts takes them from `examples`, by id. Its rows with other ids are left out.

    Raises:
        PPCLError: If a row is invalid, or if there is no correction.
    """
    rows = read_pair_rows(path, reader_options)
    if has_clean_column(rows):
        corrections = [correction for row in rows for correction in parse_corrections(row)]
        check_not_tokenized([(row, read_clean_words(row.fields)) for row in rows])
    else:
        corrections = _join_corrections(path, reader_options, examples)
    if not corrections:
        raise PPCLError(
            f"{path}: no row has a clean text, or the id of one of the rows to perturb. "
            "Write a table with the columns `clean` and `text`."
        )
    return corrections


def parse_corrections(row: Row) -> list[Correction]:
    """Return the corrections of a row that has its clean text. Raise `PPCLError` if the row is invalid."""
    with add_error_location(row.origin):
        if row.error:
            raise PPCLError(row.error)
        if not (clean_words := read_clean_words(row.fields)):
            raise PPCLError("the clean text is empty. Fill it in or remove the row.")
        # A Markdown fence or rule would otherwise count as an utterance that was deleted.
        if not (row.fields.get("text") or row.fields.get("words") or any(map(str.isalnum, "".join(clean_words)))):
            raise PPCLError("this row has no `text`, and its clean text has no letter or digit. Remove the row.")
        return [_create_correction(clean_words, read_noisy_words(pair.fields)) for pair in expand_nbest(row)]


def hash_corrected_utterances(
    perturbations: Sequence[PerturbationConfig], examples: Sequence[Example]
) -> frozenset[str]:
    """Return the `hash_utterance` of each clean text that a `noisy_channel` of `perturbations` learns from."""
    steps = [step for config in perturbations for step in config.steps if step.kind == "noisy_channel"]
    return frozenset(
        hash_utterance(" ".join(correction.clean))
        for step in steps
        for correction in read_corrections(str(step.path), step.reader_options, examples)
    )


def _join_corrections(path: str, reader_options: ReaderOptions, examples: Sequence[Example]) -> list[Correction]:
    joined = join_pairs(path, examples, reader_options)
    if joined.twins:
        warn_of_omissions(path, joined)
    clean_words = {(example.split, example.id): example.retokenize_words().words for example in examples}
    return [
        _create_correction(clean_words[twin.split, str(twin.source_id)], twin.retokenize_words().words)
        for twin in (twin.example for twin in joined.twins)
    ]


def _create_correction(clean: Words, noisy: Words) -> Correction:
    return Correction(
        *(tuple(_SPLIT_UNKNOWN_WORD.sub(UNKNOWN_WORD, " ".join(words)).split()) for words in (clean, noisy))
    )
