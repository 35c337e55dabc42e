from itertools import pairwise, product

import numpy as np
import pytest

from axolotl_ppcl.inference.viterbi import decode_bio_path

TAGS = ["O", "B-a", "I-a", "B-b", "I-b"]


def is_legal(path):
    tags = ["O", *(TAGS[index] for index in path)]
    return all(not tag.startswith("I-") or previous[2:] == tag[2:] for previous, tag in pairwise(tags))


@pytest.mark.parametrize("word_count", [1, 2, 4])
def test_path_is_best_legal_sequence(word_count):
    legal_paths = list(filter(is_legal, product(range(len(TAGS)), repeat=word_count)))
    for logits in np.random.default_rng(0).normal(size=(50, word_count, len(TAGS))):
        expected = max(legal_paths, key=lambda path: logits[range(word_count), path].sum())
        assert tuple(decode_bio_path(logits)) == expected
