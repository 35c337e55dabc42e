"""Folding the Unicode variants of one character (width, composition, apostrophes) while keeping offsets."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from unicodedata import normalize

import regex

from axolotl_ppcl.data.words import Offsets

# Other compatibility characters, such as ² and ½, differ in meaning from their decompositions.
_PRESENTATION_TYPES = ("Wide", "Narrow", "Font", "Small", "Vertical", "Initial", "Medial", "Final", "Isolated")
_PRESENTATION_FORM = regex.compile(
    "[{}\ufb00-\ufb06]".format("".join(rf"\p{{Decomposition_Type={name}}}" for name in _PRESENTATION_TYPES))
)
_APOSTROPHES = "\u2019\u2018\u02bc\u00b4"
_TO_ASCII_APOSTROPHE = str.maketrans(dict.fromkeys(_APOSTROPHES, "'"))
_INVISIBLE = regex.compile(r"(?![\s\x1c-\x1f])[\p{Default_Ignorable_Code_Point}\p{Cc}]")
# Joiners and variation selectors change how Arabic, Indic scripts and emoji render, but not Latin, Greek or Cyrillic.
_END_OF_CYRILLIC = "\u0530"
# In Thai, Lao, Khmer and Burmese, a zero-width space separates words.
_WORD_SEPARATOR = regex.compile(r"(?<=\p{Line_Break=Complex_Context})\u200b")
_GRAPHEME = regex.compile(r"\X")
# The non-ASCII characters that a data set may use throughout, instead of their ASCII equivalents.
_VARIANT_TO_ASCII = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)} | {"\u2019": "'"}


def fold_characters(text: str, preferred_variants: str) -> tuple[str, Offsets | None]:
    """Return the folded text, and the offsets in `text` of each of its characters. They are None if nothing changed."""
    if text.isascii() and text.isprintable() and not preferred_variants:
        return text, None
    parts: list[str] = []
    offsets: list[tuple[int, int]] = []
    for grapheme in _GRAPHEME.finditer(_WORD_SEPARATOR.sub(" ", text)):
        parts.append(part := _fold_grapheme(grapheme[0], preferred_variants))
        offsets += [grapheme.span()] * len(part)
    folded = "".join(parts)
    return folded, None if folded == text else offsets


def find_preferred_variants(texts: Iterable[str]) -> str:
    """Return the variants that outnumber their ASCII equivalents in `texts`. Digits are pooled, as are letters."""
    character_counts = Counter("".join(texts))
    margins = Counter[str]()
    for variant, character in _VARIANT_TO_ASCII.items():
        margins[_get_variant_group(variant)] += character_counts[variant] - character_counts[character]
    return "".join(variant for variant in _VARIANT_TO_ASCII if margins[_get_variant_group(variant)] > 0)


def check_variants(variants: str) -> str:
    """Return `variants`, or raise `ValueError` if `find_preferred_variants` could not have produced a character."""
    if invalid_characters := set(variants) - _VARIANT_TO_ASCII.keys():
        raise ValueError(f"expected full-width ASCII characters or U+2019, got {min(invalid_characters)!r}")
    return variants


def _get_variant_group(variant: str) -> str:
    return "digit" if variant.isdigit() else "letter" if variant.isalpha() else variant


@lru_cache(maxsize=1 << 14)
def _fold_grapheme(grapheme: str, preferred_variants: str) -> str:
    grapheme = _PRESENTATION_FORM.sub(lambda match: normalize("NFKC", match[0]), grapheme)
    if grapheme[0] < _END_OF_CYRILLIC or _INVISIBLE.match(grapheme):
        grapheme = _INVISIBLE.sub("", grapheme)
    to_variants = {ord(_VARIANT_TO_ASCII[variant]): variant for variant in preferred_variants}
    return normalize("NFC", grapheme).translate(_TO_ASCII_APOSTROPHE).translate(to_variants)
