"""Finding the frequent words of a corpus that carry no information about intents or slots."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from zlib import crc32

from axolotl_ppcl.data import Example

# A larger corpus is subsampled to about this many examples.
_MAX_EXAMPLE_COUNT = 20_000
_MIN_OCCURRENCE_COUNT = 2
_MAX_SLOT_FRACTION = 0.2
# A neutral word is spread over at least `intent_count ** _SPREAD_EXPONENT` intents: 1.6 of 2, 4 of 7, 18 of 60.
_SPREAD_EXPONENT = 0.7


def find_neutral_words(corpus: Sequence[Example]) -> Iterator[str]:
    """Yield the lower-case neutral words, most frequent first. They do not depend on the order of `corpus`."""
    if (stride := len(corpus) // _MAX_EXAMPLE_COUNT) > 1:
        corpus = [example for example in corpus if crc32(example.text.encode()) % stride == 0]
    word_counts, slot_word_counts = Counter[str](), Counter[str]()
    word_counts_by_intent = defaultdict[str, Counter[str]](Counter)
    for example in corpus:
        words = [word.lower() for word in example.words]
        word_counts.update(words)
        word_counts_by_intent[example.intent].update(words)
        slot_word_counts.update(word for _, start, end in example.spans for word in words[start:end])
    frequencies = defaultdict[str, list[float]](list)
    for _, counts in sorted(word_counts_by_intent.items()):
        total = counts.total()
        for word, count in counts.items():
            frequencies[word].append(count / total)
    min_spread = len(word_counts_by_intent) ** _SPREAD_EXPONENT
    for word, count in sorted(word_counts.items(), key=lambda item: (-item[1], item[0])):
        is_frequent = count >= _MIN_OCCURRENCE_COUNT and slot_word_counts[word] <= _MAX_SLOT_FRACTION * count
        if is_frequent and _compute_spread(frequencies[word]) >= min_spread:
            yield word


def _compute_spread(frequencies: Sequence[float]) -> float:
    """Return the effective number of intents (the inverse Simpson index), given a word's frequency in each."""
    return sum(frequencies) ** 2 / sum(frequency**2 for frequency in frequencies)
