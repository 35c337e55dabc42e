"""Frequent n-grams that are associated with one intent in the training data."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.words import Words

# A phrase must occur in at least this number, and this fraction, of the examples.
_MIN_SUPPORT, _MIN_SUPPORT_FRACTION = 3, 1 / 2000
# The minimum fraction of a phrase's examples that have its most frequent intent.
_MIN_PURITY = 0.7
# A phrase is subsumed by a phrase with one more word that occurs in at least this fraction of its examples.
_SUBSUMPTION_FRACTION = 0.9

# Maps an example's index to the index of the word at which a phrase starts in it.
type Occurrences = dict[int, int]


class Phrase(NamedTuple):
    # In lower case.
    words: Words
    intent: str
    # In examples of `intent`, and in examples of other intents.
    target_occurrences: Occurrences
    other_occurrences: Occurrences

    @property
    def text(self) -> str:
        return " ".join(self.words)


def find_intent_phrases(examples: Sequence[Example]) -> list[Phrase]:
    """Return phrases by descending frequency. Their length is unlimited, so a trigger sentence is found whole."""
    phrases = {}
    for words, occurrences in _find_frequent_ngrams([tuple(map(str.lower, example.words)) for example in examples]):
        [(intent, count)] = Counter(examples[index].intent for index in occurrences).most_common(1)
        if count >= max(_MIN_PURITY * len(occurrences), _MIN_SUPPORT):
            target_occurrences = {
                index: start for index, start in occurrences.items() if examples[index].intent == intent
            }
            other_occurrences = dict(occurrences.items() - target_occurrences.items())
            phrases[words] = Phrase(words, intent, target_occurrences, other_occurrences)
    subsumed = {
        subphrase
        for words, phrase in phrases.items()
        for subphrase in (words[1:], words[:-1])
        if subphrase in phrases
        and len(phrase.target_occurrences) >= _SUBSUMPTION_FRACTION * len(phrases[subphrase].target_occurrences)
    }
    maximal_phrases = (phrase for words, phrase in phrases.items() if words not in subsumed)
    return sorted(maximal_phrases, key=lambda phrase: (-len(phrase.target_occurrences), phrase.words))


def select_anomalous_phrases(phrases: Sequence[Phrase]) -> list[Phrase]:
    """Return the `phrases` of which most examples also contain a non-overlapping phrase of another intent."""
    conflicting_ranges = defaultdict(list)
    for phrase in phrases:
        for example_index, start in phrase.other_occurrences.items():
            conflicting_ranges[example_index].append((start, start + len(phrase.words)))

    def count_conflicts(phrase: Phrase) -> int:
        return sum(
            any(
                other_end <= start or start + len(phrase.words) <= other_start
                for other_start, other_end in conflicting_ranges.get(example_index, ())
            )
            for example_index, start in phrase.target_occurrences.items()
        )

    return [phrase for phrase in phrases if count_conflicts(phrase) > len(phrase.target_occurrences) / 2]


def _find_frequent_ngrams(utterances: Sequence[Words]) -> Iterator[tuple[Words, Occurrences]]:
    """Apriori: the prefix of a frequent n-gram is frequent, so each round extends only the previous round's."""
    min_support = max(_MIN_SUPPORT, _MIN_SUPPORT_FRACTION * len(utterances))
    positions = [(index, start) for index, words in enumerate(utterances) for start in range(len(words))]
    length = 1
    while positions:
        positions_by_ngram = defaultdict(list)
        for index, start in positions:
            if start + length <= len(utterances[index]):
                positions_by_ngram[utterances[index][start : start + length]].append((index, start))
        positions, length = [], length + 1
        for ngram, ngram_positions in positions_by_ngram.items():
            if len(occurrences := dict(ngram_positions)) >= min_support:
                positions += ngram_positions
                yield ngram, occurrences
