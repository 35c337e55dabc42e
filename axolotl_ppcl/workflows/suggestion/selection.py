"""Selecting a batch of utterances by margin uncertainty and diversity."""

import heapq
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

# The candidates are the texts with the highest weights: this many per selected text, or this fraction of all texts.
_CANDIDATES_PER_SELECTION, _CANDIDATE_FRACTION = 6, 0.1
# Selection takes time that is quadratic in the number of candidates.
_MAX_CANDIDATE_COUNT = 5000


def compute_uncertainty(confidences: Sequence[float]) -> float:
    """Return 1 minus the margin between the first two of `confidences`, which are in descending order.

    If only the first is known, the second is taken to be as high as it can be.
    """
    best = confidences[0]
    return 1 - best + (confidences[1] if len(confidences) > 1 else min(best, 1 - best))


def select_diverse_texts(texts: Sequence[str], weights: np.ndarray, count: int) -> list[int]:
    """Return the indices of up to `count` of the non-blank `texts`, most valuable first.

    This greedily maximizes the facility location objective: the sum, over candidates, of the weight times the
    similarity to the nearest selected text. So a group of similar texts contributes one early, and an outlier none.
    Similarity is the cosine of character n-gram TF-IDF vectors.
    """
    target_count = max(_CANDIDATES_PER_SELECTION * count, int(_CANDIDATE_FRACTION * len(texts)))
    candidates = np.argsort(-weights, kind="stable")[: max(count, min(target_count, _MAX_CANDIDATE_COUNT))]
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True, dtype=np.float32)
    vectors = vectorizer.fit_transform([texts[index] for index in candidates])
    transposed, weights = vectors.T.tocsr(), weights[candidates]

    # A candidate's gain only falls as `coverage` rises, so only the top of the heap needs to be recomputed.
    heap = [(-gain, index) for index, gain in enumerate((vectors @ (transposed @ weights)).tolist())]
    heapq.heapify(heap)
    coverage, selected_indices = np.zeros(len(candidates), np.float32), list[int]()
    while heap and len(selected_indices) < count:
        _, index = heapq.heappop(heap)
        similarities = (vectors[index] @ transposed).toarray()[0]
        gain = float(np.maximum(similarities - coverage, 0) @ weights)
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, index))
        else:
            selected_indices.append(int(candidates[index]))
            coverage = np.maximum(coverage, similarities)
    return selected_indices
