"""Typos: substitution of an adjacent QWERTY key, transposition of two letters, or deletion of one."""

from collections.abc import Iterator
from random import Random

import regex

from axolotl_ppcl.data import Example
from axolotl_ppcl.perturb.edits import Edit, EditPerturbation

from .context import KindContext

# In a shorter word, a typo too often produces another word: `now` and `not`, `off` and `of`.
MIN_WORD_LENGTH = 4
# Vowel signs, other combining marks and zero-width joiners each take a keystroke, as letters do.
_TYPED_WORD = regex.compile(r"\p{L}[\p{L}\p{M}\u200c\u200d]*")

_KEY_POSITIONS = {
    key: complex(column + indent, row)
    for row, (keys, indent) in enumerate([("qwertyuiop", 0), ("asdfghjkl", 0.25), ("zxcvbnm", 0.75)])
    for column, key in enumerate(keys)
}
_ADJACENT_KEYS = {
    key: [other for other in _KEY_POSITIONS if 0 < abs(_KEY_POSITIONS[other] - position) < 1.3]
    for key, position in _KEY_POSITIONS.items()
}
_ADJACENT_KEYS |= {key.upper(): [other.upper() for other in others] for key, others in _ADJACENT_KEYS.items()}


def create_perturbation(context: KindContext) -> EditPerturbation:
    failure_reason = f"no word has {MIN_WORD_LENGTH} letters or more and no digit or punctuation"
    return EditPerturbation(propose_typos, context.config.max_words, failure_reason)


def propose_typos(example: Example, rng: Random) -> Iterator[Edit]:
    for index, word in enumerate(example.words):
        if len(word) >= MIN_WORD_LENGTH and is_typed_word(word):
            yield Edit(index, index + 1, [sample_typo(word, rng)])


def is_typed_word(word: str) -> bool:
    """Whether `word` consists of letters, in any alphabet."""
    return word.isalpha() or bool(_TYPED_WORD.fullmatch(word))


def sample_typo(word: str, rng: Random) -> str:
    """Return `word`, which must have at least two characters, with one typo."""
    # Deleting or moving a first letter that has a combining mark would leave the mark without a base.
    offset = rng.randrange(0 if word[1].isalpha() else 1, len(word))
    prefix, letter, suffix = word[:offset], word[offset], word[offset + 1 :]
    typos = [prefix + suffix]
    if letter in _ADJACENT_KEYS:
        typos.append(prefix + rng.choice(_ADJACENT_KEYS[letter]) + suffix)
    if suffix and suffix[0] != letter:
        typos.append(prefix + suffix[0] + letter + suffix[1:])
    return rng.choice(typos)
