"""Converting the decoder's logits to confidences, with temperature scaling and a threshold for abstaining."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from axolotl_ppcl.data import Prediction

# One array for each decoding step of a label: the logits of the allowed tokens, minus the selected token's logit.
type RelativeLogits = Sequence[np.ndarray]

_MAX_RANKED_INTENTS = 10
# The weight of the prototype similarity in `in_scope_score`. The rest is the best intent's probability.
_SIMILARITY_WEIGHT = 0.9


class DecodingResult(NamedTuple):
    """A prediction, with the logits of its intent and of each of its spans."""

    prediction: Prediction
    # None if there is no confidence: after unconstrained decoding, or without an intent.
    intent_logits: RelativeLogits | None = None
    slot_logits: Sequence[RelativeLogits] = ()
    # For each logit of `intent_logits`, the intent that selecting it gives, or None if several intents remain.
    intent_names: Sequence[Sequence[str | None]] = ()
    # The cosine similarity to the nearest prototype of the training examples, for a model that has prototypes.
    similarity: float | None = None


@dataclass(frozen=True)
class Calibration:
    """Softmax temperatures and the threshold for abstaining. The defaults are those of an uncalibrated model."""

    intent_temperature: float = 1.0
    slot_temperature: float = 1.0
    # The model abstains when the intent's confidence is below this.
    threshold: float = 0.0
    # It also abstains when `in_scope_score` is below this, and when it predicts `out_of_scope_intent`.
    in_scope_threshold: float = 0.0
    out_of_scope_intent: str | None = None

    def __post_init__(self) -> None:
        for name in ("intent_temperature", "slot_temperature"):
            if not 0 < (value := getattr(self, name)) < math.inf:
                raise ValueError(f"{name} must be finite and greater than 0, got {value}.")
        for name in ("threshold", "in_scope_threshold"):
            if not 0 <= (value := getattr(self, name)) <= 1:
                raise ValueError(f"{name} must be in [0, 1], got {value}.")

    def add_confidences(self, result: DecodingResult) -> Prediction:
        """Return `result.prediction` with its confidences, intent ranking and in-scope score."""
        if result.intent_logits is None:
            return result.prediction
        return replace(
            result.prediction,
            confidence=compute_confidence(result.intent_logits, self.intent_temperature),
            slot_confidences=tuple(compute_confidence(logits, self.slot_temperature) for logits in result.slot_logits),
            intent_ranking=_rank_intents(result, self.intent_temperature),
            in_scope_score=self._compute_in_scope_score(result),
        )

    def should_abstain(self, prediction: Prediction) -> bool:
        return self.is_out_of_scope(prediction) or (prediction.confidence or math.inf) < self.threshold

    def is_out_of_scope(self, prediction: Prediction) -> bool:
        is_below_threshold = (
            prediction.in_scope_score is not None and prediction.in_scope_score < self.in_scope_threshold
        )
        return is_below_threshold or prediction.intent in (None, self.out_of_scope_intent)

    def _compute_in_scope_score(self, result: DecodingResult) -> float:
        """It uses no temperature, so `in_scope_threshold` stays valid when the temperatures are fitted again."""
        probabilities = dict(_rank_intents(result, temperature=1.0))
        out_of_scope_probability = probabilities.pop(self.out_of_scope_intent or "", 0.0)
        probability = max(probabilities.values(), default=0.0)
        if result.similarity is None:
            return probability
        similarity = min(max(result.similarity, 0.0), 1.0) * (1 - out_of_scope_probability)
        return _SIMILARITY_WEIGHT * similarity + (1 - _SIMILARITY_WEIGHT) * probability


UNCALIBRATED = Calibration()


def compute_confidence(relative_logits: RelativeLogits, temperature: float) -> float:
    """Return the product, over decoding steps, of the selected token's softmax probability among the allowed tokens."""
    return 1 / math.prod(float(np.exp(logits / temperature).sum()) for logits in relative_logits)


def _rank_intents(result: DecodingResult, temperature: float) -> tuple[tuple[str, float], ...]:
    """Return the predicted intent, and then the likeliest others whose probabilities decoding has determined.

    Greedy decoding of an intent with several tokens can pass over a likelier one. It is left out, so that the
    ranking starts with the prediction.
    """
    probabilities, prefix_probability = {}, 1.0
    for logits, names in zip(result.intent_logits or (), result.intent_names, strict=False):
        weights = np.exp(logits / temperature)
        prefix_probability /= float(weights.sum())
        for index in np.argsort(-weights, kind="stable")[:_MAX_RANKED_INTENTS].tolist():
            if (name := names[index]) not in (None, result.prediction.intent):
                probabilities[str(name)] = prefix_probability * float(weights[index])
    confidence = compute_confidence(result.intent_logits or (), temperature)
    others = sorted((item for item in probabilities.items() if item[1] <= confidence), key=lambda item: -item[1])
    return ((str(result.prediction.intent), confidence), *others[: _MAX_RANKED_INTENTS - 1])
