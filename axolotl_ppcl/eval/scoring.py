"""Accuracy, span F1, performance drop rate (PDR) and recovery, computed from additive counts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from axolotl_ppcl.data import Example, Prediction
from axolotl_ppcl.utils.errors import PPCLError

from .bootstrap import compute_estimate, divide_or_nan, resample_totals

# Each metric, with the prefix of its `_pdr` and `_recovery` keys.
METRICS = {
    "intent_accuracy": "intent",
    "domain_accuracy": "domain",
    "slot_f1": "slot",
    "exact_match": "exact_match",
}

# A positive recovery is undefined if the model's clean score is below the baseline's by more than this fraction.
_MAX_CLEAN_REGRESSION = 0.1

# Values and counts by key, and the values' 95% intervals under `intervals`. The keys are stored in report.json.
type Scores = dict[str, Any]


class PairedPredictions(NamedTuple):
    """One model's predictions for the clean examples and for their twins."""

    clean: Sequence[Prediction]
    perturbed: Sequence[Prediction]


class _BootstrapSamples(NamedTuple):
    # The observed value, then one for each resample.
    values: np.ndarray
    # The number of source utterances that contribute to the value's denominator.
    source_count: int


def score(
    gold: Sequence[Example],
    predictions: Sequence[Prediction],
    twins: Sequence[Example] | None = None,
    twin_predictions: Sequence[Prediction] = (),
    *,
    seed: int = 0,
) -> Scores:
    """Score predictions against gold labels.

    Args:
        gold: The labelled examples.
        predictions: One for each of `gold`.
        twins: Twins of examples in `gold`, to measure the PDR on.
        twin_predictions: One for each of `twins`.
        seed: Seeds the bootstrap.

    Returns:
        `intent_accuracy`, `domain_accuracy`, `slot_f1` and `exact_match` as fractions, or None where undefined, with
        their 95% intervals under `intervals`. With `twins`, also the `matched_*`, `perturbed_*` and `*_pdr` values.
    """
    samples = _resample_metrics(_compute_counts(gold, remove_unscored_slots(gold, predictions)), seed)
    scores = {"rows": len(gold), "unparsed": _count_unparsed(predictions), **_compute_estimates(samples)}
    if twins is None:
        return scores
    twin_scores = score_twins(gold, twins, PairedPredictions(predictions, twin_predictions), seed=seed)
    return scores | twin_scores | {"intervals": scores["intervals"] | twin_scores["intervals"]}


def score_twins(
    gold: Sequence[Example],
    twins: Sequence[Example],
    predictions: PairedPredictions,
    baseline_predictions: PairedPredictions | None = None,
    *,
    seed: int,
) -> Scores:
    """Compare `twins` with their source examples only. With `baseline_predictions`, add the `*_recovery` values."""
    source_indices = find_source_indices(gold, twins)
    samples = _resample_twin_metrics(gold, twins, source_indices, predictions, seed)
    if baseline_predictions is not None:
        baseline_samples = _resample_twin_metrics(gold, twins, source_indices, baseline_predictions, seed)
        for metric, prefix in METRICS.items():
            samples[f"{prefix}_recovery"] = _compute_recovery(samples, baseline_samples, metric)
    return {
        "twins": len(twins),
        "twins_with_slots": sum(twin.slots_known for twin in twins),
        "rows_without_twin": len(gold) - len(set(source_indices)),
        "unparsed_twins": _count_unparsed(predictions.perturbed),
        **_compute_estimates(samples),
    }


def score_difference(
    gold: Sequence[Example], predictions: Sequence[Prediction], baseline_predictions: Sequence[Prediction], *, seed: int
) -> Scores:
    """Return each metric of `predictions` minus that of `baseline_predictions`, with paired `intervals`."""
    samples, baseline_samples = (
        _resample_metrics(_compute_counts(gold, remove_unscored_slots(gold, side)), seed)
        for side in (predictions, baseline_predictions)
    )
    values, intervals = {}, {}
    for metric in METRICS:
        differences = samples[metric].values - baseline_samples[metric].values
        source_count = max(samples[metric].source_count, baseline_samples[metric].source_count)
        # Mapped from [-1, 1] to [0, 1], so that two models that agree on every row get a binomial interval.
        value, interval = compute_estimate((differences + 1) / 2, source_count, is_bounded=True)
        values[metric] = None if value is None else float(differences[0])
        intervals[metric] = interval and [2 * bound - 1 for bound in interval]
    return {**values, "intervals": intervals}


def find_source_indices(gold: Sequence[Example], twins: Sequence[Example]) -> list[int]:
    """Return the index in `gold` of each twin's source."""
    index_by_id = {example.id: index for index, example in enumerate(gold)}
    source_indices = []
    for twin in twins:
        source_id = twin.source_id or twin.id
        index = index_by_id.get(source_id)
        if index is None or gold[index].intent != twin.intent:
            raise PPCLError(
                f"{twin.location}: no clean row has the id {source_id!r} and the intent {twin.intent!r}. "
                "Use twins that were generated from the same data and split."
            )
        source_indices.append(index)
    return source_indices


def remove_unscored_slots(gold: Sequence[Example], predictions: Sequence[Prediction]) -> Sequence[Prediction]:
    """Remove the predicted slots if `gold` has none: such data is labelled for intent only, so they are no errors."""
    if any(example.spans for example in gold):
        return predictions
    return [replace(prediction, spans=(), slot_confidences=()) for prediction in predictions]


def is_exact_match(example: Example, prediction: Prediction) -> bool:
    return prediction.intent == example.intent and (prediction.spans == example.spans or not example.slots_known)


def compute_slot_f1(gold: Sequence[Example], predictions: Sequence[Prediction]) -> float | None:
    """Return the slot F1 without the cost of a bootstrap, or None if there are no spans."""
    numerator, denominator = _compute_counts(gold, predictions)[:, list(METRICS).index("slot_f1")].sum(0).tolist()
    return numerator / denominator if denominator else None


def _compute_counts(gold: Sequence[Example], predictions: Sequence[Prediction]) -> np.ndarray:
    """Return each example's term of each metric's numerator and denominator, with shape [examples, metrics, 2]."""
    if len(gold) != len(predictions):
        raise PPCLError(f"{len(predictions)} predictions for {len(gold)} rows. Give one for each row.")
    # For a model that predicts intents but never a domain, the domain accuracy is undefined, not 0.
    is_domain_scored = any(prediction.domain for prediction in predictions) or not any(
        prediction.intent for prediction in predictions
    )
    counts = []
    for example, prediction in zip(gold, predictions, strict=True):
        has_domain = is_domain_scored and example.domain is not None
        true_positive_count = len(set(example.spans) & set(prediction.spans))
        counts.append(
            [
                (prediction.intent == example.intent, 1),
                (has_domain and prediction.domain == example.domain, has_domain),
                (2 * true_positive_count, len(example.spans) + len(prediction.spans)),
                (is_exact_match(example, prediction), 1),
            ]
        )
    return np.array(counts, dtype=float).reshape(len(gold), len(METRICS), 2) * _build_metric_mask(gold)


def _build_metric_mask(gold: Sequence[Example]) -> np.ndarray:
    """Return shape [examples, metrics, 1]. An example with unknown slots counts for intent and domain only."""
    slots_known = np.array([example.slots_known for example in gold], dtype=bool)
    return (slots_known[:, None] | np.isin(list(METRICS), ["intent_accuracy", "domain_accuracy"]))[..., None]


def _resample_metrics(counts: np.ndarray, seed: int) -> dict[str, _BootstrapSamples]:
    """`counts` has shape [sources, metrics, 2]."""
    totals = resample_totals(counts.reshape(len(counts), 2 * len(METRICS)), seed).reshape(-1, len(METRICS), 2)
    values = divide_or_nan(totals[..., 0], totals[..., 1]).T
    source_counts = np.count_nonzero(counts[..., 1], axis=0).tolist()
    return dict(zip(METRICS, map(_BootstrapSamples, values, source_counts), strict=True))


def _resample_twin_metrics(
    gold: Sequence[Example],
    twins: Sequence[Example],
    source_indices: list[int],
    predictions: PairedPredictions,
    seed: int,
) -> dict[str, _BootstrapSamples]:
    clusters, cluster_indices = np.unique(np.array(source_indices, dtype=int), return_inverse=True)

    def sum_by_source(counts: np.ndarray) -> np.ndarray:
        """Twins of one utterance are not independent, so they are resampled as a cluster."""
        totals = np.zeros((len(clusters), *counts.shape[1:]))
        np.add.at(totals, cluster_indices, counts)
        return totals

    clean_predictions, twin_predictions = (remove_unscored_slots([*gold, *twins], side) for side in predictions)
    matched_counts = sum_by_source(_compute_counts(gold, clean_predictions)[source_indices] * _build_metric_mask(twins))
    matched = _resample_metrics(matched_counts, seed)
    perturbed = _resample_metrics(sum_by_source(_compute_counts(twins, twin_predictions)), seed)
    correct_counts = np.count_nonzero(matched_counts[..., 0], axis=0).tolist()
    samples = {}
    for (metric, prefix), correct_count in zip(METRICS.items(), correct_counts, strict=True):
        pdr = 1 - divide_or_nan(perturbed[metric].values, matched[metric].values)
        samples[f"matched_{metric}"] = matched[metric]
        samples[f"perturbed_{metric}"] = perturbed[metric]
        samples[f"{prefix}_pdr"] = _BootstrapSamples(pdr, correct_count)
    return samples


def _compute_recovery(
    model: dict[str, _BootstrapSamples], baseline: dict[str, _BootstrapSamples], metric: str
) -> _BootstrapSamples:
    """The values are NaN if the model's lower PDR may only reflect its lower clean score."""
    model_pdr, baseline_pdr = (samples[f"{METRICS[metric]}_pdr"] for samples in (model, baseline))
    recovery = 1 - divide_or_nan(model_pdr.values, baseline_pdr.values)
    clean_regression = 1 - divide_or_nan(model[f"matched_{metric}"].values, baseline[f"matched_{metric}"].values)[0]
    if recovery[0] > 0 and clean_regression > min(baseline_pdr.values[0], _MAX_CLEAN_REGRESSION):
        recovery[:] = np.nan
    return _BootstrapSamples(recovery, min(model_pdr.source_count, baseline_pdr.source_count))


def _compute_estimates(samples: dict[str, _BootstrapSamples]) -> Scores:
    estimates = {
        key: compute_estimate(values, source_count, is_bounded=not key.endswith("_recovery"))
        for key, (values, source_count) in samples.items()
    }
    intervals = {key: interval for key, (_, interval) in estimates.items()}
    return {key: value for key, (value, _) in estimates.items()} | {"intervals": intervals}


def _count_unparsed(predictions: Sequence[Prediction]) -> int:
    return sum(prediction.intent is None for prediction in predictions)
