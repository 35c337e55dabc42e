"""A model of one source's errors, such as a speech recogniser's or a keyboard's, estimated from corrections."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from random import Random

from rapidfuzz.distance import Indel, Levenshtein

from axolotl_ppcl.data.words import Words

from .pronunciation import load_pronunciations
from .restricted_words import is_obscene_word, is_protected_word
from .sound_alikes import sample_sound_alike

# A word that was observed n times draws one of its own outcomes with probability n / (n + this).
_BACKOFF_COUNT = 2
# The outcomes of the rarest words stand in for those of unobserved words, as in Good-Turing estimation.
_MIN_BACKOFF_OUTCOMES = 200
_MAX_MISSPELLING_DISTANCE = 0.5


class ErrorModel:
    """Samples a word's outcome: the words that arrive in its place. All words are in lower case."""

    def __init__(self, corrections: Iterable[tuple[Words, Words]]) -> None:
        """Estimate the model from pairs of clean and noisy words."""
        outcomes = defaultdict[str, list[Words]](list)
        for clean, noisy in corrections:
            for word, outcome in zip(clean, align_outcomes(clean, noisy), strict=True):
                if not any(map(is_obscene_word, set(outcome) - {word})):
                    outcomes[word].append(outcome)
        self._outcomes = {word: sorted(word_outcomes) for word, word_outcomes in sorted(outcomes.items())}

        self._backoff_outcomes: list[tuple[str, Words]] = []
        words = sorted(filter(str.isalpha, self._outcomes), key=lambda word: len(outcomes[word]))
        for _, group in groupby(words, key=lambda word: len(outcomes[word])):
            if len(self._backoff_outcomes) < _MIN_BACKOFF_OUTCOMES:
                self._backoff_outcomes += [(word, outcome) for word in group for outcome in self._outcomes[word]]

        # The replacements of each substring in misspelled words, and the rate of any replacement.
        self._replacements = defaultdict[str, list[str]](list)
        for word, word_outcomes in self._outcomes.items():
            for outcome in filter(lambda outcome: _is_misspelling(word, outcome), sorted(set(word_outcomes))):
                for old, new in _find_replacements(word, outcome[0]):
                    self._replacements[old].append(new)
        substring_counts = Counter(word[start:end] for word in self._outcomes for start, end in _list_ranges(word))
        self._replacement_rates = {old: len(new) / substring_counts[old] for old, new in self._replacements.items()}

    def sample_outcome(self, word: str, is_english: bool, rng: Random) -> Words:
        outcomes = self._outcomes.get(word, [])
        if rng.random() * (len(outcomes) + _BACKOFF_COUNT) < len(outcomes):
            return rng.choice(outcomes)
        if is_protected_word(word) or not (word[0].isalpha() and self._backoff_outcomes):
            return (word,)
        outcome = self._transfer_outcome(word, *rng.choice(self._backoff_outcomes), is_english, rng)
        is_allowed = not any(is_protected_word(new) or is_obscene_word(new) for new in set(outcome) - {word})
        return outcome if is_allowed else (word,)

    def _transfer_outcome(self, word: str, other_word: str, outcome: Words, is_english: bool, rng: Random) -> Words:
        """Give `word` the type of error that turned `other_word` into `outcome`."""
        if other_word in outcome or not any(map(str.isalpha, outcome)):
            # No error, an insertion, a deletion, or a marker such as `<unk>`.
            return tuple(word if new == other_word else new for new in outcome)
        is_sound_error = is_english and not _is_misspelling(other_word, outcome)
        sound_alike = is_sound_error and (
            sample_sound_alike([word], min(len(outcome), 2), rng) or sample_sound_alike([word], 1, rng)
        )
        return tuple(sound_alike) if sound_alike else (self._sample_misspelling(word, rng),)

    def _sample_misspelling(self, word: str, rng: Random) -> str:
        ranges = [(start, end) for start, end in _list_ranges(word) if word[start:end] in self._replacement_rates]
        if not ranges:
            return word
        [(start, end)] = rng.choices(ranges, [self._replacement_rates[word[start:end]] for start, end in ranges])
        return word[:start] + rng.choice(self._replacements[word[start:end]]) + word[end:] or word


def align_outcomes(clean: Words, noisy: Words) -> list[Words]:
    """Partition `noisy` into one outcome for each word of `clean`."""
    outcomes: list[list[str]] = [[] for _ in clean]
    for is_equal, start, old_words, new_words in _split_into_blocks(clean, noisy):
        if not old_words:
            outcomes[max(start - 1, 0)] += new_words
            continue
        offsets = range(len(new_words)) if is_equal else _align_by_characters(old_words, new_words)
        for offset, new_word in zip(offsets, new_words, strict=True):
            outcomes[start + offset].append(new_word)
    return list(map(tuple, outcomes))


def _split_into_blocks[Items: (str, Words)](old: Items, new: Items) -> Iterator[tuple[bool, int, Items, Items]]:
    """Yield each run inside or outside the longest common subsequence: `(is_equal, start, old_items, new_items)`."""
    for is_equal, group in groupby(Indel.opcodes(old, new), key=lambda opcode: opcode.tag == "equal"):
        opcodes = list(group)
        first, last = opcodes[0], opcodes[-1]
        yield is_equal, first.src_start, old[first.src_start : last.src_end], new[first.dest_start : last.dest_end]


def _align_by_characters(old_words: Words, new_words: Words) -> Iterator[int]:
    """For each new word, yield the index of the old word that its middle character aligns to."""
    old_text = " ".join(old_words)
    old_offsets = [
        min(old_start + offset, max(old_start, old_end - 1))
        for _, old_start, old_end, new_start, new_end in Levenshtein.opcodes(old_text, " ".join(new_words)).as_list()
        for offset in range(new_end - new_start)
    ]
    word_start = 0
    for word in new_words:
        yield old_text.count(" ", 0, old_offsets[word_start + len(word) // 2])
        word_start += len(word) + 1


def _is_misspelling(word: str, outcome: Words) -> bool:
    """A speech recogniser writes only dictionary words, and a typist mostly does not."""
    return (
        len(outcome) == 1
        and outcome[0] not in load_pronunciations()
        and 0 < Levenshtein.normalized_distance(word, outcome[0]) <= _MAX_MISSPELLING_DISTANCE
    )


def _find_replacements(word: str, misspelling: str) -> Iterator[tuple[str, str]]:
    """Yield each edit as a substring of one or two characters and its replacement. An insertion takes a neighbour."""
    if transposed := [
        offset
        for offset in range(len(word) - 1)
        if word[:offset] + word[offset + 1] + word[offset] + word[offset + 2 :] == misspelling
    ]:
        old = word[transposed[0] : transposed[0] + 2]
        yield old, old[::-1]
        return
    for is_equal, start, old, new in _split_into_blocks(word, misspelling):
        if not old:
            yield (word[start - 1], word[start - 1] + new) if start else (word[0], new + word[0])
        elif not is_equal and len(old) <= 2:
            yield old, new


def _list_ranges(word: str) -> list[tuple[int, int]]:
    """Return the start and end of each substring of one or two characters."""
    return [(start, start + length) for length in (1, 2) for start in range(len(word) - length + 1)]
