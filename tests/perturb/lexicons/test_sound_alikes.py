from collections import Counter
from random import Random

import pytest

from axolotl_ppcl.perturb.lexicons.sound_alikes import sample_sound_alike


def count_samples(text, word_count):
    rng = Random(0)
    return Counter(" ".join(sample_sound_alike(text.split(), word_count, rng) or []) for _ in range(400))


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [("rate", "right"), ("book", "look"), ("playlist", "play list"), ("some thing", "something"), ("musik", "music")],
)
def test_likely_confusion_is_sampled(text, expected_text):
    counts = count_samples(text, len(expected_text.split()))
    assert expected_text in counts and text not in counts


def test_homophone_is_likeliest():
    assert count_samples("weather", 1).most_common(1)[0][0] == "whether"


@pytest.mark.parametrize(("text", "word_count"), [("play", 2), ("xqzzjkv", 1), ("привет", 1), ("6:30", 1)])
def test_no_candidate_gives_none(text, word_count):
    assert list(count_samples(text, word_count)) == [""]


def test_polarity_and_obscene_words_are_not_candidates():
    samples = {sample for text in ("know", "of", "knot", "rate", "sheet") for sample in count_samples(text, 1)}
    assert samples.isdisjoint({"no", "off", "not", "rape", "shit"})
