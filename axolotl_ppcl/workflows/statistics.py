"""The statistics of the training examples that determine the settings."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from axolotl_ppcl.data import Example
from axolotl_ppcl.perturb.lexicons.pronunciation import load_pronunciations

_MAX_LANGUAGE_SAMPLE_SIZE = 5000
_ENGLISH_LOCALE = re.compile(r"(en|eng|english)([-_].*)?", re.IGNORECASE)


@dataclass(frozen=True)
class DataStatistics:
    row_count: int
    intent_count: int
    has_slots: bool
    has_slot_lookups: bool
    mean_word_count: float
    # The UTF-8 length of the longest utterance.
    max_byte_count: int
    # The fraction of rows with an English locale. None unless every row has a locale.
    english_locale_fraction: float | None
    # The fraction of the words outside slots that the CMU dictionary lists.
    english_word_fraction: float

    @property
    def is_english(self) -> bool:
        if self.english_locale_fraction is not None:
            return self.english_locale_fraction >= 0.95
        return self.english_word_fraction >= 0.8

    @classmethod
    def from_examples(cls, examples: Sequence[Example], has_slot_lookups: bool = False) -> Self:
        sample = examples[:: math.ceil(len(examples) / _MAX_LANGUAGE_SAMPLE_SIZE)]
        return cls(
            row_count=len(examples),
            intent_count=len({example.intent for example in examples}),
            has_slots=any(example.spans for example in examples),
            has_slot_lookups=has_slot_lookups,
            mean_word_count=sum(len(example.words) for example in examples) / len(examples),
            max_byte_count=max(len(example.text.encode(errors="replace")) for example in examples),
            english_locale_fraction=_compute_english_locale_fraction(sample),
            english_word_fraction=_compute_english_word_fraction(sample),
        )


def _compute_english_locale_fraction(examples: Sequence[Example]) -> float | None:
    if not all(example.locale for example in examples):
        return None
    return sum(bool(_ENGLISH_LOCALE.fullmatch(str(example.locale))) for example in examples) / len(examples)


def _compute_english_word_fraction(examples: Sequence[Example]) -> float:
    """Slot values are excluded because they are often names. Data without any other word counts as English."""
    words = [
        word.casefold().replace("’", "'").strip(".,!?")
        for example in examples
        for word, tag in zip(example.words, example.tags, strict=True)
        if tag == "O" and any(map(str.isalpha, word))
    ]
    dictionary = load_pronunciations()
    return sum(word in dictionary for word in words) / len(words) if words else 1.0
