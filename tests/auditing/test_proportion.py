import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from axolotl_ppcl.auditing.proportion import Proportion, compute_interval


@given(st.lists(st.booleans(), min_size=1))
def test_interval_matches_binomtest(flags):
    expected = tuple(binomtest(sum(flags), len(flags)).proportion_ci())
    assert Proportion.from_flags(flags).interval == pytest.approx(expected, abs=1e-9)


def test_empty_sample_has_no_value():
    assert Proportion.from_flags([]) == Proportion(None, (0, 1))


def test_bonferroni_correction_prevents_false_weak_groups():
    success_counts = np.random.default_rng(0).binomial(5, 0.7, size=1000)
    uncorrected, corrected = (
        min(compute_interval(count, 5, comparison_count)[1] for count in success_counts.tolist())
        for comparison_count in (1, 1000)
    )
    assert uncorrected < 0.7 < corrected
