import pytest

from axolotl_ppcl.perturb.lexicons.bigrams import BigramModel


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [("the", 0.04078911445825665), ("ice cream", 1.3180947101857614e-05), ("cream scream", 8.140060280877235e-11)],
    ids=["unigram", "bigram", "backoff"],
)
def test_probability_matches_pocketsphinx(phrase, expected):
    assert BigramModel().compute_probability(phrase.split()) == pytest.approx(expected, rel=1e-9, abs=0)
