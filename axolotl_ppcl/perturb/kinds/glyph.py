"""Homoglyph substitution from Unicode's list of confusables, and removal of diacritics."""

from collections.abc import Iterator
from functools import cache
from random import Random
from unicodedata import normalize

from confusable_homoglyphs.confusables import confusables_data

from axolotl_ppcl.data import Example
from axolotl_ppcl.perturb.edits import Edit, EditPerturbation

from .context import KindContext

# Latin, Greek and Cyrillic precede this code point. Later confusables are mathematical or historic, and never typed.
_END_OF_CYRILLIC = "\u0530"


def create_perturbation(context: KindContext) -> EditPerturbation:
    return EditPerturbation(propose_homoglyphs, context.config.max_words, "no letter has a look-alike")


def propose_homoglyphs(example: Example, rng: Random) -> Iterator[Edit]:
    for index, word in enumerate(example.words):
        # Digits are not replaced, because a number that contains a letter has no value.
        if offsets := [offset for offset, letter in enumerate(word) if letter.isalpha() and _find_homoglyphs(letter)]:
            offset = rng.choice(offsets)
            homoglyph = rng.choice(_find_homoglyphs(word[offset]))
            yield Edit(index, index + 1, [word[:offset] + homoglyph + word[offset + 1 :]])


@cache
def _find_homoglyphs(letter: str) -> list[str]:
    glyphs = {entry["c"] for entry in confusables_data.get(letter, ())} | {normalize("NFD", letter)[0]}
    return sorted(glyph for glyph in glyphs - {letter} if glyph.isalnum() and max(glyph) < _END_OF_CYRILLIC)
