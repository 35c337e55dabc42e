"""Case conversion of the whole utterance: lower, upper, title or sentence case."""

import re
from random import Random

from axolotl_ppcl.data import Example
from axolotl_ppcl.perturb.edits import Edit, EditPerturbation

from .context import KindContext

# In Turkish and Azerbaijani, the dotted and the dotless i are two letters, each with its own capital.
_TURKIC_LOCALE = re.compile(r"(tr|tur|turkish|az|aze|azerbaijani)([-_ ].*)?", re.IGNORECASE)
_DOTLESS_I = "\N{LATIN SMALL LETTER DOTLESS I}"


def create_perturbation(context: KindContext) -> EditPerturbation:
    return EditPerturbation(propose_case_changes, max_edits=None, failure_reason="no letter has another case")


def propose_case_changes(example: Example, rng: Random) -> list[Edit]:
    words, locale = example.words, example.locale
    lower_case = tuple(convert_to_lower(word, locale) for word in words)
    upper_case = tuple(convert_to_upper(word, locale) for word in words)
    title_case = tuple(_capitalize_word(word, locale) for word in words)
    styles = [lower_case, upper_case, title_case, (title_case[0], *lower_case[1:])]
    new_words = rng.choice([style for style in styles if style != words] or [words])
    return [Edit(index, index + 1, [word]) for index, word in enumerate(new_words) if word != words[index]]


def convert_to_lower(text: str, locale: str | None) -> str:
    # `str.lower` turns İ into i and a combining dot.
    text = text.replace("İ", "i")
    return (text.replace("I", _DOTLESS_I) if _is_turkic(locale) else text).lower()


def convert_to_upper(text: str, locale: str | None) -> str:
    return (text.replace("i", "İ") if _is_turkic(locale) else text).upper()


def _capitalize_word(word: str, locale: str | None) -> str:
    first_letter = "İ" if word[0] == "i" and _is_turkic(locale) else word[0].title()
    # The whole word is converted, since a Greek final sigma depends on the letter before it.
    return first_letter + convert_to_lower(word, locale)[1:]


def _is_turkic(locale: str | None) -> bool:
    return bool(locale and _TURKIC_LOCALE.fullmatch(locale))
