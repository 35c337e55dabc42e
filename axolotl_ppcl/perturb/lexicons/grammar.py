"""Part-of-speech tagging, lemmatization and inflection for short English commands, without downloads.

TextBlob's lexicon gives each word its most frequent Penn Treebank tag. It was counted on prose, where
`book`, `show` and `set` are seldom imperatives, so a few rules on the adjacent words correct it.
"""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from lemminflect import getAllInflections, getAllLemmas

from axolotl_ppcl.data.words import Words

# Maps a Penn Treebank tag's prefix to its universal part-of-speech tag.
UNIVERSAL_TAGS = {"NN": "NOUN", "VB": "VERB", "JJ": "ADJ", "RB": "ADV"}

_BEFORE_IMPERATIVE = {"", "please"}
_BEFORE_VERB = {"i", "you", "we", "they", "can", "could", "will", "would", "should", "let's", "don't"}
_BEFORE_NOUN = {"a", "an", "the", "my", "your", "our", "their", "his", "any", "some", "every"}
_OBJECT_START = _BEFORE_NOUN | {"me", "us", "it", "them", "this", "these", "all"}
_AFTER_NOUN = {"of", "for", "in", "at", "from", "is", "are"}

# LemmInflect deep-copies the entry on every lookup.
_get_lemmas = cache(getAllLemmas)
get_inflections = cache(getAllInflections)


def tag_words(words: Words) -> list[str]:
    """Return the Penn Treebank tag of each lower-case word, or an empty string for an unknown word."""
    return list(map(_tag_word, ("", *words), words, (*words[1:], "")))


@cache
def _load_tag_lexicon() -> dict[str, str]:
    """Read TextBlob's data file directly, because importing TextBlob takes a second."""
    path = Path(str(distribution("textblob").locate_file("textblob/en/en-lexicon.txt")))
    lines = path.read_text("utf-8").splitlines()
    return dict(line.split()[:2] for line in lines if line and not line.startswith(";;;"))


def _tag_word(previous_word: str, word: str, next_word: str) -> str:
    tag = _load_tag_lexicon().get(word, "")
    if tag[:2] not in UNIVERSAL_TAGS:
        return tag
    if find_lemma(word, "VB") == word and (
        previous_word in _BEFORE_VERB
        or (previous_word in _BEFORE_IMPERATIVE and tag.startswith("VB"))
        or (previous_word in _BEFORE_IMPERATIVE and tag == "NN" and next_word and next_word not in _AFTER_NOUN)
        or (tag == "NN" and next_word in _OBJECT_START - {"this"} and previous_word in {"to", "and", "then"})
        or (next_word in _OBJECT_START and previous_word in _BEFORE_IMPERATIVE and not tag.startswith("RB"))
    ):
        return "VB"
    if previous_word in _BEFORE_NOUN and tag.startswith("VB"):
        noun_lemma = find_lemma(word, "NN")
        return "" if noun_lemma is None else "NN" if noun_lemma == word else "NNS"
    return tag


@cache
def find_lemma(word: str, tag: str) -> str | None:
    """Return the lemma of `word`, or None if it cannot have the part of speech of `tag`."""
    lemmas = _get_lemmas(word).get(UNIVERSAL_TAGS[tag[:2]], ())
    if tag in ("NN", "VB", "VBP", "JJ", "RB") and word in lemmas:
        return word
    return next(iter(lemmas), None)


def inflect_lemma(lemma: str, tag: str) -> str | None:
    """Return the form of `lemma` for `tag`, or None if it is not attested, like `inexpensivest`."""
    forms = get_inflections(lemma, UNIVERSAL_TAGS[tag[:2]])
    # A participle that equals the past tense is listed only once.
    return next(iter(forms.get(tag) or (forms.get("VBD", ()) if tag == "VBN" else ())), None)
