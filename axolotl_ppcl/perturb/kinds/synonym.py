"""Substitution of WordNet synonyms with the same part of speech and inflection."""

from functools import cache, lru_cache, partial
from pathlib import Path

from axolotl_ppcl.data.words import Words
from axolotl_ppcl.perturb.edits import EditPerturbation, WordSubstitution
from axolotl_ppcl.perturb.lexicons.grammar import find_lemma, inflect_lemma, tag_words
from axolotl_ppcl.perturb.lexicons.wordnet import load_wordnet, locate_wordnet

from .context import KindContext

# Maps a Penn Treebank tag's prefix to WordNet's part of speech.
_WORDNET_POS = {"NN": "n", "VB": "v", "JJ": "a", "RB": "r"}
# WordNet orders senses by frequency. A sense that is rare for either word seldom fits: `red` is not `violent`.
_MAX_WORD_SENSES = 2
_MAX_SYNONYM_SENSES = 3
# WordNet lists these, but their synonyms are not interchangeable: `am` is not `exist`, and `not` is not `non`.
_FUNCTION_WORDS = {"be", "have", "do", "not", "please", "there", "here", "so", "as", "up", "down", "back"}


def create_perturbation(context: KindContext) -> EditPerturbation:
    wordnet_path = locate_wordnet(context.config.wordnet)
    # Fail now if the path is invalid. The perturbation holds only the path, so that it can be pickled.
    load_wordnet(wordnet_path)
    proposer = WordSubstitution(partial(find_synonyms, wordnet_path))
    failure_reason = "no word but a label's has an English synonym"
    return EditPerturbation(proposer, context.config.max_words, failure_reason, context.label_words)


# Cached because every attempt on an example repeats the lookup.
@lru_cache(maxsize=1 << 13)
def find_synonyms(wordnet_path: Path, words: Words) -> list[list[str]]:
    """Return the synonyms of each lower-case word that agree with a preceding `a` or `an`."""
    synonyms = list(map(partial(_find_word_synonyms, wordnet_path), words, tag_words(words)))
    for index, previous_word in enumerate(words[:-1], 1):
        if previous_word in ("a", "an"):
            synonyms[index] = [word for word in synonyms[index] if (previous_word == "an") == (word[0] in "aeiou")]
    return synonyms


@cache
def _find_word_synonyms(wordnet_path: Path, word: str, tag: str) -> list[str]:
    """Return the inflected synonyms from the most frequent sense of `word` that has any."""
    pos = _WORDNET_POS.get(tag[:2])
    if pos is None or (lemma := find_lemma(word, tag)) is None or lemma in _FUNCTION_WORDS:
        return []
    wordnet = load_wordnet(wordnet_path)
    for sense in wordnet.find_senses(lemma, pos, _MAX_WORD_SENSES):
        synonyms = set()
        for synonym in set(wordnet.read_lemma_names(pos, sense)) - {lemma} - _FUNCTION_WORDS:
            form = inflect_lemma(synonym, tag)
            if not form or form == word or not (form.isalpha() and form.islower()):
                continue
            if wordnet.is_frequent_sense(sense, synonym, pos, _MAX_SYNONYM_SENSES):
                synonyms.add(form)
        if synonyms:
            return sorted(synonyms)
    return []
