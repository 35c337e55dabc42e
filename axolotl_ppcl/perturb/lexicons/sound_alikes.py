"""Frequent English words that a speech recogniser could write in place of others.

A candidate's weight is log-linear in its edit distances and its frequency. The coefficients are maximum-likelihood
estimates from word substitutions in real transcripts of SNIPS and SLURP, rounded.
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from random import Random
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from .bigrams import BigramModel
from .pronunciation import load_pronunciations
from .restricted_words import is_obscene_word, is_polarity_word

# Phones are single characters here, so that rapidfuzz compares strings. Those of one class are easily confused.
_VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW"
_PHONE_CLASSES = (_VOWELS, "P B", "T D", "K G", "F V TH DH", "S Z", "M N NG", "CH JH SH ZH", "HH", "L", "R", "W", "Y")
_CODES = {phone: chr(ord("A") + index) for index, phone in enumerate(" ".join(_PHONE_CLASSES).split())}
_CLASS_CODES = {ord(_CODES[phone]): _CODES[group.split()[0]] for group in _PHONE_CLASSES for phone in group.split()}
_VOWEL_CLASS_CODE = _CODES["AA"]

_PHONE_COST, _CLASS_COST, _LETTER_COST, _FREQUENCY_EXPONENT = 1.6, 0.8, 2.0, 0.5
_MAX_DISTANCE = 2
_SHORTLIST_SIZE, _CANDIDATE_COUNT = 200, 16
_CACHE_SIZE = 1 << 15

# The weight of each word.
type _Candidates = dict[str, float]


class _Vocabulary(NamedTuple):
    """Parallel lists, in descending order of frequency."""

    words: list[str]
    phones: list[str]
    phone_classes: list[str]
    log_priors: list[float]


def sample_sound_alike(words: Sequence[str], word_count: int, rng: Random) -> list[str] | None:
    """Sample `word_count` words, 1 or 2, that sound like the lower-case `words`. Return None if there are none.

    Words without a known pronunciation are matched by spelling.
    """
    if all(word in load_pronunciations() for word in words):
        phones = "".join(map(_encode_phones, words))
        segments = [phones] if word_count == 1 else _split_phones(phones, rng)
        candidate_lists = list(map(_find_by_sound, segments))
    elif len(spelling := "".join(words)) >= 3 * word_count and spelling.isascii() and spelling.isalpha():
        offset = rng.randint(3, len(spelling) - 3) if word_count == 2 else len(spelling)
        candidate_lists = [_find_by_spelling(segment) for segment in (spelling[:offset], spelling[offset:]) if segment]
    else:
        return None
    if word_count == len(words) == 1:
        candidate_lists[0] = {word: weight for word, weight in candidate_lists[0].items() if word != words[0]}
    if not (candidate_lists and all(candidate_lists)):
        return None
    new_words = [rng.choices(list(candidates), list(candidates.values()))[0] for candidates in candidate_lists]
    return None if new_words == list(words) else new_words


def get_frequent_words() -> Sequence[str]:
    """Return every word that can be a sound-alike, most frequent first."""
    return _load_vocabulary().words


def _encode_phones(word: str) -> str:
    return "".join(_CODES[phone] for phone in load_pronunciations()[word][0].split())


def _split_phones(phones: str, rng: Random) -> list[str]:
    """Split `phones` into two segments that each have a vowel. The result is empty if that is impossible."""
    phone_classes = phones.translate(_CLASS_CODES)
    offsets = range(phone_classes.find(_VOWEL_CLASS_CODE) + 1, phone_classes.rfind(_VOWEL_CLASS_CODE) + 1)
    if not offsets:
        return []
    offset = rng.choice(offsets)
    return [phones[:offset], phones[offset:]]


@lru_cache(_CACHE_SIZE)
def _find_by_sound(phones: str) -> _Candidates:
    vocabulary = _load_vocabulary()
    costs = {
        index: _CLASS_COST * class_distance + _PHONE_COST * Levenshtein.distance(phones, vocabulary.phones[index])
        for index, class_distance in _find_nearest(phones.translate(_CLASS_CODES), vocabulary.phone_classes)
    }
    return _select_candidates(costs)


@lru_cache(_CACHE_SIZE)
def _find_by_spelling(spelling: str) -> _Candidates:
    nearest = _find_nearest(spelling, _load_vocabulary().words)
    return _select_candidates({index: _LETTER_COST * distance for index, distance in nearest})


def _find_nearest(query: str, choices: list[str]) -> list[tuple[int, float]]:
    matches = process.extract(
        query, choices, scorer=Levenshtein.distance, limit=_SHORTLIST_SIZE, score_cutoff=_MAX_DISTANCE
    )
    return [(index, distance) for _, distance, index in matches]


def _select_candidates(costs: dict[int, float]) -> _Candidates:
    vocabulary = _load_vocabulary()
    log_weights = {index: vocabulary.log_priors[index] - cost for index, cost in costs.items()}
    indices = sorted(log_weights, key=log_weights.__getitem__, reverse=True)[:_CANDIDATE_COUNT]
    return {vocabulary.words[index]: math.exp(log_weights[index]) for index in indices}


@cache
def _load_vocabulary() -> _Vocabulary:
    language_model = BigramModel()
    words = [word for word in language_model.vocabulary if not (is_polarity_word(word) or is_obscene_word(word))]
    phones = list(map(_encode_phones, words))
    log_priors = [_FREQUENCY_EXPONENT * math.log(language_model.compute_probability([word])) for word in words]
    return _Vocabulary(words, phones, [codes.translate(_CLASS_CODES) for codes in phones], log_priors)
