"""Punctuation removal, as in an ASR transcript, and insertion, as by a formatter or a typist."""

from collections.abc import Iterator
from random import Random

import regex

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.perturb.edits import Edit, EditPerturbation

from .context import KindContext

# Marks such as $, % and - carry meaning, so they are never removed.
_MARK = r'[\p{Terminal_Punctuation}"“”„«»「」『』¿¡…\u055c-\u055e]'
_OUTER_MARKS = regex.compile(rf"^{_MARK}+|{_MARK}+$")
_WORD_CHARACTER = regex.compile(r"[\p{L}\p{M}\p{N}]")
_TERMINAL_MARKS = (".", "?", "!", "! !", ". . .")
# Each script's equivalents of `,.?!`. The first pattern that matches at least half of an utterance's letters applies.
_SCRIPT_MARKS = {
    regex.compile(letter_pattern): str.maketrans(",.?!", marks)
    for letter_pattern, marks in {
        r"\p{Arabic}": "\u060c.\u061f!",
        r"[\p{Devanagari}\p{Bengali}\p{Gurmukhi}\p{Oriya}]": ",\u0964?!",
        r"\p{Greek}": ",.;!",
        r"\p{Armenian}": ",\u0589\u0589\u0589",
        r"\p{Ethiopic}": "\u1363\u1362?!",
        r"\p{Myanmar}": "\u104a\u104b?!",
        r"\p{Khmer}": ",\u17d4?!",
        # Japanese has Han characters too, but Chinese has no kana.
        r"\p{Han}(?=.*\p{Hiragana})|[\p{Hiragana}\p{Katakana}]": "\u3001\u3002\uff1f\uff01",
        r"\p{Han}": "\uff0c\u3002\uff1f\uff01",
    }.items()
}
# The commas and terminal marks of every script. The Greek question mark is excluded, as it is also a semicolon.
SENTENCE_MARKS = {chr(mark) for table in _SCRIPT_MARKS.values() for mark in table.values()} - {";"}


def create_perturbation(context: KindContext) -> EditPerturbation:
    failure_reason = "there is no place for a mark outside the slots"
    return EditPerturbation(propose_punctuation_changes, max_edits=None, failure_reason=failure_reason)


def propose_punctuation_changes(example: Example, rng: Random) -> Iterator[Edit]:
    words = example.words
    # In a word with an inner period, such as `a.m.`, the final period is part of the word.
    stripped_words = [
        word if "." in word[1:-1] else _strip_marks(word).replace("'", "").replace("’", "") for word in words
    ]
    if tuple(stripped_words) != words and rng.random() < 2 / 3:
        for index, word in enumerate(stripped_words):
            if word != words[index] and not words[index].startswith(("'", "’")):
                yield Edit(index, index + 1, word.split())
        return
    script_marks = _get_script_marks(words)
    if len(words) > 2 and rng.random() < 1 / 2:
        index = rng.randrange(1, len(words))
        if _WORD_CHARACTER.match(words[index][0]) and _WORD_CHARACTER.match(words[index - 1][-1]):
            yield Edit(index, index, [",".translate(script_marks)])
    terminal_marks = rng.choice(_TERMINAL_MARKS).translate(script_marks).split()
    if script_marks and stripped_words[-1] and (stem := _strip_marks(words[-1])) != words[-1]:
        # In pre-tokenized data, the mark to replace is part of the last word.
        yield Edit(len(words) - 1, len(words), [stem + "".join(terminal_marks)])
    else:
        yield Edit(len(words) - (not stripped_words[-1]), len(words), terminal_marks)


def _strip_marks(word: str) -> str:
    return word if word.isalnum() else _OUTER_MARKS.sub("", word)


def _get_script_marks(words: Words) -> dict[int, int]:
    """Return a translation table from ASCII marks to those of the utterance's script; empty if it uses ASCII marks."""
    if (text := "".join(words)).isascii():
        return {}
    letters = "".join(filter(str.isalpha, text))
    for pattern, table in _SCRIPT_MARKS.items():
        if 2 * len(pattern.findall(letters)) >= len(letters) > 0:
            return table
    return {}
