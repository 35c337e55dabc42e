"""Simulated ASR errors: near-homophone phrases, deletions, insertions and out-of-vocabulary words."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import accumulate, groupby, product
from random import Random

from rapidfuzz.distance import Levenshtein

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.perturb.edits import UNKNOWN_WORD, Edit, EditPerturbation, lowercase_words, match_case
from axolotl_ppcl.perturb.lexicons.bigrams import BigramModel
from axolotl_ppcl.perturb.lexicons.pronunciation import load_pronunciations

from .context import KindContext

type Phones = tuple[str, ...]

# The per-word probability of proposing each error. Short words are deleted; longer ones become `UNKNOWN_WORD`.
_INSERTION_RATE = 0.06
_DELETION_RATE = 0.15
_UNKNOWN_WORD_RATE = 0.03
_MAX_SHORT_WORD_LENGTH = 3
_INSERTED_WORDS = ("a", "the", "and", "to", "i", "it", "in", "of", "oh", "is")
# Adding or removing one of these changes the meaning of a request.
_POLARITY_WORDS = {"no", "not", "don't", "never", "on", "off", "up", "down"}

# Classes of confusable phones. A phrase may have one phone error, which multiplies its weight by `_PHONE_ERROR_WEIGHT`.
_PHONE_CLASSES = ("P B", "T D", "K G", "F V TH", "S Z", "M N NG", "CH JH SH ZH", "AA AO", "AH IH", "AE EH")
_CLASS_BY_PHONE = {phone: phone_class for phone_class in _PHONE_CLASSES for phone in phone_class.split()}
_PHONE_ERROR_WEIGHT = 0.15

_load_bigram_model = cache(BigramModel)


def create_perturbation(context: KindContext) -> EditPerturbation:
    failure_reason = "no English word outside the label names was misheard"
    return EditPerturbation(propose_asr_errors, context.config.max_words, failure_reason, context.label_words)


def propose_asr_errors(example: Example, rng: Random) -> Iterator[Edit]:
    words = lowercase_words(example.words)
    for start, word in enumerate(words):
        if rng.random() < _INSERTION_RATE:
            yield Edit(start, start, [rng.choice(_INSERTED_WORDS)])
        if word in _POLARITY_WORDS or word not in load_pronunciations():
            continue
        is_short = len(word) <= _MAX_SHORT_WORD_LENGTH
        if rng.random() < (_DELETION_RATE if is_short else _UNKNOWN_WORD_RATE):
            yield Edit(start, start + 1, [] if is_short else [UNKNOWN_WORD])
        for end in range(start + 1, min(start + 2, len(words)) + 1):
            phrases, cumulative_weights = find_near_homophones(words[start:end])
            # ASR seldom misrecognizes a word whose near-homophones are all rare.
            if phrases and rng.random() < 2 * cumulative_weights[-1] ** 0.2:
                [phrase] = rng.choices(phrases, cum_weights=cumulative_weights)
                yield Edit(start, end, match_case(phrase, example.words[start]))


@lru_cache(maxsize=1 << 17)
def find_near_homophones(words: Words) -> tuple[list[str], list[float]]:
    """Return the phrases of one or two frequent words that sound like `words`, and their cumulative weights."""
    pronunciations = load_pronunciations()
    if not _POLARITY_WORDS.isdisjoint(words) or not all(word in pronunciations for word in words):
        return [], []
    phonetic_index = _build_phonetic_index()
    weights: dict[str, float] = {}
    for word_pronunciations in product(*(pronunciations[word][:2] for word in words)):
        phones = tuple(" ".join(word_pronunciations).split())
        for segments in _enumerate_segmentations(phones):
            for entries in product(*(phonetic_index.get(_compute_phonetic_key(segment), ()) for segment in segments)):
                new_words, new_phones = zip(*entries, strict=True)
                error_count = Levenshtein.distance(_collapse_repeats(phones), _collapse_repeats(sum(new_phones, ())))
                # If one of two words is unchanged, the edit duplicates a single-word edit of the other.
                has_unchanged_word = new_words[0] == words[0] or new_words[-1] == words[-1]
                if error_count <= 1 and not has_unchanged_word and _POLARITY_WORDS.isdisjoint(new_words):
                    # The square root flattens the distribution, so that frequent phrases do not exclude all others.
                    prior = _load_bigram_model().compute_probability(new_words) ** 0.5
                    phrase = " ".join(new_words)
                    weights[phrase] = max(weights.get(phrase, 0), prior * _PHONE_ERROR_WEIGHT**error_count)
    return list(weights), list(accumulate(weights.values()))


@cache
def _build_phonetic_index() -> dict[Phones, list[tuple[str, Phones]]]:
    """Map each phonetic key to the bigram model's words that have it, with their phones."""
    index = defaultdict(list)
    for word in _load_bigram_model().vocabulary:
        phones = tuple(load_pronunciations()[word][0].split())
        index[_compute_phonetic_key(phones)].append((word, phones))
    return dict(index)


def _enumerate_segmentations(phones: Phones) -> Iterator[tuple[Phones, ...]]:
    yield (phones,)
    for index in range(1, len(phones)):
        yield phones[:index], phones[index:]


def _compute_phonetic_key(phones: Phones) -> Phones:
    return _collapse_repeats(tuple(_CLASS_BY_PHONE.get(phone, phone) for phone in phones))


def _collapse_repeats(phones: Phones) -> Phones:
    """Merge consecutive equal phones: `gas station` is pronounced with one S between its words."""
    return tuple(phone for phone, _ in groupby(phones))
