"""Temperature scaling, and the confidence threshold for selective prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar

from axolotl_ppcl.data import Example, Labels
from axolotl_ppcl.eval.sample_size import MIN_CALIBRATION_ROWS, MIN_GATE_ROWS, count_utterances
from axolotl_ppcl.inference.calibration import Calibration, RelativeLogits, compute_confidence
from axolotl_ppcl.inference.protocols import CalibratableModel
from axolotl_ppcl.utils.errors import PPCLError

from .confidence import compute_ece

_TEMPERATURE_BOUNDS = (0.25, 10.0)
# Below this confidence a prediction is more likely wrong than correct, whatever the model's overall accuracy.
_MIN_THRESHOLD = 0.5
# The minimum fraction of the dev examples on which the calibrated model must not abstain.
_MIN_COVERAGE = 0.1
# A few dev examples with labels that training lacked are ordinary errors, as in ATIS. More indicate another label set.
_MAX_UNKNOWN_LABEL_FRACTION = 0.02

# The logits behind one predicted intent or slot, and whether that prediction is correct.
type LabelledLogits = tuple[RelativeLogits, bool]


class CalibrationError(PPCLError):
    """The dev examples cannot support a calibration."""


@dataclass(frozen=True)
class CalibrationFit:
    calibration: Calibration
    row_count: int
    target_accuracy: float
    # The expected calibration error of the dev intents, at temperature 1 and at the fitted temperature.
    uncalibrated_ece: float | None
    calibrated_ece: float | None


def fit_calibration(model: CalibratableModel, dev: Sequence[Example], target_accuracy: float) -> CalibrationFit:
    """Fit the intent and slot temperatures and the threshold. Raise `CalibrationError` if `dev` is unusable."""
    examples = [example.retokenize_words(model.split_text) for example in dev]
    results = zip(examples, model.decode_words([example.words for example in examples]), strict=True)
    # An utterance that exceeds the model's context has no intent, and so no confidence to calibrate.
    decoded = [(example, result) for example, result in results if result.prediction.intent is not None]
    examples = [example for example, _ in decoded]
    _check_dev_examples(examples, model.labels)
    intent_samples = [
        (result.intent_logits or (), result.prediction.intent == example.intent) for example, result in decoded
    ]
    slot_samples = [
        (logits, span in example.spans)
        for example, result in decoded
        if example.slots_known
        for span, logits in zip(result.prediction.spans, result.slot_logits, strict=True)
    ]
    intent_temperature = fit_temperature(intent_samples)
    # Data that is labelled for intent only cannot tell whether a predicted slot is correct.
    has_slots = any(example.spans for example in examples)
    slot_temperature = fit_temperature(slot_samples) if has_slots else model.calibration.slot_temperature

    confidences = _compute_confidences(intent_samples, intent_temperature)
    is_correct = np.array([flag for _, flag in intent_samples])
    threshold = choose_threshold(confidences, is_correct, target_accuracy)
    covered_count, row_count = int((confidences >= threshold).sum()), len(examples)
    if covered_count < max(MIN_GATE_ROWS, _MIN_COVERAGE * row_count):
        raise CalibrationError(
            f"at a target accuracy of {target_accuracy:g}, it would abstain on {row_count - covered_count:,} of the "
            f"{row_count:,} dev rows. Check their labels, train the model further, or lower --target-accuracy."
        )
    return CalibrationFit(
        replace(
            model.calibration,
            intent_temperature=intent_temperature,
            slot_temperature=slot_temperature,
            threshold=threshold,
        ),
        row_count,
        target_accuracy,
        uncalibrated_ece=compute_ece(_compute_confidences(intent_samples, 1), is_correct),
        calibrated_ece=compute_ece(confidences, is_correct),
    )


def fit_temperature(samples: Sequence[LabelledLogits]) -> float:
    """Return the temperature that minimizes the log loss of the confidences as predictors of correctness."""
    is_correct = np.array([flag for _, flag in samples], dtype=bool)
    # Platt's smoothed targets keep a small sample with no errors from driving the confidences to 1.
    targets = np.where(is_correct, 1 - 1 / (is_correct.sum() + 2), 1 / ((~is_correct).sum() + 2))

    def compute_loss(log_temperature: float) -> float:
        confidences = _compute_confidences(samples, np.exp(log_temperature)).clip(1e-15, 1 - 1e-15)
        return -(targets @ np.log(confidences) + (1 - targets) @ np.log1p(-confidences))

    result = minimize_scalar(compute_loss, bounds=np.log(_TEMPERATURE_BOUNDS), options={"xatol": 1e-3})
    return float(np.exp(result.x)) if result.fun < compute_loss(0) else 1.0


def choose_threshold(confidences: np.ndarray, is_correct: np.ndarray, target_accuracy: float) -> float:
    """Return the lowest threshold whose selective accuracy reaches `target_accuracy`, or else `target_accuracy`."""
    thresholds, threshold_indices = np.unique(confidences, return_inverse=True)
    correct_counts, covered_counts = (
        np.bincount(threshold_indices, weights)[::-1].cumsum()[::-1] for weights in (is_correct, None)
    )
    feasible_indices = np.flatnonzero(correct_counts / covered_counts >= target_accuracy)
    if not len(feasible_indices):
        return max(target_accuracy, _MIN_THRESHOLD)
    return max(float(thresholds[feasible_indices[0]]) if feasible_indices[0] else 0, _MIN_THRESHOLD)


def _check_dev_examples(dev: Sequence[Example], labels: Labels) -> None:
    if (utterance_count := count_utterances(dev)) < MIN_CALIBRATION_ROWS:
        raise CalibrationError(
            f"too few dev rows. A fit needs {MIN_CALIBRATION_ROWS} distinct utterances that the model was not "
            f"trained on, and there are {utterance_count}. Name more with --dev."
        )
    unknown_labels = [(example, label) for example in dev if (label := _describe_unknown_label(example, labels))]
    if len(unknown_labels) > _MAX_UNKNOWN_LABEL_FRACTION * len(dev):
        example, label = unknown_labels[0]
        raise CalibrationError(
            f"{example.location}: the model does not know the {label}, and {len(unknown_labels):,} of the {len(dev):,} "
            "dev rows have such a label. Use the model's labels in the dev rows, remove the rows that have others, "
            "or name the intent of out-of-scope rows with --out-of-scope."
        )


def _describe_unknown_label(example: Example, labels: Labels) -> str | None:
    if example.intent not in labels.intents:
        return f"intent {example.intent!r}"
    return next((f"slot {span.label!r}" for span in example.spans if span.label not in labels.slots), None)


def _compute_confidences(samples: Sequence[LabelledLogits], temperature: float) -> np.ndarray:
    return np.array([compute_confidence(logits, temperature) for logits, _ in samples])
