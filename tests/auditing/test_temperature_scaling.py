from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from axolotl_ppcl import audit
from axolotl_ppcl.auditing.temperature_scaling import choose_threshold, fit_temperature
from axolotl_ppcl.inference.calibration import Calibration
from axolotl_ppcl.inference.manifest import load_manifest
from tests.eval.corpus import DEV, TEMPLATES, TEST, change_case_and_punctuation
from tests.support import tiny

UNKNOWN_SLOT_EXAMPLE = tiny.parse_example("rain in [city : rome]", "weather")


def run_audit(model_directory, dev, **options):
    return audit(model_directory, TEST, dev=dev, perturbations=[], **options).findings


@pytest.mark.parametrize("temperature", [0.5, 1, 2.5])
def test_fit_recovers_true_temperature(temperature):
    rng = np.random.default_rng(0)
    logits = 3 * rng.normal(size=(3000, 8))
    is_correct = rng.random(len(logits)) < softmax(logits / temperature, 1).max(1)
    samples = list(zip((logits - logits.max(1, keepdims=True))[:, None], is_correct, strict=True))
    assert fit_temperature(samples) == pytest.approx(temperature, rel=0.1)


def test_small_sample_uses_smoothed_targets():
    assert fit_temperature([]) == 1
    assert fit_temperature([([np.array([0, -3.0])], True)] * 8) == pytest.approx(3 / np.log(9), rel=0.01)


@given(
    st.lists(st.tuples(st.sampled_from([0.2, 0.55, 0.6, 0.9, 1.0]), st.booleans()), min_size=1, max_size=20),
    st.sampled_from([0.6, 0.75, 1]),
)
def test_threshold_maximizes_coverage(samples, target_accuracy):
    confidences, is_correct = map(np.array, zip(*samples, strict=True))
    feasible = [value for value in confidences if is_correct[confidences >= value].mean() >= target_accuracy]
    threshold = choose_threshold(confidences, is_correct, target_accuracy)
    assert threshold >= 0.5
    assert list(confidences >= threshold) == list(confidences >= max(min(feasible, default=target_accuracy), 0.5))


def test_fit_excludes_seen_examples(model_directory, seen_examples):
    expected = run_audit(model_directory, DEV, save_calibration=False).calibration_fit
    dev = [*DEV, *map(change_case_and_punctuation, seen_examples)]
    assert run_audit(model_directory, dev).calibration_fit == expected
    assert load_manifest(model_directory).calibration == expected.calibration


def test_intent_only_data_keeps_slot_temperature(model_directory):
    test, dev = ([replace(example, spans=()) for example in examples] for examples in (TEST, DEV))
    report = audit(model_directory, test, dev=dev, perturbations=[])
    assert (report.clean["model"]["slot_f1"], report.clean["model"]["exact_match"]) == (None, 1)
    assert report.findings.calibration_fit.calibration.slot_temperature == 1
    assert report.findings.groups[0].exact_match.value == 1
    assert "B-" in str(report.to_json()["predictions"])


def test_rare_unknown_label_is_tolerated(model_directory):
    assert run_audit(model_directory, [*DEV, UNKNOWN_SLOT_EXAMPLE]).calibration_fit.row_count == len(DEV) + 1


@pytest.mark.parametrize(
    ("dev", "message"),
    [
        (DEV[:1], "too few dev rows"),
        (DEV[:1] * 50, "too few dev rows"),
        ([replace(example, intent=example.intent.title()) for example in DEV], "does not know the intent"),
        ([*DEV, *[UNKNOWN_SLOT_EXAMPLE] * 2], "does not know the slot 'city', and 2 of the 76"),
        (
            [replace(example, intent=min(TEMPLATES.keys() - {example.intent})) for example in DEV],
            "would abstain on 74 of the 74",
        ),
    ],
)
def test_unusable_dev_data_keeps_calibration(model_directory, dev, message):
    previous_calibration = Calibration(1.5, 1.5, 0.5)
    load_manifest(model_directory)._replace(calibration=previous_calibration).save(model_directory)
    findings = run_audit(model_directory, dev)
    assert message in findings.notes[0] and findings.calibration_fit is None
    assert load_manifest(model_directory).calibration == findings.calibration == previous_calibration
