"""Binomial proportions with exact confidence intervals."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from scipy.special import betaincinv

_TAIL_PROBABILITY = 0.025


@dataclass(frozen=True)
class Proportion:
    # None for an empty sample.
    value: float | None
    # Clopper-Pearson, at 95%. A bootstrap interval would have no width for a group whose two examples are both wrong.
    interval: tuple[float, float]

    @classmethod
    def from_counts(cls, success_count: int, total_count: int) -> Self:
        return cls(success_count / total_count if total_count else None, compute_interval(success_count, total_count))

    @classmethod
    def from_flags(cls, flags: Iterable[bool]) -> Self:
        values = list(map(bool, flags))
        return cls.from_counts(sum(values), len(values))


def compute_interval(success_count: int, total_count: int, comparison_count: int = 1) -> tuple[float, float]:
    """Return the 95% Clopper-Pearson interval, with a Bonferroni correction for `comparison_count` proportions.

    Equal to `scipy.stats.binomtest(...).proportion_ci()`, which takes milliseconds. An audit may need thousands.
    """
    failure_count, tail = total_count - success_count, _TAIL_PROBABILITY / comparison_count
    low = betaincinv(success_count, failure_count + 1, tail) if success_count else 0
    high = betaincinv(success_count + 1, failure_count, 1 - tail) if failure_count else 1
    return float(low), float(high)
