"""The reference loss and the divisors, against SciPy and values computed by hand."""

import pytest
import torch
from scipy.spatial.distance import jensenshannon

from axolotl_ppcl.loss import LossTargets
from axolotl_ppcl.loss.reference import compute_reference_loss
from axolotl_ppcl.modeling.lm_head import LMHead

# An aligned row, a pooled row whose twin is truncated before the EOS token 0, and a row without a twin.
TARGETS = LossTargets(
    target_ids=torch.tensor([1, 0, 2, 1, 0, 3, 0, 3, 0]),
    lengths=torch.tensor([[2, 3], [2, 1], [1, 0]]),
    aligned_positions=torch.tensor([[0, 3], [1, 4]]),
    is_pooled=torch.tensor([False, True, False]),
    token_weights=torch.tensor([3, 1, 1, 3, 1, 2, 1, 2, 1]),
)


def test_terms_match_equations():
    logits = torch.randn(9, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    p = logits.softmax(-1)
    ce = TARGETS.token_weights * torch.nn.functional.cross_entropy(logits, TARGETS.target_ids, reduction="none")
    aligned_js = (3 * jensenshannon(p[0], p[3]) ** 2 + jensenshannon(p[1], p[4]) ** 2) / 4
    pooled_js = jensenshannon(p[5:7].mean(0), p[7]) ** 2
    expected = [[ce[:2].sum(), ce[2:5].sum(), aligned_js], [ce[5:7].sum(), ce[7], pooled_js], [ce[8], 0, 0]]
    expected, weights = torch.tensor(expected, dtype=torch.float64), torch.tensor([1.0, 2, 6], dtype=torch.float64)

    loss, terms = compute_reference_loss(logits, LMHead(), TARGETS, weights)
    torch.testing.assert_close(terms, expected, rtol=1e-12, atol=0)
    assert loss.item() == pytest.approx((expected @ weights).sum().item())


def test_divisors_count_missing_and_truncated_twins():
    assert TARGETS.count_terms().tolist() == [[4, 5, 1], [3, 2, 1], [1, 0, 0]]
    assert TARGETS.compute_divisors().tolist() == [[4, 5, 1], [3, 3, 1], [1, 1, 1]]
