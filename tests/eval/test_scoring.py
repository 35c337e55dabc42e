from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from seqeval.metrics import f1_score

from axolotl_ppcl import Example, PPCLError, Prediction, score
from axolotl_ppcl.data.spans import decode_bio_tags
from axolotl_ppcl.eval.scoring import PairedPredictions, score_twins
from tests.eval.builders import build_examples, build_twin
from tests.support import tiny

TAGS = st.sampled_from(["O", "B-a", "I-a", "B-to.city", "I-to.city", "B-x-y", "I-x-y"])


def predict_gold(example):
    return Prediction(example.words, example.spans, example.intent, example.domain)


def build_predictions(examples, correct_flags):
    return [
        predict_gold(example) if is_correct else Prediction(example.words, intent="other")
        for example, is_correct in zip(examples, correct_flags, strict=True)
    ]


def build_pairs(count):
    examples = build_examples(count)
    return examples, list(map(build_twin, examples))


def score_flags(clean_flags, twin_flags):
    """Score one example for each of `clean_flags`, and one twin for each of `twin_flags`."""
    examples, twins = build_pairs(len(clean_flags))
    twins = twins[: len(twin_flags)]
    return score(examples, build_predictions(examples, clean_flags), twins, build_predictions(twins, twin_flags))


def score_recovery(model_counts, baseline_counts):
    """Each argument has the numbers of correct predictions among 100 examples, and among their twins."""
    examples, twins = build_pairs(100)
    model, baseline = (
        PairedPredictions(
            build_predictions(examples, [index < clean_count for index in range(100)]),
            build_predictions(twins, [index < twin_count for index in range(100)]),
        )
        for clean_count, twin_count in (model_counts, baseline_counts)
    )
    return score_twins(examples, twins, model, baseline, seed=0)


@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=8), min_size=1, max_size=6))
def test_slot_f1_matches_seqeval(sentences):
    gold, predicted = ([[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1))
    examples = [Example.from_tags(str(index), ["w"] * len(tags), tags, "i") for index, tags in enumerate(gold)]
    predictions = [Prediction(("w",) * len(tags), decode_bio_tags(tags), "i") for tags in predicted]
    f1 = score(examples, predictions)["slot_f1"]
    if {tag for tags in gold for tag in tags} == {"O"}:
        assert f1 is None
    else:
        assert f1 == pytest.approx(f1_score(gold, predicted, zero_division=0))


def test_metrics_match_manual_counts():
    gold = tiny.EXAMPLES[:4]
    predictions = [
        replace(predict_gold(gold[0]), spans=gold[0].spans[:1]),
        predict_gold(gold[1]),
        replace(predict_gold(gold[2]), intent="alarm_set"),
        Prediction(gold[3].words),
    ]
    scores = score(gold, predictions)
    keys = ("intent_accuracy", "domain_accuracy", "slot_f1", "exact_match", "unparsed")
    assert [scores[key] for key in keys] == pytest.approx([2 / 4, 3 / 4, 4 / 5, 1 / 4, 1])


def test_pdr_uses_only_examples_with_twins():
    scores = score_flags([True] * 4 + [False] * 6, [True, True, True, False])
    assert (scores["intent_accuracy"], scores["intent_pdr"], scores["rows_without_twin"]) == (0.4, 0.25, 6)
    assert scores["slot_pdr"] == pytest.approx(1 - 6 / 7)


def test_recovery_and_undefined_cases():
    assert score_recovery((100, 90), (100, 60))["intent_recovery"] == pytest.approx(0.75)
    assert score_recovery((100, 90), (100, 100))["intent_recovery"] is None
    assert score_recovery((100, 100), (100, 99))["intervals"]["intent_recovery"] is None
    assert score_recovery((100, 70), (100, 70))["intervals"]["intent_recovery"] is None


@pytest.mark.parametrize(
    ("model_counts", "baseline_counts", "expected"),
    [((5, 5), (75, 60), None), ((5, 5), (75, 3), None), ((70, 70), (75, 72), None), ((72, 72), (75, 60), 1)],
)
def test_recovery_is_undefined_after_clean_regression(model_counts, baseline_counts, expected):
    scores = score_recovery(model_counts, baseline_counts)
    assert scores["exact_match_recovery"] == expected and scores["intervals"]["exact_match_recovery"] is None


@pytest.mark.parametrize(("row_count", "is_correct"), [(1, True), (30, True), (30, False)])
def test_degenerate_bootstrap_gives_binomial_interval(row_count, is_correct):
    examples = build_examples(row_count)
    interval = score(examples, build_predictions(examples, [is_correct] * row_count))["intervals"]["intent_accuracy"]
    assert interval == pytest.approx(list(binomtest(is_correct * row_count, row_count).proportion_ci()))


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=12))
def test_intervals_have_width_and_contain_value(flag_pairs):
    scores = score_flags(*zip(*flag_pairs, strict=True))
    for key, interval in scores["intervals"].items():
        assert interval is None or (interval[0] <= scores[key] <= interval[1] and interval[1] - interval[0] > 0.1)


def test_intent_only_data_ignores_predicted_slots():
    examples, twins = build_pairs(2)
    gold, gold_twins = ([replace(example, spans=()) for example in side] for side in (examples, twins))
    scores = score(gold, build_predictions(examples, [True, True]), gold_twins, build_predictions(twins, [True, False]))
    assert [scores[key] for key in ("slot_f1", "slot_pdr", "exact_match", "exact_match_pdr")] == [None, None, 1, 0.5]


def test_undefined_pdr_is_none():
    assert score_flags([False] * 3, [False] * 3)["intent_pdr"] is None
    assert score_flags([True] * 3, [])["intent_pdr"] is None


def test_bootstrap_is_paired_and_clustered():
    rng = Random(0)
    clean_flags = [rng.random() < 0.8 for _ in range(400)]
    intervals = score_flags(clean_flags, clean_flags)["intervals"]
    low, high = intervals["intent_accuracy"]
    assert high - low == pytest.approx(2 * 1.96 * (0.8 * 0.2 / 400) ** 0.5, rel=0.15)
    assert intervals["intent_pdr"] == pytest.approx(list(binomtest(0, sum(clean_flags)).proportion_ci()))

    examples, twins = build_pairs(400)
    predictions = build_predictions(examples, clean_flags)
    twin_predictions = build_predictions(twins, [is_correct and rng.random() < 0.7 for is_correct in clean_flags])
    single, repeated = (score(examples, predictions, twins * count, twin_predictions * count) for count in (1, 3))
    assert repeated["intervals"]["intent_pdr"] == pytest.approx(single["intervals"]["intent_pdr"])


@pytest.mark.parametrize("overrides", [{"source_id": "99"}, {"intent": "another"}])
def test_twin_without_source_is_rejected(overrides):
    [example] = build_examples(1)
    twin = build_twin(example, **overrides)
    with pytest.raises(PPCLError, match="no clean row has the id"):
        score([example], [predict_gold(example)], [twin], [predict_gold(twin)])
