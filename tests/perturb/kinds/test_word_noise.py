from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from axolotl_ppcl.data.spans import decode_bio_tags
from axolotl_ppcl.data.words import split_at_spaces
from axolotl_ppcl.perturb import PerturbationConfig, Twin
from axolotl_ppcl.perturb.kinds.context import KindContext
from axolotl_ppcl.perturb.kinds.word_noise import NOISE_MIX, WordNoisePerturbation
from axolotl_ppcl.perturb.lexicons.neutral_words import find_neutral_words
from axolotl_ppcl.perturb.twin import SampleSeed
from tests.support.perturb import collect_twin_texts, create_example, draw_example
from tests.support.tiny import parse_example

CORPUS = [
    parse_example("please play the [genre : blue] songs not now", "music"),
    parse_example("play the [genre : blue] music please", "music"),
    parse_example("please dim the [color : blue] lamp not now", "lights"),
    parse_example("dim the music lamp please", "lights"),
]


def create_noise(corpus=CORPUS, **overrides):
    context = KindContext(PerturbationConfig(kind="word_noise"), corpus, ())
    return WordNoisePerturbation(context, NOISE_MIX._replace(**overrides))


def sample_twins(source, seed_count=300, **overrides):
    noise = create_noise(**overrides)
    candidates = (next(noise([source], SampleSeed(str(seed), 0, 0))) for seed in range(seed_count))
    return [candidate for candidate in candidates if isinstance(candidate, Twin)]


@given(draw_example(), st.sampled_from([None, "de-DE"]), st.sampled_from([(0.05, 0.3), (1, 1)]))
def test_spans_and_alignment_stay_valid(source, locale, rate_range):
    source = replace(source, locale=locale)
    corpus = [replace(example, locale=locale) for example in CORPUS]
    for twin in sample_twins(source, 10, corpus=corpus, rate_range=rate_range):
        example, aligned_indices = twin.example, [index for index in twin.alignment if index is not None]
        assert len(twin.alignment) == len(example.words) > 0 and aligned_indices == sorted(aligned_indices)
        assert split_at_spaces(example.text) == example.words
        assert decode_bio_tags(example.tags) == example.spans
        for source_span, (label, start, end) in zip(source.spans, example.spans, strict=True):
            assert label == source_span.label
            source_indices = range(source_span.start, source_span.end)
            assert [index for index, other in enumerate(twin.alignment) if other in source_indices] == [
                *range(start, end)
            ]


@pytest.mark.parametrize(
    ("operation", "expected_text"),
    [
        ("typo", "wake mw at eight"),
        ("homophone", "wake me at ate"),
        ("split", "wa ke me at eight"),
        ("merge", "wakeme at eight"),
        ("deletion", "wake at eight"),
        ("insertion", "wake me at eight please"),
        ("unknown", "wake <unk> at eight"),
    ],
)
def test_operation_output(operation, expected_text):
    twins = sample_twins(create_example("wake me at eight"), weights={operation: 1}, new_word_count=0)
    assert len(twins) == 300 and expected_text in {twin.example.text for twin in twins}


def test_mean_error_rate_is_middle_of_range():
    twins = sample_twins(create_example("word " * 100), weights={"split": 1})
    counts = [twin.example.words.count("wo") for twin in twins]
    assert sum(counts) / len(counts) == pytest.approx(35, abs=2) and min(counts) < 12 and max(counts) > 58


def test_typed_slot_values_stay_recognizable():
    source = replace(parse_example("flieg nach [city : Bad Homburg] [day : Mo]"), locale="de-DE")
    for twin in sample_twins(source, rate_range=(1, 1), weights=NOISE_MIX.weights | {"unknown": 0}):
        city, day = ("".join(twin.example.words[start:end]) for _, start, end in twin.example.spans)
        assert OSA.distance(city, "BadHomburg") <= 2 and day in ("MMo", "Moo")


@pytest.mark.parametrize(
    ("text", "expected_words"),
    [
        ("don’t turn it off now , turn of notice 42 up at 6:30", ["don’t", "off", "42", "up", "6:30"]),
        ("Licht bitte nicht aus", ["nicht", "aus"]),
        ("请 不 要 七 点 叫 我", ["不", "七"]),
    ],
)
def test_polarity_words_and_digits_are_neither_removed_nor_added(text, expected_words):
    watched_words = {*expected_words, "no", "not", "on", "down"}
    for twin in sample_twins(create_example(text), rate_range=(0.3, 1)):
        assert [word for word in twin.example.words if word in watched_words] == expected_words


def test_no_obscene_word_is_added():
    twins = sample_twins(create_example("shirt duck assign pass count pitch as"), 1000, rate_range=(1, 1))
    words = {word for twin in twins for word in twin.example.words}
    assert words.isdisjoint({"shit", "fuck", "dick", "ass", "cunt", "bitch", "piss"})


def test_single_word_is_not_removed():
    texts = collect_twin_texts("word_noise", create_example("stop"))
    assert texts and texts.isdisjoint({"", "<unk>"})


def test_other_locale_gets_no_english_words():
    source = create_example("wake me at eight", "de-DE")
    assert not sample_twins(source, 20, weights={"homophone": 1, "insertion": 1})
    assert "првиет" in collect_twin_texts("word_noise", create_example("привет", "ru"))


def test_insertions_are_neutral_words():
    assert list(find_neutral_words(CORPUS)) == list(find_neutral_words(CORPUS[::-1]))
    assert create_noise(new_word_count=2).insertion_pools == {None: ["please", "the", "now", "to", "i"]}


def test_insertions_border_slots_but_stay_outside():
    twins = sample_twins(parse_example("[city : new york]"), weights={"insertion": 1})
    spans = [(twin.example.words, *twin.example.spans[0][1:]) for twin in twins]
    assert {words[start:end] for words, start, end in spans} == {("new", "york")}
    assert {start for _, start, _ in spans} == {len(words) - end for words, _, end in spans} == {0, 1, 2, 3}
