from itertools import pairwise

from axolotl_ppcl.perturb.kinds.speech import find_near_homophones
from tests.support.perturb import collect_twin_texts, create_example


def test_polarity_word_is_preserved():
    assert all("off" in text.split() for text in collect_twin_texts("speech", create_example("turn it off")))


def test_frequent_homophones_have_higher_weight():
    phrases, cumulative_weights = find_near_homophones(("two",))
    weights = dict(zip(phrases, (end - start for start, end in pairwise([0.0, *cumulative_weights])), strict=True))
    assert weights["to"] > weights["too"] > weights["due"] > 0
