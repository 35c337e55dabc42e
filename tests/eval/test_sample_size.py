import pytest
from scipy.stats import binom

from axolotl_ppcl.eval.sample_size import MIN_CALIBRATION_ROWS, MIN_GATE_ROWS


@pytest.mark.parametrize(("row_count", "failure_rate"), [(MIN_GATE_ROWS, 0.2), (MIN_CALIBRATION_ROWS, 0.1)])
def test_minimum_is_smallest_sample_that_detects_failure_rate(row_count, failure_rate):
    assert binom.pmf(0, row_count, failure_rate) <= 0.05 < binom.pmf(0, row_count - 1, failure_rate)
