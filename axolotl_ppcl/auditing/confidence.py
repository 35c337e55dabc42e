"""Calibration and selective prediction metrics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from axolotl_ppcl.eval.breakdown import Outcome
from axolotl_ppcl.inference.calibration import Calibration

from .proportion import Proportion

_BIN_COUNT = 15
_COVERAGE_POINT_COUNT = 50


@dataclass(frozen=True)
class ReliabilityBin:
    prediction_count: int
    mean_confidence: float
    accuracy: float


@dataclass(frozen=True)
class ConfidenceMetrics:
    # Expected calibration errors.
    intent_ece: float | None
    slot_ece: float | None
    auroc: float | None
    # The fraction of examples on which the model does not abstain, and the intent accuracy on those.
    coverage: Proportion
    selective_accuracy: Proportion
    reliability_bins: list[ReliabilityBin]
    # (coverage, intent accuracy) points, with examples taken by descending confidence.
    accuracy_by_coverage: list[tuple[float, float]]


def compute_confidence_metrics(outcomes: Sequence[Outcome], calibration: Calibration) -> ConfidenceMetrics:
    confidences = np.array([prediction.confidence or 0 for _, prediction in outcomes])
    is_correct = np.array([outcome.is_intent_correct for outcome in outcomes], dtype=bool)
    is_covered = np.array([not calibration.should_abstain(prediction) for _, prediction in outcomes], dtype=bool)
    slot_outcomes = [
        (confidence, span in example.spans)
        for example, prediction in outcomes
        if example.slots_known
        for span, confidence in zip(prediction.spans, prediction.slot_confidences, strict=True)
    ]
    return ConfidenceMetrics(
        intent_ece=compute_ece(confidences, is_correct),
        slot_ece=compute_ece(*np.array(slot_outcomes).reshape(-1, 2).T),
        auroc=compute_auroc(confidences, is_correct),
        coverage=Proportion.from_flags(is_covered),
        selective_accuracy=Proportion.from_flags(is_correct[is_covered]),
        reliability_bins=_compute_reliability_bins(confidences, is_correct),
        accuracy_by_coverage=_compute_coverage_curve(confidences, is_correct),
    )


def compute_ece(confidences: np.ndarray, is_correct: np.ndarray) -> float | None:
    """Return the expected calibration error over equal-width bins, or None if there are no predictions."""
    weighted_errors = [
        reliability_bin.prediction_count * abs(reliability_bin.mean_confidence - reliability_bin.accuracy)
        for reliability_bin in _compute_reliability_bins(confidences, is_correct)
    ]
    return sum(weighted_errors) / len(is_correct) if weighted_errors else None


def compute_auroc(confidences: np.ndarray, is_correct: np.ndarray) -> float | None:
    """Return the AUROC of `confidences` as a score for `is_correct`, or None if that has only one class."""
    return float(roc_auc_score(is_correct, confidences)) if 0 < is_correct.sum() < len(is_correct) else None


def _compute_reliability_bins(confidences: np.ndarray, is_correct: np.ndarray) -> list[ReliabilityBin]:
    """Empty bins are omitted."""
    bin_indices = np.minimum(confidences * _BIN_COUNT, _BIN_COUNT - 1).astype(int)
    masks = (bin_indices == bin_index for bin_index in np.unique(bin_indices))
    return [
        ReliabilityBin(int(mask.sum()), float(confidences[mask].mean()), float(is_correct[mask].mean()))
        for mask in masks
    ]


def _compute_coverage_curve(confidences: np.ndarray, is_correct: np.ndarray) -> list[tuple[float, float]]:
    correct_counts, total_count = is_correct[np.argsort(-confidences, kind="stable")].cumsum().tolist(), len(is_correct)
    covered_counts = {total_count * index // _COVERAGE_POINT_COUNT for index in range(_COVERAGE_POINT_COUNT + 1)} - {0}
    return [(count / total_count, correct_counts[count - 1] / count) for count in sorted(covered_counts)]
