"""Text normalization: the case, punctuation and character variants of a model's training data.

Training rows, twins and the text to predict all pass through the same `TextForm`.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self, get_args

import regex

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.words import Offsets, Splitter, Words, find_word_offsets, split_words

from .unicode import find_preferred_variants, fold_characters

type LetterCase = Literal["lower", "upper", "mixed"]
# Where a punctuation mark occurs. `closing` is the first mark after the last word, and `repeated` is any after that.
type MarkPosition = Literal["inner", "closing", "repeated"]
type _MarkClass = MarkPosition | Literal["emoji"]

# A feature that occurs in at most this fraction of the examples is an outlier, and normalization removes it.
_MAX_CASE_OUTLIER_FRACTION, _MAX_MARK_OUTLIER_FRACTION = 0.05, 0.01
# An upper-case utterance with fewer letters than this may be an acronym.
_MIN_ALL_CAPS_LETTERS = 4
# Symbols such as $, %, + and - carry meaning, and are never dropped.
_MARK = regex.compile(r"[\p{Terminal_Punctuation}\p{Quotation_Mark}\p{Ps}\p{Pe}¿¡…]")
_EMOJI = regex.compile(r"[\p{Extended_Pictographic}\p{Regional_Indicator}]")
_DOTLESS_I = "\u0131"
_MARK_POSITIONS = get_args(MarkPosition.__value__)


class NormalizedText(NamedTuple):
    """A model's input words, and the offsets of each in the original text."""

    words: Words
    offsets: Offsets


@dataclass(frozen=True)
class TextForm:
    """The conventions of a training set, and the normalization that converts any text to them."""

    # The case of all letters, and of an utterance's first letter.
    case: LetterCase = "mixed"
    first_letter_case: LetterCase = "mixed"
    # Turkish and Azerbaijani pair I with a dotless i, and İ with i.
    has_dotless_i: bool = False
    # For each `MarkPosition`, the punctuation marks that normalization keeps there.
    marks: dict[MarkPosition, str] = field(default_factory=dict, hash=False)
    has_emoji: bool = False
    # Full-width characters and apostrophes that replace their ASCII equivalents.
    preferred_variants: str = ""

    @classmethod
    def from_examples(cls, examples: Sequence[Example]) -> Self:
        """Infer the conventions of the training `examples`."""
        form = cls(preferred_variants=find_preferred_variants(example.text for example in examples))
        utterances = [form._fold_and_split(example.text, split_words).words for example in examples]
        texts = [" ".join(words) for words in utterances]
        mark_counts = Counter(mark for words in utterances for mark in {*_classify_marks(words)} if mark)
        slot_marks = {mark for example in examples for mark in form._find_whole_slot_marks(example)}
        marks = dict.fromkeys(_MARK_POSITIONS, "")
        for (position, mark), count in sorted(mark_counts.items()):
            if position in marks and (mark in slot_marks or _is_common(count, len(texts), _MAX_MARK_OUTLIER_FRACTION)):
                marks[position] += mark
        dotless_i_count = sum(_DOTLESS_I in text or "İ" in text for text in texts)
        return replace(
            form,
            case=_find_case(texts),
            first_letter_case=_find_case([next(filter(str.isalnum, text), "") for text in texts]),
            has_dotless_i=_is_common(dotless_i_count, len(texts), _MAX_CASE_OUTLIER_FRACTION),
            marks=marks,
            has_emoji=any(position == "emoji" for position, _ in mark_counts),
        )

    def normalize(self, text: str, split: Splitter) -> NormalizedText:
        """Fold Unicode variants, split the text with `split`, drop unseen punctuation and convert the case."""
        words, offsets = self._fold_and_split(text, split)
        if not "".join(words).isalnum():
            indices = [index for index, mark in enumerate(_classify_marks(words)) if not mark or self._has_mark(*mark)]
            # An utterance that consists only of marks keeps them.
            if indices:
                words, offsets = tuple(words[index] for index in indices), [offsets[index] for index in indices]
        return NormalizedText(self._convert_case(words), offsets)

    def _fold_and_split(self, text: str, split: Splitter) -> NormalizedText:
        folded_text, character_offsets = fold_characters(text, self.preferred_variants)
        offsets = find_word_offsets(folded_text, words := split(folded_text))
        if character_offsets:
            offsets = [(character_offsets[start][0], character_offsets[end - 1][1]) for start, end in offsets]
        return NormalizedText(words, offsets)

    def _find_whole_slot_marks(self, example: Example) -> Iterator[str]:
        """Yield the marks that are a slot's entire value. Dropping them would delete the slot."""
        for _, start, end in example.spans:
            if not any(map(str.isalnum, value := "".join(example.words[start:end]))):
                yield from self._fold_and_split(value, split_words).words

    def _has_mark(self, position: _MarkClass, mark: str) -> bool:
        return self.has_emoji if position == "emoji" else mark in self.marks.get(position, "")

    def _convert_case(self, words: Words) -> Words:
        """Word boundaries do not change, so the offsets remain valid even if a word's length changes."""
        text = " ".join(words)
        if self.case == "upper":
            return tuple(self._to_upper(text).split())
        if self.case == "lower":
            # The upper case of ß is SS, so both must have the same lower-case form.
            return tuple(self._to_lower(text).replace("ß", "ss").split())
        if text.isupper() and sum(map(str.isupper, text)) >= _MIN_ALL_CAPS_LETTERS:
            text = self._to_lower(text)
        index = next((index for index, character in enumerate(text) if character.isalnum()), None)
        # An upper-case second letter indicates a name such as iPhone or NASA.
        if index is not None and self.first_letter_case != "mixed" and not text[index + 1 : index + 2].isupper():
            convert_letter = self._to_upper if self.first_letter_case == "upper" else self._to_lower
            text = text[:index] + convert_letter(text[index]) + text[index + 1 :]
        return tuple(text.split())

    def _to_lower(self, text: str) -> str:
        # `str.lower` writes İ as i and a combining dot.
        return (text.replace("I", _DOTLESS_I) if self.has_dotless_i else text).lower().replace("i\u0307", "i")

    def _to_upper(self, text: str) -> str:
        return (text.replace("i", "İ") if self.has_dotless_i else text).upper()


def _classify_marks(words: Words) -> list[tuple[_MarkClass, str] | None]:
    """For each word, return (its `MarkPosition` or "emoji", the word) if it may be dropped, or else None."""
    marks: list[tuple[_MarkClass, str] | None] = [None] * len(words)
    closing_start = len(words)
    while closing_start and (_MARK.fullmatch(word := words[closing_start - 1]) or _EMOJI.match(word)):
        closing_start -= 1
    match words[max(0, closing_start - 2) : closing_start + 1]:
        # The last period of `a. m.` belongs to the abbreviation.
        case (".", letter, ".") if len(letter) == 1 and letter.isalpha():
            closing_start += 1
    for index, word in enumerate(words):
        if _MARK.fullmatch(word):
            marks[index] = _MARK_POSITIONS[(index >= closing_start) + (index > closing_start)], word
        elif not word.isascii() and _EMOJI.match(word):
            marks[index] = "emoji", word
    return marks


def _find_case(texts: Sequence[str]) -> LetterCase:
    upper_count, lower_count = (
        sum(any(map(has_case, text)) for text in texts) for has_case in (str.isupper, str.islower)
    )
    if not _is_common(upper_count, len(texts), _MAX_CASE_OUTLIER_FRACTION):
        return "lower"
    return "mixed" if _is_common(lower_count, len(texts), _MAX_CASE_OUTLIER_FRACTION) else "upper"


def _is_common(count: int, example_count: int, max_outlier_fraction: float) -> bool:
    """One or two examples are also outliers, unless the data set is very small."""
    return count > max(max_outlier_fraction * example_count, min(2, _MAX_CASE_OUTLIER_FRACTION * example_count))
