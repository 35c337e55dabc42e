"""A paired cluster bootstrap over source utterances.

`scipy.stats.bootstrap` does not apply: resamples are shared between calls and may be undefined, and importing
`scipy.stats` would slow the start of `ppcl score`.
"""

import math

import numpy as np

_RESAMPLE_COUNT = 1000
_TAIL_PERCENT = 2.5
# With fewer source utterances, the resamples vary too little for a percentile interval.
_MIN_SOURCE_COUNT = 10

# A value and its 95% interval. Each is None where it is undefined.
type Estimate = tuple[float | None, list[float] | None]


def resample_totals(counts: np.ndarray, seed: int) -> np.ndarray:
    """Sum `counts` over source utterances, as observed and for each resample.

    Args:
        counts: Shape [sources, columns].
        seed: The same seed draws the same sources in every call, which pairs all sets and models.

    Returns:
        Shape [1 + resamples, columns]. Index 0 holds the observed totals.
    """
    rng, source_count = np.random.default_rng(seed), len(counts)
    multiplicities = (
        np.bincount(rng.integers(source_count, size=source_count), minlength=source_count)
        for _ in range(_RESAMPLE_COUNT)
    )
    return np.array([counts.sum(0), *(weights @ counts for weights in multiplicities)])


def resample_auroc(positive_scores: np.ndarray, negative_scores: np.ndarray, seed: int) -> np.ndarray:
    """Return the AUROC with shape [1 + resamples], observed first. Each class is resampled separately."""
    rng = np.random.default_rng(seed)
    unique_scores, ranks = np.unique(np.concatenate([positive_scores, negative_scores]), return_inverse=True)
    ranks_by_class = np.split(ranks, [len(positive_scores)])

    def compute_auroc(positive_ranks: np.ndarray, negative_ranks: np.ndarray) -> float:
        negative_counts = np.bincount(negative_ranks, minlength=len(unique_scores))
        # A tie counts as half.
        lower_counts = negative_counts.cumsum() - negative_counts / 2
        return lower_counts[positive_ranks].mean() / len(negative_ranks)

    resamples = ([rng.choice(ranks, len(ranks)) for ranks in ranks_by_class] for _ in range(_RESAMPLE_COUNT))
    return np.array([compute_auroc(*ranks_by_class), *(compute_auroc(*resample) for resample in resamples)])


def divide_or_nan(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide elementwise. The result is NaN where `denominator` is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def compute_estimate(samples: np.ndarray, source_count: int, is_bounded: bool) -> Estimate:
    """Return the observed value and its 95% interval.

    Args:
        samples: Shape [1 + resamples], with the observed value first.
        source_count: The number of source utterances that contribute to the value.
        is_bounded: Whether the value is bounded by 0 and 1. If the bootstrap is degenerate, a bounded value gets a
            binomial interval, and an unbounded one gets none.
    """
    observed, resampled = samples[0], samples[1:]
    if np.isnan(observed):
        return None, None
    # If more than one tail of the resamples is undefined, the rest give too narrow an interval.
    if np.isnan(resampled).mean() * 100 > _TAIL_PERCENT:
        return float(observed), None
    value, (low, high) = float(observed), np.nanpercentile(resampled, [_TAIL_PERCENT, 100 - _TAIL_PERCENT]).tolist()
    if source_count >= _MIN_SOURCE_COUNT and not math.isclose(low, high, abs_tol=1e-12):
        return value, [low, high]
    if not is_bounded:
        return value, None
    # The Clopper-Pearson upper bound on the fraction of rows that differ from every sampled row. Each may score 0 or 1.
    bound = 1 - (_TAIL_PERCENT / 100) ** (1 / source_count)
    return value, [min(low, value * (1 - bound)), max(high, value + (1 - value) * bound)]
