"""Fitting the temperatures and the in-scope threshold to held-out predictions, which may come from several models."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_curve

from axolotl_ppcl.auditing.temperature_scaling import CalibrationError, fit_temperature
from axolotl_ppcl.data import Example
from axolotl_ppcl.eval.sample_size import MIN_CALIBRATION_ROWS, MIN_GATE_ROWS, count_utterances
from axolotl_ppcl.inference.calibration import Calibration, DecodingResult
from axolotl_ppcl.inference.manifest import ModelManifest
from axolotl_ppcl.inference.protocols import CalibratableModel

from .settings import IN_SCOPE_RECALL

# Stands for the score of a row that is predicted as out of scope, which every threshold rejects.
_REJECTED_SCORE = -1.0


class DecodedExample(NamedTuple):
    example: Example
    result: DecodingResult


def decode_examples(model: CalibratableModel, examples: Sequence[Example]) -> list[DecodedExample]:
    """Decode `examples` in the model's word segmentation. One that exceeds the model's context is omitted."""
    examples = [example.retokenize_words(model.split_text) for example in examples]
    results = model.decode_words([example.words for example in examples])
    return [decoded for decoded in map(DecodedExample, examples, results) if decoded.result.intent_logits is not None]


def fit_held_out_calibration(
    manifest: ModelManifest, held_out: Sequence[DecodedExample], out_of_scope: str | None
) -> Calibration:
    """Return the calibration for the model of `manifest`. Raise `CalibrationError` if `held_out` is too small."""
    intents = set(manifest.format.labels.intents)
    labelled = [decoded for decoded in held_out if decoded.example.intent in intents]
    in_scope = [decoded for decoded in labelled if decoded.example.intent != out_of_scope]
    if (utterance_count := count_utterances(example for example, _ in in_scope)) < MIN_CALIBRATION_ROWS:
        raise CalibrationError(
            f"a fit needs {MIN_CALIBRATION_ROWS} distinct held-out utterances, and there are {utterance_count}. "
            "Add examples, or a dev split."
        )
    intent_samples = [
        (result.intent_logits or (), result.prediction.intent == example.intent) for example, result in labelled
    ]
    slot_samples = [
        (logits, span in example.spans)
        for example, result in labelled
        if example.slots_known
        for span, logits in zip(result.prediction.spans, result.slot_logits, strict=True)
    ]
    has_slots = slot_samples and any(example.spans for example, _ in labelled)
    calibration = Calibration(
        intent_temperature=fit_temperature(intent_samples),
        slot_temperature=fit_temperature(slot_samples) if has_slots else 1.0,
        out_of_scope_intent=manifest.calibration.out_of_scope_intent,
    )
    threshold = choose_in_scope_threshold(
        [_compute_score(calibration, result) for _, result in in_scope],
        [_compute_score(calibration, result) for example, result in held_out if example.intent == out_of_scope],
    )
    return replace(calibration, in_scope_threshold=threshold)


def inherit_calibration(manifest: ModelManifest, previous: ModelManifest) -> Calibration:
    """Return the calibration of `manifest`, with what still applies of the model that it continues.

    A temperature depends on the set of classes. `in_scope_score` does not, apart from the out-of-scope intent.
    """
    calibration, inherited = manifest.calibration, previous.calibration
    labels, previous_labels = manifest.format.labels, previous.format.labels
    if inherited.out_of_scope_intent == calibration.out_of_scope_intent:
        calibration = replace(calibration, in_scope_threshold=inherited.in_scope_threshold)
    if set(labels.intents) == set(previous_labels.intents):
        calibration = replace(
            calibration, intent_temperature=inherited.intent_temperature, threshold=inherited.threshold
        )
    if set(labels.slots) == set(previous_labels.slots):
        calibration = replace(calibration, slot_temperature=inherited.slot_temperature)
    return calibration


def choose_in_scope_threshold(in_scope_scores: Sequence[float], out_of_scope_scores: Sequence[float]) -> float:
    """Maximize the balanced accuracy or, with too few `out_of_scope_scores`, keep `IN_SCOPE_RECALL` of the others."""
    if len(out_of_scope_scores) < MIN_GATE_ROWS:
        threshold = np.quantile(in_scope_scores, 1 - IN_SCOPE_RECALL, method="lower")
    else:
        is_in_scope = [True] * len(in_scope_scores) + [False] * len(out_of_scope_scores)
        false_positive_rates, true_positive_rates, thresholds = roc_curve(
            is_in_scope, [*in_scope_scores, *out_of_scope_scores], drop_intermediate=False
        )
        # Thresholds descend. Of equally good ones, the last keeps the most rows.
        informedness = true_positive_rates - false_positive_rates
        best_index = np.flatnonzero(informedness == informedness.max())[-1]
        # Any value above the next lower score separates the same rows, and the midpoint has the widest margin.
        threshold = thresholds[best_index : best_index + 2].clip(0).mean()
    return float(np.clip(threshold, 0, 1))


def _compute_score(calibration: Calibration, result: DecodingResult) -> float:
    prediction = calibration.add_confidences(result)
    return _REJECTED_SCORE if calibration.is_out_of_scope(prediction) else prediction.in_scope_score or 0.0
