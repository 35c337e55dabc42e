"""Out-of-scope detection: how well a model rejects utterances that belong to none of its intents."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from axolotl_ppcl.data import Example, Labels, Prediction
from axolotl_ppcl.data.predictions import PredictionRecord
from axolotl_ppcl.utils.errors import PPCLError

from .bootstrap import Estimate, compute_estimate, resample_auroc, resample_totals
from .scoring import Scores

if TYPE_CHECKING:
    from axolotl_ppcl.inference.calibration import Calibration

# An intent that the model lacks is reported if it has this many rows and this fraction of all rows. A few such rows
# are ordinary errors, as in ATIS.
_MIN_UNKNOWN_ROWS, _MIN_UNKNOWN_FRACTION = 3, 0.05


class ScopeDecision(NamedTuple):
    """A system's output for one utterance. A field is None if the system does not provide it."""

    in_scope_score: float | None
    abstain: bool | None


@dataclass(frozen=True)
class OutOfScope:
    """The out-of-scope examples of an evaluation, which `Report.examples` leaves out, and their predictions."""

    # At least one. All have the same intent.
    examples: Sequence[Example]
    # By role: one prediction for each of `examples`, and the calibration that decides when to abstain.
    predictions: Mapping[str, Sequence[Prediction]]
    calibrations: Mapping[str, "Calibration"]

    @property
    def intent(self) -> str:
        return self.examples[0].intent

    def score_model(self, role: str, in_scope_predictions: Sequence[Prediction], seed: int) -> Scores:
        """Return the result of `score_detection` for `role`, with the thresholds that it was measured at."""
        in_scope, out_of_scope = (
            [self._get_decision(role, prediction) for prediction in predictions]
            for predictions in (in_scope_predictions, self.predictions[role])
        )
        scores, calibration = score_detection(self.intent, in_scope, out_of_scope, seed), self.calibrations[role]
        if scores["auroc"] is None:
            return scores
        return scores | {"threshold": calibration.in_scope_threshold, "confidence_threshold": calibration.threshold}

    def find_accepted(self, role: str) -> list[tuple[Example, Prediction]]:
        """Return the examples that `role` does not abstain on, by descending `in_scope_score`."""
        pairs = zip(self.examples, self.predictions[role], strict=True)
        accepted = [pair for pair in pairs if self._get_decision(role, pair[1]).abstain is False]
        return sorted(accepted, key=lambda pair: -(pair[1].in_scope_score or 0))

    def serialize_predictions(self, role: str) -> list[dict[str, Any]]:
        return [
            {"id": example.id, **prediction.to_json(), **self._get_decision(role, prediction)._asdict()}
            for example, prediction in zip(self.examples, self.predictions[role], strict=True)
        ]

    def _get_decision(self, role: str, prediction: Prediction) -> ScopeDecision:
        if prediction.in_scope_score is None:
            return ScopeDecision(None, None)
        abstain = self.calibrations[role].should_abstain(prediction) or prediction.intent == self.intent
        return ScopeDecision(prediction.in_scope_score, abstain)


def split_by_scope(
    examples: Sequence[Example], intent: str | None, default_intent: str | None = None
) -> tuple[list[Example], list[Example]]:
    """Return the in-scope examples, and the out-of-scope ones.

    Args:
        examples: The examples to evaluate on. At least one must be in scope.
        intent: The intent that marks an out-of-scope example. At least one example must have it.
        default_intent: Used if `intent` is None. No example needs to have it.
    """
    label = default_intent if intent is None else intent
    in_scope = [example for example in examples if example.intent != label]
    if intent is not None and len(in_scope) == len(examples):
        intents = ", ".join(name for name, _ in Counter(example.intent for example in examples).most_common())
        raise PPCLError(
            f"No row has the out-of-scope intent {intent!r}. Pass one of the data's intents to --out-of-scope: "
            f"{intents:.200}."
        )
    if not in_scope:
        raise PPCLError(
            f"All {len(examples):,} rows have the out-of-scope intent {label!r}, so there is no accuracy or AUROC to "
            "compute. Add in-scope rows."
        )
    return in_scope, [example for example in examples if example.intent == label]


def score_records(gold: Sequence[Example], records: Sequence[PredictionRecord], intent: str, seed: int) -> Scores:
    """Return the result of `score_detection` for any system's `records`, one for each of `gold`.

    Without in-scope scores, the confidences are used. Predicting `intent` counts as abstaining.
    """
    has_scores = any(prediction.in_scope_score is not None for prediction, _ in records)
    has_confidences = has_scores or any(prediction.confidence is not None for prediction, _ in records)
    # Unconstrained decoding writes `abstain`, but has no score to apply a threshold to.
    can_abstain = any(
        prediction.intent == intent or (abstain is not None if has_confidences else abstain and prediction.intent)
        for prediction, abstain in records
    )
    in_scope: list[ScopeDecision] = []
    out_of_scope: list[ScopeDecision] = []
    for example, (prediction, abstain) in zip(gold, records, strict=True):
        score = prediction.in_scope_score if has_scores else prediction.confidence
        if prediction.intent == intent and not has_scores and score is not None:
            # This is the confidence that the utterance is out of scope.
            score = 1 - score
        decision = ScopeDecision(score, (abstain or prediction.intent in (None, intent)) if can_abstain else None)
        (out_of_scope if example.intent == intent else in_scope).append(decision)
    return score_detection(intent, in_scope, out_of_scope, seed)


def score_detection(
    intent: str, in_scope: Sequence[ScopeDecision], out_of_scope: Sequence[ScopeDecision], seed: int
) -> Scores:
    """Return the AUROC, the `recall` of `out_of_scope` and the `false_abstention_rate` on `in_scope`.

    A value is None if no decision has the field that it needs. Otherwise a decision without that field, as for an
    invalid utterance, counts as an abstention with the lowest score.
    """
    estimates: dict[str, Estimate] = dict.fromkeys(("auroc", "recall", "false_abstention_rate"), (None, None))
    decisions = [*in_scope, *out_of_scope]
    if any(decision.in_scope_score is not None for decision in decisions):
        scores = np.array([-np.inf if score is None else score for score, _ in decisions])
        samples = resample_auroc(scores[: len(in_scope)], scores[len(in_scope) :], seed)
        estimates["auroc"] = compute_estimate(samples, min(len(in_scope), len(out_of_scope)), is_bounded=True)
    if any(decision.abstain is not None for decision in decisions):
        for key, subset in (("recall", out_of_scope), ("false_abstention_rate", in_scope)):
            abstentions = np.array([[decision.abstain is not False] for decision in subset], dtype=float)
            samples = resample_totals(abstentions, seed)[:, 0] / len(subset)
            estimates[key] = compute_estimate(samples, len(subset), is_bounded=True)
    return {
        "intent": intent,
        "in_scope_rows": len(in_scope),
        "out_of_scope_rows": len(out_of_scope),
        "threshold": None,
        "confidence_threshold": None,
        **{key: value for key, (value, _) in estimates.items()},
        "intervals": {key: interval for key, (_, interval) in estimates.items()},
    }


def describe_unknown_intent(examples: Sequence[Example], labels: Labels) -> str | None:
    """Return a note if many of `examples` have one intent that is not in `labels`."""
    intents = set(labels.intents)
    for intent, count in Counter(example.intent for example in examples if example.intent not in intents).most_common(
        1
    ):
        if count >= max(_MIN_UNKNOWN_ROWS, _MIN_UNKNOWN_FRACTION * len(examples)):
            return (
                f"{count:,} rows have the intent {intent!r}, which the model lacks, and count as wrong. "
                f"If they belong to no intent, evaluate with --out-of-scope {intent!r}."
            )
    return None
