"""Homophone substitution, from the CMU pronouncing dictionary."""

from collections import defaultdict
from functools import cache

from axolotl_ppcl.data.words import Words
from axolotl_ppcl.perturb.edits import EditPerturbation, WordSubstitution
from axolotl_ppcl.perturb.lexicons.pronunciation import load_pronunciations

from .context import KindContext


def create_perturbation(context: KindContext) -> EditPerturbation:
    proposer = WordSubstitution(find_homophones)
    failure_reason = "no word but a label's has an English homophone"
    return EditPerturbation(proposer, context.config.max_words, failure_reason, context.label_words)


def find_homophones(words: Words) -> list[list[str]]:
    """Return the homophones of each lower-case word."""
    homophones = _build_homophone_index()
    return [homophones.get(word, []) for word in words]


@cache
def _build_homophone_index() -> dict[str, list[str]]:
    words_by_pronunciation = defaultdict(set)
    for word, pronunciations in load_pronunciations().items():
        for pronunciation in pronunciations:
            words_by_pronunciation[pronunciation].add(word)
    homophones = defaultdict[str, set[str]](set)
    for words in words_by_pronunciation.values():
        if len(words) > 1:
            for word in words:
                homophones[word] |= words - {word}
    return {word: sorted(word_homophones) for word, word_homophones in homophones.items()}
