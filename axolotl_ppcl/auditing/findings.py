"""The results of an audit, in addition to the scores of an evaluation."""

from dataclasses import dataclass

from axolotl_ppcl.inference.calibration import Calibration

from .backdoor import TrainingDataFindings
from .confidence import ConfidenceMetrics
from .groups import GroupScores
from .invariance import SlotShortcut
from .temperature_scaling import CalibrationFit
from .worst_case import WorstCase


@dataclass(frozen=True)
class Findings:
    # Applies to every confidence in the report. If `calibration_fit` is None, it is the model's stored calibration.
    calibration: Calibration
    calibration_fit: CalibrationFit | None
    # Both by set name.
    confidence: dict[str, ConfidenceMetrics]
    worst_case: dict[str, WorstCase]
    # Weakest first.
    groups: list[GroupScores]
    shortcuts: list[SlotShortcut]
    # None without training examples.
    training_data: TrainingDataFindings | None
    # Whether the calibration was saved, and which checks were skipped.
    notes: list[str]
