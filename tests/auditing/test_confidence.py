import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from axolotl_ppcl.auditing.confidence import compute_auroc, compute_ece


def test_ece_weights_bins_by_count():
    confidences, is_correct = np.array([1, 1, 1, 1, 0.5]), np.array([True, True, True, False, True])
    assert compute_ece(confidences, is_correct) == pytest.approx((4 * 0.25 + 0.5) / 5)


@given(st.lists(st.tuples(st.sampled_from([0.2, 0.55, 0.6, 0.9, 1.0]), st.booleans()), min_size=1, max_size=20))
def test_auroc_is_fraction_of_concordant_pairs(samples):
    confidences, is_correct = map(np.array, zip(*samples, strict=True))
    concordance = (np.sign(confidences[is_correct, None] - confidences[~is_correct]) + 1) / 2
    expected = pytest.approx(concordance.mean(), abs=1e-9) if concordance.size else None
    assert compute_auroc(confidences, is_correct) == expected
