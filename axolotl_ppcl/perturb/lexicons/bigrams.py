"""CMU's English bigram model with backoff, for the most frequent words. `eval/build_cmu_tables.py` writes the file."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

BIGRAMS_PATH = Path(__file__).with_name("cmu") / "bigrams.npz"
# As in CMU Sphinx, a score is a log probability to this base, truncated to an integer.
_LOG_BASE = 1.0001


class BigramModel:
    def __init__(self) -> None:
        with np.load(BIGRAMS_PATH) as arrays:
            # In descending order of frequency.
            self.vocabulary: list[str] = arrays["vocabulary"].tolist()
            self._unigram_scores, self._backoff_scores = arrays["unigram_scores"], arrays["backoff_scores"]
            # Sorted. A bigram's key is `previous_word_id * len(vocabulary) + word_id`.
            self._bigram_keys = arrays["bigram_key_deltas"].cumsum(dtype=np.int64)
            self._bigram_scores = arrays["score_codebook"][arrays["bigram_score_codes"]]
        self._word_ids = {word: word_id for word_id, word in enumerate(self.vocabulary)}

    def compute_probability(self, words: Sequence[str]) -> float:
        word_ids = [self._word_ids[word] for word in words]
        first_score = int(self._unigram_scores[word_ids[0]])
        return _LOG_BASE ** (first_score + sum(self._score_bigram(*bigram) for bigram in pairwise(word_ids)))

    def _score_bigram(self, previous_word_id: int, word_id: int) -> int:
        key = previous_word_id * len(self.vocabulary) + word_id
        index = self._bigram_keys.searchsorted(key)
        if index < len(self._bigram_keys) and self._bigram_keys[index] == key:
            return int(self._bigram_scores[index])
        return int(self._backoff_scores[previous_word_id] + self._unigram_scores[word_id])
