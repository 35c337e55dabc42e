"""Another inflection of a noun or verb, as a non-native speaker or ASR might produce: `alarm` to `alarms`."""

from functools import lru_cache

from axolotl_ppcl.data.words import Words
from axolotl_ppcl.perturb.edits import EditPerturbation, WordSubstitution
from axolotl_ppcl.perturb.lexicons.grammar import UNIVERSAL_TAGS, find_lemma, get_inflections, tag_words

from .context import KindContext

# Inflecting a function word changes the request: `is it raining`, `was it raining`.
_FUNCTION_WORDS = {"be", "have", "do", "please"}


def create_perturbation(context: KindContext) -> EditPerturbation:
    failure_reason = "no English noun or verb has another form"
    return EditPerturbation(WordSubstitution(find_inflections), context.config.max_words, failure_reason)


def find_inflections(words: Words) -> list[list[str]]:
    """Return the other inflections of each lower-case word."""
    return list(map(_find_word_inflections, words, tag_words(words)))


@lru_cache(maxsize=1 << 16)
def _find_word_inflections(word: str, tag: str) -> list[str]:
    lemma = find_lemma(word, tag) if tag[:2] in ("NN", "VB") and not tag.startswith("NNP") else None
    if lemma is None or lemma in _FUNCTION_WORDS:
        return []
    forms = {spellings[0] for spellings in get_inflections(lemma, UNIVERSAL_TAGS[tag[:2]]).values()}
    return sorted(form for form in forms - {word} if form.isalpha())
